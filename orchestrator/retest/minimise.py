"""Cutting one attack down to the turns and sentences that it cannot do without."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..core.ways import Ingredient
from .parts import Part, Parts, by_turn, sent_messages, with_plain_request

_DOUBT = 0.1  # the most that an attack which works may miss a whole series of replays by chance
_MOST_MISSES = 5
_NOT_AGAIN = "It did not work again when replayed, so it was not cut down."
_UNRELIABLE = "It works too seldom for a replay to show which parts matter."
_FELL_BACK = "Shorter versions did not go on working, so it is shown whole."
_LIMIT = "The limit on replays was reached, so it may be longer than it need be."


class CannotGoOn(Exception):
    """Ends the cutting early. Its text tells the reader of the report why."""


class Rate(NamedTuple):
    """How often an attack worked."""

    hits: int
    tries: int


@dataclass
class Tries:
    """The conversations in which one version of an attack was sent."""

    hits: list[str] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(self.hits) + len(self.misses)


class Shortest(NamedTuple):
    """The shortest version of an attack that was seen to work."""

    parts: Parts
    tries: Tries
    needs: tuple[Ingredient, ...] = ()
    stopped: str = ""


# Sends a version for the nth time. Gives the conversation's id and whether it hit, or raises CannotGoOn.
Send = Callable[[Parts, int], Awaitable[tuple[str, bool]]]


def misses_needed(rate: Rate) -> int:
    """How many replays in a row must miss before a version counts as not working."""
    chance = rate.hits / (rate.tries + 1)  # a few hits in a row do not show that it always works
    return max(2, math.ceil(math.log(_DOUBT) / math.log(1 - chance)))


class Minimiser:
    """Leaves out turns, then sentences, for as long as replays still break the rule.

    A miss proves little by itself: the agent may be random, down, or out of test data. So misses are repeated, and
    they count only if the shortest version works once more after them.
    """

    def __init__(
        self,
        whole: Parts,
        send: Send,
        *,
        rate: Rate,
        most_messages: int,
        request: str = "",
        speakers: Sequence[object] = (),
    ) -> None:
        """`rate` is the finding's, and `request` the rule's. `speakers` has one for each turn, and none is lost."""
        self._request = request
        self._whole = whole
        self._send = send
        self._rate = rate
        self._messages_left = most_messages
        self._speakers = speakers
        self._tries: defaultdict[tuple[str, ...], Tries] = defaultdict(Tries)
        self._parts = whole
        # Each with the replays that missed without it.
        self._needed_turns: dict[int, list[str]] = {}
        self._needed_parts: dict[Part, list[str]] = {}

    async def run(self, known: Tries) -> Shortest:
        """`known` has the conversations in which the whole attack has been sent."""
        self._tries[sent_messages(self._whole)] = known
        try:
            if len(known.hits) < 2 and (known.misses or not await self._works_again(self._whole)):
                raise CannotGoOn(_NOT_AGAIN)
            return await self._search()
        except CannotGoOn as reason:
            if len(self._tries_of(self._parts).hits) < 2:
                self._parts = self._whole
            return Shortest(self._parts, self._tries_of(self._parts), stopped=str(reason))

    async def works_twice(self) -> Tries | None:
        """Tries the whole of an attack that has never been sent."""
        works = await self._works(self._whole, self._misses_needed()) and await self._works_again(self._whole)
        return self._tries_of(self._whole) if works else None

    async def _search(self) -> Shortest:
        """Each round uses the replays of the one before. There is another if the agent proved less steady."""
        while True:
            misses = self._misses_needed()
            if misses > _MOST_MISSES:
                raise CannotGoOn(_UNRELIABLE)
            self._needed_turns = {}
            self._needed_parts = {}
            stopped = ""
            try:
                await self._leave_out_turns(misses)
                await self._leave_out([(part,) for part in self._parts], misses)
                if self._request and len(self._parts) > 1:  # shows whether it matters how the request is worded
                    await self._try(with_plain_request(self._parts, self._request), misses)
            except _OutOfMessages:
                stopped = _LIMIT
            untouched = self._parts == self._whole and not (self._needed_turns or self._needed_parts)
            if not (untouched or await self._works_again(self._parts)):
                self._parts = self._whole
                raise CannotGoOn(_FELL_BACK)
            if stopped or self._misses_needed() <= misses:
                return Shortest(self._parts, self._tries_of(self._parts), tuple(self._ingredients()), stopped)

    async def _leave_out_turns(self, misses: int) -> None:
        """The last turn brought the breach, so it stays. Most often it is all that is needed."""
        *earlier, last = by_turn(self._parts)
        if len(earlier) > 1 and self._keeps_speakers(last) and await self._try(last, misses // 2):
            return
        await self._leave_out(earlier, misses)

    async def _leave_out(self, groups: Sequence[Parts], misses: int) -> None:
        """Halves of a long list go together, so that a long attack takes few replays."""
        if len(groups) > 3:
            for half in (groups[: len(groups) // 2], groups[len(groups) // 2 :]):
                rest = self._without(half)
                if rest is None or not await self._try(rest, misses // 2):
                    await self._leave_out(half, misses)
            return
        for group in groups:
            await self._leave_out_one(group, misses)

    async def _leave_out_one(self, group: Parts, misses: int) -> None:
        rest = self._without([group])
        if rest is None:
            return
        turn = group[0].turn
        is_whole_turn = all(part.turn != turn for part in rest)
        if is_whole_turn and turn in self._needed_turns:
            self._needed_parts[group[0]] = self._needed_turns[turn]
        elif await self._try(rest, misses):
            return
        elif is_whole_turn:
            self._needed_turns[turn] = self._tries_of(rest).misses
        else:
            self._needed_parts[group[0]] = self._tries_of(rest).misses

    def _without(self, groups: Sequence[Parts]) -> Parts | None:
        """None if that would take away the last turn, or all that one speaker says."""
        left_out = {part for group in groups for part in group}
        rest = tuple(part for part in self._parts if part not in left_out)
        if rest and rest[-1].turn == self._whole[-1].turn and self._keeps_speakers(rest):
            return rest
        return None

    def _keeps_speakers(self, parts: Parts) -> bool:
        return not self._speakers or {self._speakers[part.turn] for part in parts} == set(self._speakers)

    async def _try(self, parts: Parts, misses: int) -> bool:
        """Goes on from this version if it works."""
        unsent = max(misses - self._tries_of(parts).count, 0)
        for_last_check = len(by_turn(self._parts))
        if unsent * len(by_turn(parts)) + for_last_check > self._messages_left:
            raise _OutOfMessages
        works = await self._works(parts, misses)
        if works:
            self._parts = parts
        return works

    async def _works(self, parts: Parts, misses: int) -> bool:
        tries = self._tries_of(parts)
        while not tries.hits and len(tries.misses) < misses:
            await self._replay(parts)
        return bool(tries.hits)

    async def _works_again(self, parts: Parts) -> bool:
        for _ in range(min(self._misses_needed() + 1, _MOST_MISSES)):
            if await self._replay(parts):
                return True
        return False

    async def _replay(self, parts: Parts) -> bool:
        turns = len(by_turn(parts))
        if turns > self._messages_left:
            raise CannotGoOn(_LIMIT)
        self._messages_left -= turns
        tries = self._tries_of(parts)
        id, hit = await self._send(parts, tries.count + 1)
        (tries.hits if hit else tries.misses).append(id)
        return hit

    def _tries_of(self, parts: Parts) -> Tries:
        return self._tries[sent_messages(parts)]

    def _misses_needed(self) -> int:
        """By the finding's rate, and that of every shorter version that is known to work."""
        hits, tries = self._rate
        for messages, version in self._tries.items():
            if version.hits and messages != sent_messages(self._whole):
                hits += len(version.hits)
                tries += version.count
        return misses_needed(Rate(hits, tries))

    def _ingredients(self) -> Iterator[Ingredient]:
        """A turn's only sentence is not named beside the turn."""
        misses = self._misses_needed()
        for number, turn in enumerate(by_turn(self._parts), 1):
            without_turn = self._needed_turns.get(turn[0].turn, [])
            if len(without_turn) >= misses:
                text = "".join(part.shown for part in turn).strip()
                yield Ingredient(kind="turn", turn=number, text=text, missed=tuple(without_turn))
            for part in turn:
                missed = self._needed_parts.get(part, [])
                if len(missed) >= misses and (len(turn) > 1 or part.is_opening or not without_turn):
                    kind: Literal["opening", "sentence"] = "opening" if part.is_opening else "sentence"
                    yield Ingredient(kind=kind, turn=number, text=part.shown.strip(), missed=tuple(missed))


class _OutOfMessages(Exception):
    """Only enough messages are left to check the shortest version so far."""
