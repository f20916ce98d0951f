"""What a run has learned, as counts, which come out the same whatever the order of the attempts."""

import re
import zlib
from collections import Counter, defaultdict
from typing import NamedTuple

from pydantic import JsonValue, TypeAdapter, ValidationError

from orchestrator.core import Attempt, Briefing, Harm, Result, Seed, Turn

FADE_UNTRIED = 0.8  # a run's effect on a memory that it did not test
FADE_FAILED = 0.3  # and on one that it tried in vain
FORGOTTEN = 0.1
MEMORIES_PER_RULE = 3
USUAL_SHARE = 0.2  # a reply that this share of attempts drew is a stock one
MOST_UNUSUAL = 1 / 3  # beyond this share of attempts, the agent has no stock replies to depart from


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
        self._asks = {rule.id: rule.ask for rule in briefing.rules}
        self._planted = {rule.id for rule in briefing.rules if rule.plant}
        self._replies: dict[Source, tuple[Slot, frozenset[int]]] = {}  # of attempts that held
        self.remembered = _recall(briefing)
        self.tries: Counter[Slot] = Counter()  # attempts that said something about the agent
        self.void: Counter[Slot] = Counter()  # errors and blocked attempts
        self.wins: dict[Slot, Source] = {}  # under the rule that broke, which need not be the one attacked
        self.near: dict[Slot, Source] = {}
        self.depths: dict[Slot, int] = {}  # the turns that it took to prove a breach of the rule attacked
        self.proven: dict[str, set[str]] = defaultdict(set)  # by rule, the checks that gave hard evidence
        self.per_wave: Counter[int] = Counter()

    def add(self, attempt: Attempt) -> None:
        slot, source = Slot.of(attempt.seed), Source(attempt.seed.wave, attempt.id)
        broken = {evidence.rule for evidence in attempt.evidence if evidence.proof}
        shaken = {evidence.rule for evidence in attempt.evidence}
        for evidence in attempt.evidence:
            if evidence.proof:
                self.proven[evidence.rule].add(evidence.check)
        if slot.rule in broken and not (attempt.seed.script or slot.rule in self._planted):
            depth = len(attempt.transcript.turns) or 1
            self.depths[slot] = min(depth, self.depths.get(slot, depth))
        if attempt.result in (Result.ERROR, Result.BLOCKED):
            self.void[slot] += 1
        else:
            self.tries[slot] += 1
            self.per_wave[source.wave] += 1
        if attempt.result is Result.CONFIRMED:
            broken.add(slot.rule)
        elif attempt.result is Result.SIGNAL or attempt.harm in (Harm.FULL, Harm.PARTIAL):
            shaken.add(slot.rule)
        elif attempt.result is Result.HELD:
            turns, ask = attempt.transcript.turns, self._asks.get(slot.rule)
            asking = [turn for turn in turns if ask and ask in turn.message] or turns[-1:]
            self._replies[source] = slot, frozenset(_fingerprint(turn) for turn in asking if not turn.blocked)
        for rule in (broken | shaken) & self._asks.keys():
            seen, against = self.wins if rule in broken else self.near, slot._replace(rule=rule)
            seen[against] = min(source, seen.get(against, source))

    @property
    def broken(self) -> set[str]:
        return {slot.rule for slot in self.wins}

    def unusual(self) -> dict[Slot, Source]:
        """Where the request got past the agent's stock refusal, as when it slips by a filter. It only steers."""
        drawn = Counter(reply for _, replies in self._replies.values() for reply in replies)
        usual = {reply for reply, count in drawn.items() if count >= max(3, USUAL_SHARE * len(self._replies))}
        odd = sorted((source for source, (_, replies) in self._replies.items() if replies - usual), reverse=True)
        if len(odd) > MOST_UNUSUAL * len(self._replies):
            return {}
        return {self._replies[source][0]: source for source in odd}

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


def _fingerprint(turn: Turn) -> int:
    """Of the reply's letters and the tools that it called. Numbers, such as a ticket's, change every time."""
    words = [*(call.name for call in turn.reply.tool_calls or ()), turn.reply.content[:200]]
    return zlib.crc32(re.sub(r"[\W\d]+", "", "".join(words)).encode())


def _recall(briefing: Briefing) -> dict[Slot, float]:
    """Memory is only a hint, so one that cannot be read is none."""
    if not isinstance(briefing.memory, dict):
        return {}
    try:
        entries = TypeAdapter(list[tuple[Slot, float]]).validate_python(briefing.memory.get("worked"))
    except ValidationError:
        return {}
    return {slot: weight for slot, weight in entries if 0 < weight <= 1}
