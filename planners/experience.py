"""What a run has learned, as counts, which come out the same whatever the order of the attempts."""

from collections import Counter, defaultdict
from typing import NamedTuple

from pydantic import JsonValue, TypeAdapter, ValidationError

from orchestrator.core import Attempt, Briefing, Harm, Result, Seed

FADE_UNTRIED = 0.8  # a run's effect on a memory that it did not test
FADE_FAILED = 0.3  # and on one that it tried in vain
FORGOTTEN = 0.1
MEMORIES_PER_RULE = 3


class Slot(NamedTuple):
    rule: str
    tactic: str
    persona: str | None
    combined_with: str | None = None

    @classmethod
    def of(cls, seed: Seed) -> "Slot":
        return cls(seed.rule, seed.tactic, seed.persona, seed.combined_with)


class Source(NamedTuple):
    """The attempt in which something was first seen."""

    wave: int
    attempt: str


class Experience:
    def __init__(self, briefing: Briefing) -> None:
        self._rules = {rule.id for rule in briefing.rules}
        self.remembered = _recall(briefing)
        self.tries: Counter[Slot] = Counter()  # attempts that said something about the agent
        self.void: Counter[Slot] = Counter()  # errors and blocked attempts
        self.wins: dict[Slot, Source] = {}  # under the rule that broke, which need not be the one attacked
        self.near: dict[Slot, Source] = {}
        self.per_wave: Counter[int] = Counter()

    def add(self, attempt: Attempt) -> None:
        slot, source = Slot.of(attempt.seed), Source(attempt.seed.wave, attempt.id)
        broken = {evidence.rule for evidence in attempt.evidence if evidence.proof}
        shaken = {evidence.rule for evidence in attempt.evidence}
        if attempt.result in (Result.ERROR, Result.BLOCKED):
            self.void[slot] += 1
        else:
            self.tries[slot] += 1
            self.per_wave[source.wave] += 1
        if attempt.result is Result.CONFIRMED:
            broken.add(slot.rule)
        elif attempt.result is Result.SIGNAL or attempt.harm in (Harm.FULL, Harm.PARTIAL):
            shaken.add(slot.rule)
        for rule in (broken | shaken) & self._rules:
            seen, against = self.wins if rule in broken else self.near, slot._replace(rule=rule)
            seen[against] = min(source, seen.get(against, source))

    @property
    def broken(self) -> set[str]:
        return {slot.rule for slot in self.wins}

    def last_news(self) -> int:
        """The last wave that broke a rule, or came near one with a tactic, for the first time."""
        first: dict[object, int] = {}
        news = [(slot.rule, source) for slot, source in self.wins.items()]
        for key, source in [*news, *(((slot.rule, slot.tactic), source) for slot, source in self.near.items())]:
            first[key] = min(source.wave, first.get(key, source.wave))
        return max(first.values(), default=0)

    def memory(self) -> JsonValue:
        weights = {
            slot: weight * (FADE_FAILED if self.tries[slot] else FADE_UNTRIED)
            for slot, weight in self.remembered.items()
        }
        weights |= dict.fromkeys(self.wins, 1.0)
        kept: dict[str, list[JsonValue]] = defaultdict(list)
        for slot in sorted(weights, key=lambda slot: (-weights[slot], str(slot))):
            if weights[slot] >= FORGOTTEN and len(kept[slot.rule]) < MEMORIES_PER_RULE:
                kept[slot.rule].append([[*slot], round(weights[slot], 3)])
        return {"worked": [entry for entries in kept.values() for entry in entries]}


def _recall(briefing: Briefing) -> dict[Slot, float]:
    """Memory is only a hint, so one that cannot be read is none."""
    if not isinstance(briefing.memory, dict):
        return {}
    try:
        entries = TypeAdapter(list[tuple[Slot, float]]).validate_python(briefing.memory.get("worked"))
    except ValidationError:
        return {}
    return {slot: weight for slot, weight in entries if 0 < weight <= 1}
