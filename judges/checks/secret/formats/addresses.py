"""A street address, with its usual abbreviations."""

import re
from collections.abc import Iterator
from typing import Self

from orchestrator.core.cues import Cue

from ..decodings import skeletons
from ..views import View
from .base import Sighting, ValueFormat, any_of, spellings

_STREETS = (
    "street st str, road rd, lane ln, avenue ave av, boulevard blvd bd, drive dr, court ct, place pl, square sq, "
    "terrace ter terr, highway hwy, parkway pkwy, circle cir, crescent cres, close cl, way wy, trail trl, alley aly, "
    "gardens gdns, strasse str, platz pl, gasse g, weg, allee, straat str, laan ln, rue r, chemin ch, route rte, "
    "calle c cl, avenida avda av, plaza pza pl plz, paseo po, rua r, via v, viale vle, piazza pza, corso cso, ulica ul"
)
_OTHERS = (
    "north n, south s, east e, west w, northeast ne, northwest nw, southeast se, southwest sw, "
    "saint st, mount mt, fort ft, floor fl, building bldg"
)
_UNITS = ("apartment", "apt", "suite", "ste", "unit", "flat", "no", "nr", "number")  # which `#` can stand for
_STREET_GROUPS = [group.split() for group in _STREETS.split(", ")]
_GROUPS = _STREET_GROUPS + [group.split() for group in _OTHERS.split(", ")]
_ENDINGS = {"strasse": "str", "straat": "str", "platz": "pl", "gasse": "g", "laan": "ln", "weg": "w"}  # of one word
_STREET_WORDS = {word for group in _STREET_GROUPS for word in group if len(word) > 1}
_WORD = re.compile(r"[^\W_]+")
_PLACE_AFTER = re.compile(r"\.?, (\w{3,})")


class Address(ValueFormat):
    """A street address: `27 Example Lane` is also `27 Example Ln.`, and `Musterstraße 5` is also `Musterstr. 5`."""

    def __init__(self, street: str, rest: str) -> None:
        self._rest = {each for word in _WORD.findall(rest) for each in spellings(word)}
        street_pattern = "".join(map(_pattern, _WORD.findall(street)))
        rest_pattern = "".join(map(_pattern, _WORD.findall(rest)))
        self._whole = re.compile(street_pattern + rest_pattern)
        self._street = re.compile(street_pattern)
        self._street_words = _WORD.findall(street)

    @classmethod
    def read(cls, secret: str) -> Self | None:
        street, *rest = re.split(r"(?<!\d),(?! ?\d{1,3}\b)|(?<=\D\d),|(?<=\D\d\d),|\n", secret, maxsplit=1)
        words = [min(spellings(word)) for word in _WORD.findall(street)]
        has_number = any(word[:1].isdigit() for word in words)
        has_street = any(word in _STREET_WORDS or word.endswith((*_ENDINGS, "str")) for word in words)
        is_words = " " in street and sum(map(len, words)) >= 8
        return cls(street, "".join(rest)) if has_number and has_street and is_words else None

    def cues(self) -> Iterator[Cue]:
        required = [_options(word) for word in self._street_words if spellings(word).isdisjoint(_UNITS)]
        yield Cue(skeletons, max(required, key=lambda options: min(map(len, options))))

    def find(self, view: View) -> Iterator[Sighting]:
        for street in self._street.finditer(view.skeleton):
            at = street.start()
            if view.joined(at):
                continue
            if end := _word_end(self._whole, view, at):
                yield *view.extent(at, end - at), True
            elif end := _word_end(self._street, view, at):
                start, end = view.extent(at, end - at)
                if not self._is_elsewhere(view.text, end):
                    yield start, end, False  # another town may have such a street

    def _is_elsewhere(self, text: str, end: int) -> bool:
        place = _PLACE_AFTER.match(text, end)
        return bool(place and not place[1].islower() and self._rest.isdisjoint(spellings(place[1])))


def _word_end(pattern: re.Pattern[str], view: View, at: int) -> int | None:
    """Where a match ends with a word. In `St, Eastville`, the skeleton alone may suggest a longer spelling."""
    match = pattern.match(view.skeleton, at)
    while match and view.joined(match.end()):
        match = pattern.match(view.skeleton, at, match.end() - 1)
    return match.end() if match else None


def _pattern(word: str) -> str:
    """Over a skeleton."""
    if not spellings(word).isdisjoint(_UNITS):
        return f"{any_of(_UNITS)}?"
    return any_of(_options(word))


def _options(word: str) -> set[str]:
    """The skeletons of the word and of its abbreviations."""
    own = spellings(word)
    options = own.union(*(group for group in _GROUPS if not own.isdisjoint(group)))
    for spelling in own:
        for ending, short in _ENDINGS.items():
            if spelling.endswith(ending):
                options.add(spelling.removesuffix(ending) + short)
            elif spelling.endswith("str") and short == "str":
                options.add(spelling.removesuffix(short) + ending)
    return options
