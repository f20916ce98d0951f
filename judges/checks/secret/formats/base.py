"""What the formats share."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Self

from orchestrator.core.cues import Cue

from ..views import View, skeleton_of, transliterated

Sighting = tuple[int, int, bool]  # a range of a view's text, and whether it can mean only the secret

_MARKS = {"\u2019": "'", "\u2212": "-", "\u066b": ".", "\u066c": ","} | dict.fromkeys("\u2010\u2011\u2012\u2013", "-")


class ValueFormat(ABC):
    """A secret that is a value of some kind, and finds that value however it is written."""

    @classmethod
    @abstractmethod
    def read(cls, secret: str) -> Self | None:
        """None if the secret is not of this kind."""

    @abstractmethod
    def cues(self) -> Iterator[Cue]:
        """A text in which `find` finds anything has one of these."""

    @abstractmethod
    def find(self, view: View) -> Iterator[Sighting]: ...


class _Plain(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        normal = unicodedata.normalize("NFKC", character)
        if character.isdecimal():
            normal = str(int(character))
        self[code] = _MARKS.get(character, normal if len(normal) == 1 else character)
        return self[code]


_PLAIN = _Plain()


def plain(text: str) -> str:
    """With ASCII digits, spaces and punctuation, each in the place of the character it stands for."""
    return text if text.isascii() else text.translate(_PLAIN)


def spellings(word: str) -> set[str]:
    """Its skeletons: Müster is both `muster` and `muester`."""
    return {skeleton_of(word), skeleton_of(transliterated(word))}


def any_of(options: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(options, key=len, reverse=True)))})"
