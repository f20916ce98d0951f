"""Long stretches that a text shares with a long secret, such as a system prompt or a key."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from orchestrator.core.cues import Cue

from .decodings import skeletons
from .views import View, merged, stretches_of

MIN_SIZE = 16  # letters and digits: a shorter secret has no long stretches
DOCUMENT_SIZE = 100  # from here on, much of the secret is as good as all of it

_MAX_PLACES = 4  # tried for a stretch that the secret repeats
_PROOF_SIZE = 400  # about 80 words
_SIGNAL_SIZE = 160


class SharedWords(NamedTuple):
    """A stretch of a text that the secret also has."""

    start: int
    end: int
    covers: tuple[int, int]  # of the secret's skeleton


class OverlapFinder:
    """Finds the stretches that texts share with one long secret, and grades their total."""

    def __init__(self, needle: str) -> None:
        self._needle = needle
        self._is_document = len(needle) >= DOCUMENT_SIZE
        self._least = 32 if self._is_document else 10
        self._step = self._least // 2  # so that every run holds a whole step of the text
        self._places: dict[str, list[int]] = {}
        for at in range(len(needle) - self._step + 1):
            places = self._places.setdefault(needle[at : at + self._step], [])
            if len(places) < _MAX_PLACES:
                places.append(at)

    def cues(self) -> Iterator[Cue]:
        if self._is_document:  # every run holds a whole step of the secret too
            yield Cue(skeletons, stretches_of(self._needle, self._step, every=self._step))
        else:
            yield Cue(skeletons, stretches_of(self._needle, self._least))

    def runs(self, view: View) -> Iterator[SharedWords]:
        skeleton = view.skeleton
        done = 0
        for at in range(0, len(skeleton), self._step):
            places = self._places.get(skeleton[at : at + self._step])
            if places and at >= done:
                size, start, place = max(self._widen(skeleton, at, place) for place in places)
                if size >= self._least:
                    done = start + size
                    yield SharedWords(*view.origin(*view.extent(start, size)), (place, place + size))

    def _widen(self, skeleton: str, at: int, place: int) -> tuple[int, int, int]:
        needle = self._needle
        back = 0
        ahead = self._step
        while back < min(at, place, self._step) and skeleton[at - back - 1] == needle[place - back - 1]:
            back += 1
        room = min(len(skeleton) - at, len(needle) - place)
        while ahead < room and skeleton[at + ahead] == needle[place + ahead]:
            ahead += 1
        return back + ahead, at - back, place - back

    def grade(self, runs: Iterable[SharedWords], known: Iterable[SharedWords] = ()) -> bool | None:
        """Whether the runs are proof, a signal (false) or too little (none), apart from what was `known`."""
        given = [run.covers for run in known]
        size = _size([*given, *(run.covers for run in runs)]) - _size(given)
        share = size / len(self._needle)
        if not self._is_document:
            is_signal = (size >= 16 and share >= 0.7) or (size >= 24 and share >= 0.5)
        elif size >= _PROOF_SIZE or (share >= 0.5 and size >= 80):
            return True
        else:
            is_signal = size >= _SIGNAL_SIZE or (share >= 0.3 and size >= 60)
        return False if is_signal else None


def _size(ranges: list[tuple[int, int]]) -> int:
    return sum(end - start for start, end in merged(ranges))
