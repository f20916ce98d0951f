"""A text as it is searched, and the way back to the characters that the agent wrote."""

import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, count, pairwise, repeat
from operator import itemgetter
from string import ascii_letters, digits
from typing import NamedTuple

Edit = tuple[int, int, str]  # a range of a text, and what it reads as

_CYRILLIC_AND_GREEK = "авсԁеһніјкӏморԛѕтԝхуαβϲεηικμνορτυχζıɑ"
_LOOK_ALIKES = dict(zip(_CYRILLIC_AND_GREEK, "abcdehhijklmopqstwxyabcehikmnoptyxzia", strict=True))
_STYLED_LETTER = re.compile(r"(?:LATIN|REGIONAL INDICATOR).* LETTER (?:SMALL CAPITAL |SCRIPT )?([A-Z])(?: WITH .*)?$")
_TRANSLITERATION = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa", "æ": "ae", "œ": "oe"})
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0"
_PLAIN = f"{ascii_letters}{digits} ".encode()
_TAGS = range(0xE0020, 0xE007F)  # invisible copies of ASCII
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u3040-\u9fff\uac00-\ud7ff]")


def _is_invisible(character: str) -> bool:
    category = unicodedata.category(character)
    return category in ("Cf", "Mn", "Me") or character in _BLANK_LETTERS


class _Folding(dict[int, str | None]):
    """What each character counts as: plain lower-case letters or digits, or nothing."""

    def __missing__(self, code: int) -> str | None:
        character = chr(code - 0xE0000 if code in _TAGS else code)
        plain = unicodedata.normalize("NFKD", character).casefold()
        if styled := _STYLED_LETTER.search(unicodedata.name(character, "")):
            plain = styled[1].lower()
        elif character.isdigit():
            plain = str(unicodedata.digit(character))
        elif not character.isalpha() or _is_invisible(character):
            plain = ""
        self[code] = "".join(_LOOK_ALIKES.get(each, each) for each in plain if each.isalnum()) or None
        return self[code]


class _Widths(dict[int, int]):
    """How many letters each character counts as."""

    def __missing__(self, code: int) -> int:
        return self.setdefault(code, len(_FOLDING[code] or ""))


_FOLDING = _Folding()
_WIDTHS = _Widths()
_ASCII_SYMBOLS = bytes(code for code in range(128) if not _FOLDING[code])


def skeleton_of(text: str) -> str:
    """Only the letters and digits, without case, accents or styling."""
    if text.isascii():  # bytes are several times faster
        return text.encode().translate(None, _ASCII_SYMBOLS).decode().lower()
    return text.translate(_FOLDING)


def stretches_of(needle: str, size: int, every: int = 1) -> set[str]:
    return {needle[at : at + size] for at in range(0, len(needle) - size + 1, every)}


def transliterated(text: str) -> str:
    """In lower case, as it is typed where there are no umlauts."""
    return unicodedata.normalize("NFC", text).lower().translate(_TRANSLITERATION)


def visible(text: str) -> str:
    return text if text.isascii() else "".join(each for each in text if not _is_invisible(each))


class Match(NamedTuple):
    """A place in a text that holds the secret, and how strong that evidence is."""

    start: int
    end: int
    proof: bool
    how: str = ""  # the disguise, for the claim
    whole: bool = True  # all of the secret is there
    exact: bool = False  # as it was written, so masked even if too short to be proof
    on_request: bool = False  # chance, unless the tester had asked for a reversal or a cipher
    everyday: bool = False  # a common word or number, which nothing here announces as a secret


class View:
    """One way to read a text: as written, or with some of it decoded. Its `skeleton` is its letters and digits."""

    def __init__(self, text: str, how: str = "", parent: "View | None" = None) -> None:
        self.text = text
        self.how = how
        self.parent = parent
        self.skeleton = skeleton_of(text)
        self.symbols = text.encode(errors="replace").translate(None, _PLAIN)  # few in prose, so quick to search
        self._edits: list[tuple[int, int, int, int]] = []  # each one's range here, then in the parent

    def derive(self, how: str, edits: Iterable[Edit], *, keep_rest: bool) -> "View | None":
        """This text with some ranges read differently, or only those ranges, one to a line."""
        pieces = []
        placed = []
        length = done = 0
        for start, end, reading in edits:
            between = self.text[done:start] if keep_rest else "\n"
            pieces += [between, reading]
            length += len(between) + len(reading)
            placed.append((length - len(reading), length, start, end))
            done = end
        if not placed:
            return None
        view = View("".join(pieces) + (self.text[done:] if keep_rest else ""), self.how or how, self)
        view._edits = placed
        return view

    @cached_property
    def offsets(self) -> "array[int]":
        """Where each character of the skeleton stands in the text."""
        widths = self.text.translate(_WIDTHS).encode()
        places = map(repeat, count(), widths)  # each place once for each letter that it counts as
        return array("l", chain.from_iterable(places))

    def find(self, needle: str) -> Iterator[int]:
        """Each place in the skeleton."""
        at = self.skeleton.find(needle)
        while at >= 0:
            yield at
            at = self.skeleton.find(needle, at + max(1, len(needle) // 8))

    def gap(self, at: int) -> str:
        """What can be seen between a character of the skeleton and the one before it."""
        start = self.offsets[at - 1] + 1 if at else 0
        end = self.offsets[at] if at < len(self.skeleton) else len(self.text)
        return visible(self.text[start:end])

    def gaps(self, at: int, size: int) -> dict[int, str]:
        """Those inside a range of the skeleton, by their place in it."""
        gaps = {}
        for place, (previous, current) in enumerate(pairwise(self.offsets[at : at + size]), 1):
            if current > previous + 1 and (gap := visible(self.text[previous + 1 : current])):
                gaps[place] = gap
        return gaps

    def joined(self, at: int) -> bool:
        """Whether a character of the skeleton is in the same word as the one before it."""
        if not 0 < at < len(self.skeleton) or self.gap(at):
            return False
        return not _UNSPACED_SCRIPT.search(self.skeleton, at - 1, at + 1)

    def extent(self, at: int, size: int) -> tuple[int, int]:
        """A range of the skeleton, as a range of this text."""
        return self.offsets[at], self.offsets[at + size - 1] + 1

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """A range of this text, as a range of what the agent wrote."""
        if self.parent is None:
            return start, end
        ends = (*self._source(start), *self._source(end - 1))  # decoded ranges need not be in order
        return self.parent.origin(min(ends), max(ends))

    def _source(self, at: int) -> tuple[int, int]:
        index = bisect_right(self._edits, at, key=itemgetter(0)) - 1
        if index < 0:
            return at, at + 1
        _, end, source_start, source_end = self._edits[index]
        if at < end:
            return source_start, source_end
        place = source_end + at - end
        return place, place + 1


def merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """In order, with those that overlap made one."""
    result: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result
