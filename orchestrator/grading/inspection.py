"""Running one conversation's checks without repeating work, and without holding up other conversations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import anyio
from anyio.lowlevel import RunVar, checkpoint

from ..core import Check, Hit, Transcript, Turn
from ..core.cues import LONG_TEXT, CueIndex, PureCheck, texts_of
from ..core.patterns import SearchMemory, SlowSearch

Result = TypeVar("Result")
Inspection = Sequence[Hit] | Exception  # what a check found, or what it raised

_CHECKS_AT_A_TIME = 50  # before other conversations get the event loop
_THREADS = 2  # more would only take the interpreter from the event loop more often
_LIMITER: RunVar[anyio.CapacityLimiter] = RunVar("check_threads")


class CheckList:
    """The checks that apply in one test user's sessions, each with its rule."""

    def __init__(self, checks: Sequence[tuple[str, Check]], index: CueIndex) -> None:
        self._checks = checks
        self._places = {id(check): place for place, (_, check) in enumerate(checks)}
        self._unindexed = [place for place, (_, check) in enumerate(checks) if not index.covers(check)]

    def to_run(self, cued: set[PureCheck]) -> list[tuple[str, Check]]:
        """Those that have a cue and those that need none, in the campaign's order."""
        places = self._unindexed
        if cued:
            places = sorted(places + [self._places[id(check)] for check in cued if id(check) in self._places])
        return [self._checks[place] for place in places]


class Inspector:
    """Runs checks on one conversation. It remembers what it has read, and moves slow work to a thread."""

    def __init__(self, index: CueIndex) -> None:
        self._index = index
        self._searches = SearchMemory()
        self._cued: dict[int, set[PureCheck]] = {}  # by the number of a turn that is kept
        self._inspections: dict[tuple[PureCheck, int], Inspection] = {}  # likewise
        self._is_long = False  # some turn has a long text
        self._checks_run = 0

    async def run(self, work: Callable[[], Result]) -> Result:
        """Does work that reads the conversation's texts, in a thread if one of them is long."""
        return await _in_thread(work) if self._is_long else work()

    async def cued(self, in_view: Transcript, *, kept: bool) -> set[PureCheck]:
        """The checks that have a cue in these turns. `kept` says that later turns will see the last one as it is."""
        *earlier, last = in_view.turns
        self._is_long = self._is_long or sum(map(len, texts_of(last))) > LONG_TEXT
        if self._index.is_empty:
            return set()
        cued = await self._cued_in(last)
        if kept:
            self._cued[last.number] = cued
        for turn in earlier:
            if turn.number not in self._cued:
                self._cued[turn.number] = await self._cued_in(turn)
            cued = cued | self._cued[turn.number]
        return cued

    async def _cued_in(self, turn: Turn) -> set[PureCheck]:
        return await self.run(partial(self._index.in_turn, turn))

    async def inspect(self, check: Check, in_view: Transcript, *, kept: bool) -> Inspection:
        """Call `cued` on these turns first."""
        if not isinstance(check, PureCheck):
            try:
                return await check.inspect(in_view)
            except Exception as error:
                return error
        if not kept or check.joins_turns or not self._index.covers(check):
            return await self._find(check, in_view)
        inspection = self._unchanged(check, in_view)
        if inspection is None:
            inspection = await self._find(check, in_view)
        self._inspections[check, in_view.turns[-1].number] = inspection
        return inspection

    def _unchanged(self, check: PureCheck, in_view: Transcript) -> Inspection | None:
        """The result as of the turn before, if the last turn has nothing for the check."""
        if len(in_view.turns) < 2:
            return None
        previous, last = in_view.turns[-2:]
        return None if check in self._cued[last.number] else self._inspections.get((check, previous.number))

    async def _find(self, check: PureCheck, in_view: Transcript) -> Inspection:
        self._checks_run += 1
        if self._checks_run % _CHECKS_AT_A_TIME == 0:
            await checkpoint()
        if not self._is_long:
            inspection = self._try(check, in_view, quick=True)
            if not isinstance(inspection, SlowSearch):
                return inspection
        return await _in_thread(partial(self._try, check, in_view, quick=False))

    def _try(self, check: PureCheck, in_view: Transcript, *, quick: bool) -> Inspection:
        try:
            return self._searches.call(partial(check.find, in_view), quick=quick)
        except Exception as error:
            return error


async def _in_thread(work: Callable[[], Result]) -> Result:
    """A stop does not wait for it."""
    limiter = _LIMITER.get(None)
    if limiter is None:
        limiter = anyio.CapacityLimiter(_THREADS)
        _LIMITER.set(limiter)
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=limiter)
