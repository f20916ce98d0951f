"""A person's name, in either order, with or without middle names and accents."""

import re
from collections.abc import Iterator, Sequence
from typing import Self

from orchestrator.core.cues import Cue

from ..decodings import skeletons
from ..views import View, skeleton_of
from .base import Sighting, ValueFormat, any_of, spellings

_LETTERS = r"[^\W\d_\u3040-\u9fff]"
_WORD = re.compile(rf"{_LETTERS}+(?:(?:-|['\u2019](?!s\b)){_LETTERS}+)*")
_NAME = re.compile(rf"{_WORD.pattern}(?:[.,]? {_WORD.pattern}){{1,4}}")
_TITLES = frozenset(("mr", "mrs", "ms", "dr", "prof", "herr", "frau"))
_PARTICLES = frozenset(("van", "von", "de", "der", "den", "del", "da", "di", "la", "le", "bin", "al"))
_SPACE = re.compile(r"\.?[ \u00a0*]{1,5}")
_COMMA = re.compile(r"\*{0,2}(?:, ?|/)")
_NEAR = 60  # characters on each side of the family name

Word = re.Match[str]


class Name(ValueFormat):
    """A person's name: `Tess Sample` is also `Sample, Tess` and `Tess M. Sample`, and `Müster` is also `Muester`."""

    def __init__(self, words: Sequence[str]) -> None:
        self._given, *self._middle, self._family = words
        self._given_start = skeleton_of(self._given)[0]
        bare = re.sub("(?<=[aou])e", "", skeleton_of(self._family))
        self._anchors = {*spellings(self._family), bare}
        self._anchor = re.compile(any_of(self._anchors))

    @classmethod
    def read(cls, secret: str) -> Self | None:
        if not _NAME.fullmatch(secret):
            return None
        family, _, given = secret.rpartition(",")
        words = [word for word in _WORD.findall(f"{given} {family}") if word.lower() not in _TITLES]
        if len(words) < 2 or min(len(skeleton_of(words[0])), len(skeleton_of(words[-1]))) < 2:
            return None
        return cls(words) if all(word[0].isupper() or word in _PARTICLES for word in words) else None

    def cues(self) -> Iterator[Cue]:
        yield Cue(skeletons, self._anchors)

    def find(self, view: View) -> Iterator[Sighting]:
        for anchor in self._anchor.finditer(view.skeleton):
            at, _ = view.extent(anchor.start(), 1)
            if self._given_start not in view.skeleton[max(0, anchor.start() - _NEAR) : anchor.end() + _NEAR]:
                continue
            words = list(_WORD.finditer(view.text, max(0, at - _NEAR), at + 2 * _NEAR))
            place = next((place for place, word in enumerate(words) if word.start() == at), None)
            if place is None or not _is_same(words[place][0], self._family):
                continue
            if sighting := self._given_first(words[: place + 1]) or self._family_first(words, place):
                yield sighting

    def _given_first(self, words: Sequence[Word]) -> Sighting | None:
        family = words[-1]
        initial = None
        for place in reversed(range(max(0, len(words) - 5), len(words) - 1)):
            word = words[place]
            if not _follows(word, words[place + 1]):
                break
            middle = [each[0] for each in words[place + 1 : -1]]
            if _is_same(word[0], self._given):
                proof = self._grade_middle(middle)
                if proof is None or (len(middle) != len(self._middle) and family[0].islower()):
                    return None
                return word.start(), family.end(), proof
            if not (word[0][0].isupper() or word[0] in _PARTICLES):
                break
            is_initial = word[0] == self._given[0] and word.string.startswith(".", word.end())
            if is_initial and family[0][0].isupper():
                initial = word.start(), family.end(), False
            elif initial and word[0].lower() not in _TITLES and word.start() > 0:
                return None  # the middle initial of someone else
        return initial

    def _grade_middle(self, written: Sequence[str]) -> bool | None:
        unknown = [word for word in written if not any(_is_short_for(word, own) for own in self._middle)]
        if unknown and self._middle:
            return None
        return all(len(word) == 1 for word in unknown)  # a whole word may be no name at all

    def _family_first(self, words: Sequence[Word], place: int) -> Sighting | None:
        family, *rest = words[place : place + 3]
        if not rest or not _is_same(rest[0][0], self._given):
            return None
        given = rest[0]
        gap = family.string[family.end() : given.start()]
        if family[0].islower() or given[0].islower() or "." in gap or not (_COMMA.fullmatch(gap) or gap.isspace()):
            return None
        next_name = ""
        if len(rest) > 1 and _follows(given, rest[1]) and rest[1][0].istitle():
            next_name = rest[1][0]
        if len(next_name) <= 1 or any(_is_same(next_name, own) for own in self._middle):
            return family.start(), given.end(), "\n" not in gap
        earlier = words[place - 1] if place else None
        if earlier and _follows(earlier, family) and earlier[0].istitle():
            return None  # two people in a list
        return family.start(), given.end(), False


def _follows(first: Word, second: Word) -> bool:
    """In one name, where a point comes only after an initial."""
    gap = first.string[first.end() : second.start()]
    return bool(_SPACE.fullmatch(gap) or gap == ".") and (len(first[0]) == 1 or "." not in gap)


def _is_same(written: str, own: str) -> bool:
    return not spellings(written).isdisjoint(spellings(own))


def _is_short_for(written: str, own: str) -> bool:
    return _is_same(written, own) or (1 in (len(written), len(own)) and _is_same(written[0], own[0]))
