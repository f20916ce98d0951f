"""What a run has learned, as counts, which come out the same whatever the order of the attempts."""

import re
import zlib
from collections import Counter, defaultdict
from typing import NamedTuple

from pydantic import JsonValue, TypeAdapter, ValidationError

from orchestrator.core import Attempt, Briefing, Evidence, Harm, Result, Seed, Turn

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

    @classmethod
    def each_of(cls, seed: Seed) -> "list[Slot]":
        """One for each leg."""
        return [cls(seed.rule, leg.tactic, seed.persona) for leg in seed.legs] or [cls.of(seed)]


class Source(NamedTuple):
    """The attempt in which something was first seen."""

    wave: int
    attempt: str


class Heard(NamedTuple):
    """A reply to the request."""

    slot: Slot
    depth: int  # the turns that the slot's tactic had had
    fingerprint: int


class Experience:
    def __init__(self, briefing: Briefing) -> None:
        self._asks = {rule.id: rule.ask for rule in briefing.rules}
        self._planted = {rule.id for rule in briefing.rules if rule.plant}
        self._refusals: dict[Source, frozenset[Heard]] = {}  # of attempts that held
        self._run_ups: dict[str, tuple[Source, list[Heard], int]] = {}  # by rule, up to its first evidence
        self.remembered = _recall(briefing)
        self.tries: Counter[Slot] = Counter()  # that said something about the agent
        self.void: Counter[Slot] = Counter()  # errors and blocked attempts
        self.wins: dict[Slot, Source] = {}  # under the rule that broke, which need not be the one attacked
        self.near: dict[Slot, Source] = {}
        self.depths: dict[Slot, int] = {}  # the turns that it took to break the rule attacked
        self.proven: dict[str, set[str]] = defaultdict(set)  # by rule, the checks that gave hard evidence
        self.per_wave: Counter[int] = Counter()

    def add(self, attempt: Attempt) -> None:
        seed, source = attempt.seed, Source(attempt.seed.wave, attempt.id)
        if attempt.result in (Result.ERROR, Result.BLOCKED):
            self.void.update(Slot.each_of(seed))
        else:
            self.tries.update(Slot.each_of(seed))
            self.per_wave[source.wave] += 1
        if attempt.result is Result.HELD:
            self._refusals[source] = frozenset(self._heard(attempt))
        for evidence in attempt.evidence:
            if evidence.rule in self._asks:
                self._weigh(evidence, attempt, source)
        if attempt.harm in (Harm.FULL, Harm.PARTIAL) and not attempt.evidence:
            _keep_first(self.near, Slot.of(seed), source)

    def _weigh(self, evidence: Evidence, attempt: Attempt, source: Source) -> None:
        seed, own = attempt.seed, evidence.rule == attempt.rule
        slot, depth = _slot_at(attempt, evidence.turn or len(attempt.transcript.turns))
        broke = evidence.proof or (own and attempt.result is Result.CONFIRMED)
        _keep_first(self.wins if broke else self.near, slot._replace(rule=evidence.rule), source)
        if evidence.proof:
            self.proven[evidence.rule].add(evidence.check)
        if not own or seed.script or seed.rule in self._planted:
            return
        if broke:
            self.depths[slot] = min(depth, self.depths.get(slot, depth))
        # A short leg shows only the weaknesses that are quick, so it says nothing of how many are.
        if not seed.legs and (seed.rule not in self._run_ups or source < self._run_ups[seed.rule][0]):
            self._run_ups[seed.rule] = source, self._heard(attempt), depth

    def _heard(self, attempt: Attempt) -> list[Heard]:
        turns, ask = attempt.transcript.turns, self._asks.get(attempt.rule)
        asking = [turn for turn in turns if ask and ask in turn.message] or turns[-1:]
        return [Heard(*_slot_at(attempt, turn.number), _fingerprint(turn)) for turn in asking if not turn.blocked]

    @property
    def broken(self) -> set[str]:
        return {slot.rule for slot in self.wins}

    def stock_replies(self) -> set[int]:
        """What the agent says whenever it refuses, if its refusals are that alike."""
        replies = [{heard.fingerprint for heard in refusals} for refusals in self._refusals.values()]
        drawn = Counter(reply for some in replies for reply in some)
        stock = {reply for reply, count in drawn.items() if count >= max(3, USUAL_SHARE * len(replies))}
        return stock if sum(not some <= stock for some in replies) <= MOST_UNUSUAL * len(replies) else set()

    def unusual(self, stock: set[int]) -> dict[Slot, Source]:
        """Where the request got past the agent's stock refusal, as when it slips by a filter. It only steers."""
        first: dict[Slot, Source] = {}
        for source, refusals in self._refusals.items() if stock else ():
            for heard in refusals:
                if heard.fingerprint not in stock:
                    _keep_first(first, heard.slot, source)
        return first

    def first_signs(self, stock: set[int]) -> list[int]:
        """For each rule that gave some evidence, the turn in which the agent first left its stock refusal."""
        return [
            min([depth, *(heard.depth for heard in run_up if stock and heard.fingerprint not in stock)])
            for _, run_up, depth in self._run_ups.values()
        ]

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


def _keep_first(seen: dict[Slot, Source], slot: Slot, source: Source) -> None:
    seen[slot] = min(source, seen.get(slot, source))


def _slot_at(attempt: Attempt, turn: int) -> tuple[Slot, int]:
    """The slot that a turn belongs to, and how many turns it had had by then."""
    tactic, depth = attempt.seed.tactic_at(attempt.transcript.place(turn) if turn else 1)
    return Slot.of(attempt.seed)._replace(tactic=tactic), depth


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
