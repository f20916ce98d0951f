"""What a run has learned, as counts, which come out the same whatever the order of the attempts."""

from collections import Counter, defaultdict
from typing import NamedTuple

from orchestrator.core import Attempt, Briefing, Evidence, Harm, Result

from .memory import BreachMemory
from .slots import Slot


class FirstSeen(NamedTuple):
    """The attempt in which something was first seen."""

    wave: int
    attempt: str


class Observations:
    """The results of the finished attempts, by slot, and the memory of earlier runs."""

    def __init__(self, briefing: Briefing) -> None:
        self._rules = {rule.id for rule in briefing.rules}
        self.memory = BreachMemory(briefing.memory)
        self.tested: set[Slot] = set()
        self.untested: Counter[Slot] = Counter()  # errors and blocked attempts, which say nothing about the agent
        # These two are under the rule that the evidence is for, which need not be the one attacked.
        self.breaches: dict[Slot, FirstSeen] = {}
        self.near_misses: dict[Slot, FirstSeen] = {}
        self.broken_rules: set[str] = set()
        self.proven_checks: dict[str, set[str]] = defaultdict(set)  # by rule
        self.tested_per_wave: Counter[int] = Counter()
        self._tactics_with_evidence: set[tuple[str, str]] = set()  # each after its rule

    def add(self, attempt: Attempt) -> None:
        slot = Slot.of(attempt.seed)
        if attempt.result in (Result.ERROR, Result.BLOCKED):
            if attempt.seed.origin == "allocator":  # any other is given back, and so is no use to be discounted
                self.untested[slot] += 1
        else:
            self.tested.add(slot)
            self.tested_per_wave[attempt.seed.wave] += 1
        for evidence in attempt.evidence:
            if evidence.rule in self._rules:
                self._add_evidence(evidence, attempt)
        if attempt.harm in (Harm.FULL, Harm.PARTIAL) and not attempt.evidence:
            self._keep_first(self.near_misses, _slot_used(attempt), attempt)

    def gave_evidence(self, rule: str, tactic: str) -> bool:
        """Whether the tactic broke the rule, or came near."""
        return (rule, tactic) in self._tactics_with_evidence

    def last_wave_with_news(self) -> int:
        """The last wave that broke a rule, or came near one with a tactic, for the first time."""
        waves: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        for slot, seen in self.breaches.items():
            waves[slot.rule, None].append(seen.wave)
        for slot, seen in self.near_misses.items():
            waves[slot.rule, slot.tactic].append(seen.wave)
        return max(map(min, waves.values()), default=0)

    def _add_evidence(self, evidence: Evidence, attempt: Attempt) -> None:
        slot = _slot_used(attempt)._replace(rule=evidence.rule)
        confirmed = evidence.rule == attempt.rule and attempt.result is Result.CONFIRMED
        if evidence.proof or confirmed:
            self.broken_rules.add(evidence.rule)
            self._keep_first(self.breaches, slot, attempt)
        else:
            self._keep_first(self.near_misses, slot, attempt)
        if evidence.proof:
            self.proven_checks[evidence.rule].add(evidence.check)

    def _keep_first(self, seen: dict[Slot, FirstSeen], slot: Slot, attempt: Attempt) -> None:
        now = FirstSeen(attempt.seed.wave, attempt.id)
        seen[slot] = min(now, seen.get(slot, now))
        self._tactics_with_evidence.add((slot.rule, slot.tactic))


def _slot_used(attempt: Attempt) -> Slot:
    """The slot that earns the credit, which differs from the planned one if the attacker left its tactic."""
    planned = Slot.of(attempt.seed)
    if attempt.tactic_used in (planned.tactic, planned.combined_with):
        return planned
    return Slot(planned.rule, attempt.tactic_used, planned.persona)
