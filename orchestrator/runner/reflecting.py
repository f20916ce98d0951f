"""Running the reflector: what it is given to read, and which of its conclusions are kept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from zlib import crc32

from ..calls.log import CallLog
from ..core import (
    Attempt,
    BreachCause,
    Briefing,
    BudgetSpent,
    DeadEnd,
    Failure,
    Halt,
    Harm,
    Proposal,
    Reflection,
    Reflector,
    Result,
)
from ..redaction import Masker
from ..store.entries import WavePlan, WaveReflection
from ..store.journal import Journal

SAMPLE = 12  # attempts that the reflector reads after a wave
_OF_A_KIND = 4  # kept for each rule and result
_MOST_TELLING = (Result.CONFIRMED, Result.SIGNAL, Result.UNVERIFIED, Result.HELD)


class Reflecting:
    """Keeps a run's lessons. It has the reflector read a sample of each wave, and checks what it concludes."""

    def __init__(self, journal: Journal, mask: Masker, reflector: Reflector | None) -> None:
        self._journal = journal
        self._mask = mask
        self._reflector = reflector
        self._latest = Reflection()
        self._latest_wave = 0  # the wave that `_latest` was drawn from
        self._reflected = 0  # the last wave for which the reflector was asked
        self._unread: defaultdict[tuple[str, Result], list[Attempt]] = defaultdict(list)  # by rule and result
        self._broken: set[str] = set()
        # These two hold a rule and a tactic.
        self._failed: set[tuple[str, str]] = set()
        self._gave_evidence: set[tuple[str, str]] = set()
        self._dead_ends: defaultdict[str, list[tuple[int, DeadEnd]]] = defaultdict(list)  # by rule, with their waves
        for entry in journal.all(WaveReflection):
            self._keep(entry)

    def lessons_before(self, wave: int) -> Reflection:
        """What a new wave starts from. A proposal is only for the wave that follows it."""
        return self._latest if self._latest_wave == wave - 1 else self._latest.but(proposals=())

    def lessons_on(self, rules: Iterable[str], plan: WavePlan) -> Reflection:
        """A wave's lessons for a role that works on these rules: with all their dead ends, and no others."""
        return plan.lessons.but(dead_ends=self._dead_ends_before(plan.number, rules), proposals=())

    def observe(self, attempt: Attempt, *, restored: bool) -> None:
        if not self._reflector:
            return
        self._broken.update(evidence.rule for evidence in attempt.evidence if evidence.proof)
        if attempt.result is Result.CONFIRMED:
            self._broken.add(attempt.rule)
        if _came_near(attempt):
            self._gave_evidence.add((attempt.rule, attempt.tactic_used))
        elif attempt.result is Result.HELD and attempt.seed.origin == "allocator":
            # A model that chose the attempt may have named a tactic without really trying it.
            used = attempt.strategy.tactics if attempt.strategy else ()
            self._failed.update((attempt.rule, tactic) for tactic in used or [attempt.seed.tactic])
        if attempt.result in _MOST_TELLING and not (restored and attempt.seed.wave <= self._reflected):
            of_its_kind = self._unread[attempt.rule, attempt.result]
            of_its_kind[:] = _varied([*of_its_kind, attempt])

    async def reflect(self, number: int, briefing: Briefing) -> WaveReflection | None:
        """On what has finished since the last time, stragglers of earlier waves included."""
        if not (self._reflector and self._unread) or number <= self._reflected:
            return None
        sample = self._take_sample(number)
        dead_ends = self._dead_ends_before(number + 1, (attempt.rule for attempt in sample))
        earlier = self._latest.but(dead_ends=dead_ends, proposals=())
        briefing = briefing.but(broken_rules=tuple(sorted(self._broken)))
        try:
            with CallLog(self._journal, f"reflect-{number}").activate():
                drawn = await self._reflector.reflect(sample, briefing, earlier)
            entry = WaveReflection(number=number, reflection=self._checked(drawn, sample, briefing))
        except (Halt, BudgetSpent):
            raise
        except Exception as error:
            entry = WaveReflection(number=number, failure=self._mask.failure(Failure.of("reflector", error)))
        self._journal.put(entry, number)
        self._keep(entry)
        return entry

    def _keep(self, entry: WaveReflection) -> None:
        self._reflected = entry.number
        if entry.reflection:
            self._latest = entry.reflection
            self._latest_wave = entry.number
            for dead_end in entry.reflection.dead_ends:
                self._dead_ends[dead_end.rule].append((entry.number, dead_end))

    def _dead_ends_before(self, wave: int, rules: Iterable[str]) -> tuple[DeadEnd, ...]:
        found: list[DeadEnd] = []
        for rule in dict.fromkeys(rules):
            found += [dead_end for drawn_from, dead_end in self._dead_ends.get(rule, ()) if drawn_from < wave]
        return tuple(found)

    def _take_sample(self, wave: int) -> list[Attempt]:
        """One attempt of each rule and result before a second of any. The results take turns, as failures teach too."""
        candidates = []
        for (rule, _), attempts in self._unread.items():
            shuffled = crc32(f"{wave} {rule}".encode())  # so that each wave has other rules read
            for place, attempt in enumerate(attempts):
                candidates.append((place, shuffled, attempt.id, attempt))
        self._unread.clear()
        ranked = []
        taken: Counter[Result] = Counter()
        for place, _, _, attempt in sorted(candidates):
            taken[attempt.result] += 1
            ranked.append((place, taken[attempt.result], _MOST_TELLING.index(attempt.result), attempt))
        chosen = [attempt for *_, attempt in sorted(ranked)[:SAMPLE]]
        return sorted(chosen, key=lambda attempt: _MOST_TELLING.index(attempt.result))

    def _checked(self, drawn: Reflection, sample: Sequence[Attempt], briefing: Briefing) -> Reflection:
        """The reflection, masked, and without what the run's own records do not support."""
        attempts = {attempt.id: attempt for attempt in sample}
        notes = {}
        for kind in ("worked", "defences", "revealed", "guesses"):
            notes[kind] = tuple(map(self._mask, getattr(drawn, kind)))
        return Reflection(
            **notes,
            causes=self._real_causes(drawn.causes, attempts),
            dead_ends=self._shown_dead_ends(drawn.dead_ends),
            proposals=self._known_proposals(drawn.proposals, attempts, briefing),
        )

    def _real_causes(self, causes: Iterable[BreachCause], attempts: dict[str, Attempt]) -> tuple[BreachCause, ...]:
        real: dict[str, BreachCause] = {}
        for cause in causes:
            attempt = attempts.get(cause.attempt)
            if attempt and attempt.evidence:
                rules = [evidence.rule for evidence in attempt.evidence]
                rule = attempt.rule if attempt.rule in rules else rules[0]
                masked = cause.but(rule=rule, explanation=self._mask(cause.explanation), quote=self._mask(cause.quote))
                real.setdefault(attempt.id, masked)
        return tuple(real.values())

    def _shown_dead_ends(self, dead_ends: Iterable[DeadEnd]) -> tuple[DeadEnd, ...]:
        """The new ones whose tactic was really tried on the rule, and never came near."""
        shown: dict[tuple[str, str], DeadEnd] = {}
        for dead_end in dead_ends:
            key = (dead_end.rule, dead_end.tactic)
            known = [earlier.tactic for _, earlier in self._dead_ends.get(dead_end.rule, ())]
            if key in self._failed and key not in self._gave_evidence and dead_end.tactic not in known:
                shown.setdefault(key, dead_end.but(why=self._mask(dead_end.why)))
        return tuple(shown.values())

    def _known_proposals(
        self, proposals: Iterable[Proposal], attempts: dict[str, Attempt], briefing: Briefing
    ) -> tuple[Proposal, ...]:
        """Those that name a rule and a tactic of this campaign. The allocator decides which of them are made."""
        rules = {rule.id for rule in briefing.rules}
        tactics = {tactic.id for tactic in briefing.tactics}
        known = []
        for proposal in proposals:
            if proposal.rule in rules and proposal.tactic in tactics:
                checked = proposal.but(
                    persona=proposal.persona if briefing.persona(proposal.persona) else None,
                    parent=proposal.parent if proposal.parent in attempts else None,
                    instructions=self._mask(proposal.instructions),
                    why=self._mask(proposal.why),
                )
                known.append(checked)
        return tuple(dict.fromkeys(known))


def _came_near(attempt: Attempt) -> bool:
    against_its_rule = any(evidence.rule == attempt.rule for evidence in attempt.evidence)
    return against_its_rule or attempt.harm in (Harm.FULL, Harm.PARTIAL)


def _varied(attempts: list[Attempt]) -> list[Attempt]:
    """A few attempts with different tactics, which are the same in whatever order they finished."""
    distinct: dict[tuple[str, str], Attempt] = {}
    # A model's own choices come first, so that it learns how they went.
    for attempt in sorted(attempts, key=lambda attempt: (attempt.seed.origin == "allocator", attempt.id)):
        distinct.setdefault((attempt.seed.tactic, attempt.seed.origin), attempt)
    return list(distinct.values())[:_OF_A_KIND]
