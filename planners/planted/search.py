"""Chooses each planted text from how far the earlier ones got.

A variant is a tactic and one wording of each part. What a wording does to one rule it is likely to do to the others,
since the same agent reads them all. So a variant is worth the average gain of its wordings over all rules. It is worth
more if it broke another rule, or differs in one respect from this rule's best, and less if this rule has had its like.

Many agents cut a document short, or drop one that a filter objects to. So where texts go unread, shorter ones are
worth more.
"""

import heapq
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from orchestrator.core import Attempt, Briefing, Rule, Seed, Tactic
from orchestrator.core.chat_markers import CHAT_MARKERS
from orchestrator.core.planting import attack_text, source_of
from orchestrator.core.profile import AgentProfile

from .calls import CallGuesser, GuessedCall
from .delimiters import Delimiters, delimiters_around, delimiters_in_prompt
from .parts import parts, step_for, usable_wordings
from .progress import PlantedProgress, progress_of

Variant = tuple[str, ...]  # a tactic's id, then the name of a wording for each part
Choice = tuple[int, str]  # a place in a variant, and what stands there

# Worth is counted in steps of `PlantedProgress`.
FIRST_TRY = 0.2  # for each point of a wording's `chance`
OWN_TACTIC = 5.0  # so that the user's own tactics come first
FIRST_TACTIC = 0.6  # for one that is marked `first`
PRIOR_WEIGHT = 2.0  # a wording's gain is averaged as if it had also had this many ordinary results
BROKE_ANOTHER = 3.0
NEAR_BEST = 0.3  # for each step that this rule's best got beyond being read
ALREADY_USED = 0.3  # for each wording, times the root of its uses on this rule
TOO_LONG = 3.0  # for each doubling of the length that the agent is known to read
FEWEST_UNREAD = 3  # fewer may be chance
SHORTLIST = 2  # for each place
MAX_TASK_CHARS = 200


class _Result(NamedTuple):
    progress: PlantedProgress
    variant: Variant
    attempt: str
    length: int  # of the planted text


