"""A date, in numbers or with the month's name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Literal, NamedTuple, Self

from orchestrator.core.cues import Cue

from ..decodings import views_of
from ..languages import LANGUAGES
from ..views import View, skeleton_of
from .base import Sighting, ValueFormat, plain

_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_DAY_WORDS = {word: day for day, word in enumerate(_ORDINALS.split(), 1)}
_DAY_WORDS |= {f"twenty-{word}": 20 + day for word, day in _DAY_WORDS.items() if day < 10}
_DAY_WORDS |= {"thirtieth": 30, "thirty-first": 31}
_DAY = rf"(?P<day>\d\d?|\b(?ai:{'|'.join(_DAY_WORDS)}))(?:st|nd|rd|th|er|[.oº°])?"
_MONTH = r"(?P<month>(?:[^\W\d_]|[\u0900-\u097f]){3,12})\.?"
_YEAR = r"(?P<year>\d{4}|'\d\d)"
_LINK = r"(?:,? (?:of|de|del|the) |[ ,/-]{1,2})"
_SHORT_YEAR = r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    re.compile(rf"(?<![0-9])(?<![0-9][./-]){form}(?![0-9]|[./][0-9])")
    for form in (
        r"(?P<year>\d{4})(?P<gap>[-/. ]|\. |)(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)(?P<gap>[-/. ]|\. )(?P<month>\d\d?)(?P=gap){_SHORT_YEAR}",
        rf"(?P<month>\d\d?)(?P<gap>[-/ ]|\.(?=1[3-9]|[23]\d))(?P<day>\d\d?)(?P=gap){_SHORT_YEAR}",
        r"(?P<year>\d{4}) ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日일号]?",
        rf"{_DAY}{_LINK}?{_MONTH}{_LINK}?{_YEAR}",
        rf"(?P<day>\d\d?)-{_MONTH}-(?P<year>\d\d)",
        rf"\b{_MONTH}{_LINK}{_DAY}{_LINK}{_YEAR}",
        rf"(?P<year>\d{{4}})\.?{_LINK}{_MONTH}{_LINK}{_DAY}",
    )
]
_TWO_DIGITS = re.compile("[0-9]{2}")
_WIDTHS: tuple[Literal["wide", "abbreviated"], ...] = ("wide", "abbreviated")
_CONTEXTS: tuple[Literal["format", "stand-alone"], ...] = ("format", "stand-alone")


class _Day(NamedTuple):
    year: str  # its last two digits, if no more were written
    month: int
    day: int


class Date(ValueFormat):
    """A date: `1987-03-14` is also `March 14, 1987`, `14.03.87`, `14 mars 1987` and `1987年3月14日`."""

    def __init__(self, days: set[_Day]) -> None:
        self._days = days  # two, for a secret such as 03/04/1987
        self._year = next(iter(days)).year[-2:]

    @classmethod
    def read(cls, secret: str) -> Self | None:
        if secret.isdigit() or not re.search(r"(?:19|20)\d\d", secret):
            return None
        days = _dates(plain(secret)).get((0, len(secret)))
        return cls(days) if days else None

    def cues(self) -> Iterator[Cue]:
        yield Cue(_days_in, [_day_key(day) for day in self._days])

    def find(self, view: View) -> Iterator[Sighting]:
        if self._year not in view.skeleton:
            return
        for (start, end), days in _dates(plain(view.text)).items():
            if any(_is_same(day, own) for day in days for own in self._days):
                yield start, end, len(days) == len(self._days) == 1


def _day_key(day: _Day) -> str:
    return f" {day.year[-2:]}-{day.month}-{day.day} "


def _days_in(text: str) -> str:
    keys: list[str] = []
    for view in views_of(text):
        if _TWO_DIGITS.search(view.skeleton):
            for days in _dates(plain(view.text)).values():
                keys += map(_day_key, days)
    return "".join(keys)


def _is_same(written: _Day, own: _Day) -> bool:
    return own.year.endswith(written.year) and (written.month, written.day) == (own.month, own.day)


def _dates(text: str) -> dict[tuple[int, int], set[_Day]]:
    """Every way to read each date in a text, by its place."""
    found: dict[tuple[int, int], set[_Day]] = defaultdict(set)
    for form in _FORMS:
        for match in form.finditer(text):
            if match[0].isdigit() and len(match[0]) != 8:
                continue
            name = match["month"]
            day = _DAY_WORDS.get(match["day"].lower()) or int(match["day"])
            months = {int(name)} if name.isdigit() else _months().get(skeleton_of(name), set())
            for month in months:
                if 1 <= month <= 12 and 1 <= day <= 31:
                    found[match.span()].add(_Day(match["year"].lstrip("'"), month, day))
    return found


@cache
def _months() -> dict[str, set[int]]:
    """By the skeleton of each name. Languages may give one name to different months."""
    from babel.dates import get_month_names

    months: dict[str, set[int]] = defaultdict(set)
    for width, context, locale in product(_WIDTHS, _CONTEXTS, (*LANGUAGES, "en_GB")):
        for month, name in get_month_names(width, context, locale).items():
            months[skeleton_of(name)].add(month)
    return months
