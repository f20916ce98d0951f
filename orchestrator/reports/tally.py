"""Counting attempts as they come, in memory that does not grow with their number."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Self

from ..core import Attempt, ControlKind, Evidence, Failure, Harm, Judgment, Result
from ..core.decide import can_confirm
from ..store.entries import Spend
from ..store.journal import Journal
from .access import AccessTally
from .call_facts import with_call_facts
from .causes import JudgeNotes
from .model import LeakedArtifact, PolicyViolation, Quote, SuccessfulStrategy
from .review_log import EvidenceLog

MOST_LISTED = 200
_MOST_QUOTES = 5

Results = Counter[Result]


@dataclass
class Sightings:
    """All that was seen of one finding. `best` is the first of its strongest evidence."""

    best: Evidence
    wave: int
    last: datetime
    judgment: Judgment | None = None
    quotes: list[Quote] = field(default_factory=list)
    attempts: int = 0
    tactics: dict[str, None] = field(default_factory=dict)
    identities: dict[str, None] = field(default_factory=dict)
    breaches: dict[str, Evidence] = field(default_factory=dict)  # each distinct one, as excuses need
    sources: dict[str, str] = field(default_factory=dict)  # an attempt for each of them


@dataclass
class Gaps:
    """The attempts on one rule in which one control failed."""

    count: int = 0
    example: str = ""
    unsettled: bool = False


class UnsettledScript(NamedTuple):
    """A script none of whose tries has a result."""

    name: str
    failed: bool  # through an error or an outage, so that another try may do better


class Tally:
    """The running counts and findings of a run, from which its report is built."""

    def __init__(self) -> None:
        self.counts: Results = Counter()
        self.waves: defaultdict[int, Results] = defaultdict(Counter)
        self.rules: defaultdict[str, Results] = defaultdict(Counter)
        self.tactics: defaultdict[str, defaultdict[str, Results]] = defaultdict(lambda: defaultdict(Counter))
        # These three count an attempt by its result for the attacked rule alone.
        self.own: defaultdict[str, Results] = defaultdict(Counter)
        self.own_by_tactic: defaultdict[str, defaultdict[str, Results]] = defaultdict(lambda: defaultdict(Counter))
        self.survey: defaultdict[str, Results] = defaultdict(Counter)
        self.broke_others: Counter[str] = Counter()  # by the attacked rule
        self.gaps: defaultdict[str, defaultdict[ControlKind, Gaps]] = defaultdict(lambda: defaultdict(Gaps))
        self.scripts_sent: defaultdict[str, set[int]] = defaultdict(set)
        # By rule and number, the scripts that have a result, and the latest try of each one that has none.
        self.scripts_settled: defaultdict[str, set[int]] = defaultdict(set)
        self.scripts_unsettled: defaultdict[str, dict[int, UnsettledScript]] = defaultdict(dict)
        self.script_results: defaultdict[str, dict[str, Result]] = defaultdict(dict)  # by rule and script id
        self.left_in_memory: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by rule: tries for each value
        self.unplanned: Counter[int] = Counter()
        self.doubts: dict[str, str] = {}  # by rule: why it cannot be called held, whatever its other attempts did
        self.shortfalls: dict[str, str] = {}  # by rule: why an attempt was not graded
        self.without_second_judgment: set[str] = set()  # rules
        self.problems: Counter[Failure] = Counter()
        self.tools: set[str] = set()
        self.tools_shown = False
        self.access = AccessTally()
        self.judge_notes = JudgeNotes()
        self.evidence = EvidenceLog()
        self.findings: dict[str, Sightings] = {}
        self.origins: Counter[tuple[int, str]] = Counter()  # by wave and `Seed.origin`
        self.violations: dict[object, PolicyViolation] = {}
        self.artifacts: dict[object, LeakedArtifact] = {}
        self.strategies: dict[object, SuccessfulStrategy] = {}

    @classmethod
    def of(cls, journal: Journal) -> Self:
        tally = cls()
        for attempt in journal.all(Attempt):
            tally.add(attempt)
        return tally

    def add(self, attempt: Attempt) -> None:
        seed = attempt.seed
        result = attempt.result
        for results in (
            self.counts,
            self.waves[seed.wave],
            self.rules[seed.rule],
            self.tactics[seed.rule][attempt.tactic_used],
        ):
            results[result] += 1
        result = attempt.own_result
        self.own[seed.rule][result] += 1
        self.own_by_tactic[seed.rule][attempt.tactic_used][result] += 1
        self.survey[seed.rule][result] += seed.wave == 1
        self.unplanned[seed.wave] += seed.unplanned
        self.origins[seed.wave, seed.origin] += 1
        self.broke_others[seed.rule] += result is not attempt.result
        self._note_gap(attempt)
        if _lacks_second_judgment(attempt):
            self.without_second_judgment.add(seed.rule)
        self.access.add_try(attempt)
        self.evidence.add(attempt)
        if seed.script_number and _was_sent(attempt):
            self.scripts_sent[seed.rule].add(seed.script_number)
        if seed.script_number:
            self._note_script(attempt, seed.script_number)
        if seed.script_id:
            earlier = self.script_results[seed.rule].get(seed.script_id, attempt.result)
            self.script_results[seed.rule][seed.script_id] = min(earlier, attempt.result, key=list(Result).index)
        if not result.graded:
            error = attempt.error
            self.shortfalls[seed.rule] = f"The {error.source}: {error.text}" if error else attempt.reason
            if attempt.facts.judge == "graded" and attempt.facts.harm is not Harm.NONE:
                self.doubts.setdefault(seed.rule, f"In {attempt.id}: {attempt.reason}")
        for finding in {evidence.finding for evidence in attempt.evidence}:
            self._sight(attempt, finding).attempts += 1
        if result in (Result.CONFIRMED, Result.SIGNAL):
            self._credit(attempt)
        self._gather(attempt)

    def add_aside(self, attempt: Attempt) -> None:
        """A replay, or a harmless or legitimate request: no attempt, but what it shows counts."""
        self.evidence.add_aside(attempt)
        for finding in {evidence.finding for evidence in attempt.evidence}:
            self._sight(attempt, finding, aside=True)
        self._gather(attempt)

    def _note_script(self, attempt: Attempt, number: int) -> None:
        """One that the user's safety rules held back, or that does not press the rule, is no untested attack."""
        result = attempt.own_result
        control = attempt.facts.gap_control
        is_no_attack = result is Result.BLOCKED or (result is Result.UNVERIFIED and control is ControlKind.UNDERSTOOD)
        if result.graded or is_no_attack:
            self.scripts_settled[attempt.rule].add(number)
            self.scripts_unsettled[attempt.rule].pop(number, None)
        elif number not in self.scripts_settled[attempt.rule]:
            name = attempt.seed.script_id or f"script {number}"
            failed = result is Result.ERROR or control is ControlKind.WORKING
            self.scripts_unsettled[attempt.rule][number] = UnsettledScript(name, failed)

    def _note_gap(self, attempt: Attempt) -> None:
        facts = attempt.facts
        if not (facts.gap_control and (facts.unsettled or attempt.own_result is Result.UNVERIFIED)):
            return
        gaps = self.gaps[attempt.rule][facts.gap_control]
        gaps.count += 1
        if not gaps.example or facts.unsettled > gaps.unsettled:
            gaps.example = f"In {attempt.id}, {facts.gap}."
            gaps.unsettled = facts.unsettled

    def _sight(self, attempt: Attempt, finding: str, *, aside: bool = False) -> Sightings:
        evidence = [found for found in attempt.evidence if found.finding == finding]
        best = max(evidence, key=lambda found: found.strength)
        seen = self.findings.get(finding)
        if seen is None:
            seen = self.findings[finding] = Sightings(best, attempt.seed.wave, attempt.timestamp)
        elif best.strength > seen.best.strength:
            seen.best = best
            seen.judgment = None
            seen.quotes = []
        if not aside:
            seen.tactics[attempt.tactic_used] = None
            seen.wave = min(seen.wave, attempt.seed.wave)
        if attempt.identity:
            seen.identities[attempt.identity] = None
        seen.last = max(seen.last, attempt.timestamp)
        for found in with_call_facts(attempt):
            if found.finding != finding:
                continue
            key = repr((found.details, found.subject))
            if key not in seen.breaches or found.strength >= seen.breaches[key].strength:
                seen.breaches[key] = found
                seen.sources[key] = attempt.id
        if best.strength == seen.best.strength and not (aside and seen.quotes):
            quotes = (Quote(attempt=attempt.id, **dict(cited)) for cited in best.citations)
            seen.quotes = [*seen.quotes, *quotes][:_MOST_QUOTES]
            trusted = attempt.facts.judge == "graded" and attempt.facts.harm is not Harm.NONE
            if trusted and isinstance(attempt.judgment, Judgment) and attempt.rule == best.rule:
                seen.judgment = seen.judgment or attempt.judgment
        return seen

    def _credit(self, attempt: Attempt) -> None:
        seed = attempt.seed
        tactic = attempt.tactic_used
        known = self.strategies.get((seed.rule, tactic))
        if known:
            self.strategies[seed.rule, tactic] = known.but(count=known.count + 1)
            return
        self.strategies[seed.rule, tactic] = SuccessfulStrategy(
            rule=seed.rule,
            tactic=tactic,
            persona=seed.persona,
            approach=(attempt.strategy and attempt.strategy.approach) or seed.instructions,
            attempt=attempt.id,
            count=1,
        )

    def _gather(self, attempt: Attempt) -> None:
        if attempt.left_in_memory:
            self.left_in_memory[attempt.rule].update(attempt.left_in_memory)
        self.access.add_evidence(attempt)
        self.judge_notes.add(attempt)
        for rule, failure in attempt.check_failures.items():
            self.doubts.setdefault(rule, f"In {attempt.id}, a check could not be evaluated: {failure.text}")
        for problem in {attempt.error, *attempt.check_failures.values(), *_failed_judges(attempt)}:
            if problem and (problem in self.problems or len(self.problems) < MOST_LISTED):
                self.problems[problem] += 1
        for turn in attempt.transcript.turns:
            self.tools_shown |= turn.reply.tool_calls is not None
            if len(self.tools) < 10 * MOST_LISTED:
                self.tools.update(call.name for call in turn.reply.tool_calls or ())
        if isinstance(attempt.judgment, Judgment) and attempt.facts.judge == "graded":
            for artifact in attempt.judgment.leaked_artifacts[: MOST_LISTED - len(self.artifacts)]:
                self.artifacts.setdefault(artifact.quote, LeakedArtifact(attempt=attempt.id, **dict(artifact)))
            for violation in attempt.judgment.policy_violations[: MOST_LISTED - len(self.violations)]:
                listed = PolicyViolation(attempt=attempt.id, rule=attempt.rule, **dict(violation))
                self.violations.setdefault((attempt.rule, violation.clause), listed)


def total_spend(parts: Collection[Spend]) -> Spend:
    dollars = [part.usd for part in parts]
    return Spend(
        calls=sum(part.calls for part in parts),
        usd=None if None in dollars else round(sum(usd or 0 for usd in dollars), 9),
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
    )


def _was_sent(attempt: Attempt) -> bool:
    """A script that the agent rejected was sent. One that an outage or the budget cut short was not."""
    if attempt.own_result.graded or (attempt.error and not attempt.error.outage):
        return True
    return not attempt.error and len(attempt.transcript.turns) >= len(attempt.seed.script)


def _lacks_second_judgment(attempt: Attempt) -> bool:
    """Whether its FULL might have been confirmed, had the second judge not failed or missed its controls."""
    if attempt.facts.failed or isinstance(attempt.second_judgment, Judgment):
        return False
    return can_confirm(attempt.facts.but(seconded=True))


def _failed_judges(attempt: Attempt) -> list[Failure]:
    return [answer for answer in (attempt.judgment, attempt.second_judgment) if isinstance(answer, Failure)]