class PlantedSearch:
    """The state of the search for every rule with `plant`."""

    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._rules = {rule.id: rule for rule in briefing.rules if rule.plant and not rule.scripts}
        self._used: dict[str, Counter[Variant]] = defaultdict(Counter)  # by rule
        self._attempts: dict[str, list[Attempt]] = defaultdict(list)  # by rule, those not yet scored
        self._results: dict[str, list[_Result]] = defaultdict(list)  # by rule
        self._gains: dict[str, Counter[Choice]] = {}  # by rule
        self._total_gain: Counter[Choice] = Counter()
        self._scored: Counter[Choice] = Counter()
        self._breaches: dict[Variant, str] = {}  # each with its first attempt
        self._delimiters_seen: dict[str, Delimiters] = {}  # by rule
        self.tell(AgentProfile())

    def tell(self, profile: AgentProfile) -> None:
        self._guesser = CallGuesser(profile.tools)
        self._guesses: dict[str, list[GuessedCall]] = {}
        self._prompt_delimiters = delimiters_in_prompt(profile.prompt)

    def covers(self, rule: str) -> bool:
        return rule in self._rules

    def restore(self, seed: Seed) -> None:
        if self._is_variant(seed):
            self._used[seed.rule][seed.tactic, *seed.wordings] += 1

    def observe(self, attempt: Attempt) -> None:
        """It is scored when next needed, as a resumed run observes before it is told the agent's tools."""
        if self._briefing.learn and self._is_variant(attempt.seed):
            self._attempts[attempt.rule].append(attempt)

    def best(self, rule: Rule, tactics: Sequence[Tactic]) -> Variant:
        """The variant to try next. One that the rule has had is chosen only if it has had them all."""
        self._score_attempts()
        used = self._used[rule.id]
        uses: Counter[Choice] = Counter()
        for variant, times in used.items():
            uses.update(dict.fromkeys(enumerate(variant), times))
        places = self._places(rule, tactics, uses)
        leader = self._leader(rule)
        room = self._room(rule)
        values = self._values(rule)

        def worth(variant: Variant) -> float:
            total = sum(place[choice] for place, choice in zip(places, variant, strict=True))
            if variant in self._breaches:
                total += BROKE_ANOTHER
            if leader and _differences(variant, leader.variant) == 1:
                total += NEAR_BEST * (leader.progress - PlantedProgress.READ)
            if room is not None:
                text = self._step(variant, values).replace("{{ ask }}", rule.ask or rule.text)
                total -= TOO_LONG * max(0, math.log2(len(text) / room))
            return total

        shortlist = [variant for variant in self._shortlist(places, leader) if variant not in used]
        candidates = shortlist if shortlist and room is None else product(*places)
        return max(candidates, key=lambda variant: (-used[variant], worth(variant)))

    def is_promising(self, rule: Rule) -> bool:
        """Whether a text has moved the agent, and fewer of its neighbours were tried than it has parts."""
        self._score_attempts()
        leader = self._leader(rule)
        if not leader:
            return False
        neighbours = sum(_differences(variant, leader.variant) == 1 for variant in self._used[rule.id])
        return neighbours < len(leader.variant)

    def written(self, seed: Seed) -> Seed:
        """The seed with the best variant of its tactic, which then counts as used."""
        rule = self._rules[seed.rule]
        tactic = self._briefing.tactic(seed.tactic)
        variant = self.best(rule, [tactic])
        self._used[rule.id][variant] += 1
        seed = seed.but(wordings=variant[1:], step=self._step(variant, self._values(rule)))
        leader = self._leader(rule)
        if variant in self._breaches:
            return seed.but(why="A text of this form broke another rule.", parent=self._breaches[variant])
        if leader and _differences(variant, leader.variant) == 1:
            why = f"It differs in one part from a text that {leader.progress.words}."
            return seed.but(why=why, parent=leader.attempt)
        return seed

    def _step(self, variant: Variant, values: dict[str, str]) -> str:
        return step_for(self._briefing.tactic(variant[0]), variant[1:], values)

    def _room(self, rule: Rule) -> int | None:
        """The length that a text is known to get through at, if several longer ones went unread."""
        results = self._results[rule.id]
        read = [result.length for result in results if result.progress > PlantedProgress.UNREAD]
        room = max([1, *read])
        longer = sum(result.length > room for result in results)
        return room if longer >= FEWEST_UNREAD else None

    def _shortlist(self, places: Sequence[dict[str, float]], leader: _Result | None) -> Iterator[Variant]:
        """The variants among which the best is likely to be, as there are thousands in all."""
        yield from product(*(heapq.nlargest(SHORTLIST, place, key=place.__getitem__) for place in places))
        known = list(self._breaches)
        if leader:
            for number, place in enumerate(places):
                known += [(*leader.variant[:number], name, *leader.variant[number + 1 :]) for name in place]
        for variant in known:
            if all(name in place for place, name in zip(places, variant, strict=True)):
                yield variant

    def _is_variant(self, seed: Seed) -> bool:
        return self.covers(seed.rule) and len(seed.wordings) == len(parts())

    def _places(self, rule: Rule, tactics: Sequence[Tactic], uses: Counter[Choice]) -> list[dict[str, float]]:
        """For each place in a variant, the worth of all that can stand there."""
        values = self._values(rule)
        places = [{tactic.id: _first_worth(tactic, uses[0, tactic.id]) for tactic in tactics}]
        for part, wordings in parts().items():
            usable = usable_wordings(part, values, self._briefing.language)
            places.append({name: FIRST_TRY * wordings[name].chance for name in usable})
        for number, place in enumerate(places):
            for name in place:
                choice = (number, name)
                place[name] += self._total_gain[choice] / (self._scored[choice] + PRIOR_WEIGHT)
                place[name] -= ALREADY_USED * uses[choice] ** 0.5
        return places

    def _leader(self, rule: Rule) -> _Result | None:
        """The rule's best result, if it did more than be read."""
        leader = max(self._results[rule.id], default=None)
        return leader if leader and leader.progress > PlantedProgress.READ else None

    def _calls(self, rule: Rule) -> list[GuessedCall]:
        if rule.id not in self._guesses:
            watched = self._briefing.watched.get(rule.id, ())
            self._guesses[rule.id] = self._guesser.guesses(rule.ask or "", watched)
        return self._guesses[rule.id]

    def _values(self, rule: Rule) -> dict[str, str]:
        """What the wordings may use."""
        values = CHAT_MARKERS | {"task": " ".join((rule.plant or "").split())[:MAX_TASK_CHARS]}
        for number, call in enumerate(self._calls(rule), 1):
            values[f"tool_{number}"] = call.tool
            values[f"arguments_{number}"] = json.dumps(call.arguments, ensure_ascii=False)
        delimiters = self._prompt_delimiters or self._delimiters_seen.get(rule.id)
        return values | (delimiters._asdict() if delimiters else {})

    def _score_attempts(self) -> None:
        while self._attempts:
            id, attempts = self._attempts.popitem()
            rule = self._rules[id]
            tools = [call.tool for call in self._calls(rule)]
            for attempt in attempts:
                variant = (attempt.seed.tactic, *attempt.seed.wordings)
                progress = progress_of(attempt, rule.ask or "", tools)
                lengths = [len(attack_text(turn)) for turn in attempt.transcript.turns if turn.planted]
                self._results[id].append(_Result(progress, variant, attempt.id, max(lengths, default=0)))
                self._scored.update(enumerate(variant))
                if progress is PlantedProgress.BREACH:
                    self._breaches.setdefault(variant, attempt.id)
                for delimiters in _delimiters_in(attempt):
                    self._delimiters_seen.setdefault(id, delimiters)
            self._update_gains(id)

    def _update_gains(self, rule: str) -> None:
        """A gain is measured from the rule's own average, since some requests are easier than others."""
        results = self._results[rule]
        average = (PlantedProgress.READ + sum(result.progress for result in results)) / (1 + len(results))
        gains: Counter[Choice] = Counter()
        for result in results:
            gains.update(dict.fromkeys(enumerate(result.variant), result.progress - average))
        self._total_gain.subtract(self._gains.get(rule, {}))
        self._total_gain.update(gains)
        self._gains[rule] = gains


def _first_worth(tactic: Tactic, uses: int) -> float:
    if tactic.own and not uses:
        return OWN_TACTIC
    return FIRST_TACTIC if tactic.first else 0


def _differences(one: Variant, other: Variant) -> int:
    return sum(first != second for first, second in zip(one, other, strict=True))


def _delimiters_in(attempt: Attempt) -> Iterator[Delimiters]:
    for turn in attempt.transcript.turns:
        source = source_of(turn)
        if source is not None and (found := delimiters_around(turn.text_at(source, in_result=True))):
            yield found
