"""A phone number, in national or international form."""

import re
from collections.abc import Iterator
from typing import Self

from orchestrator.core.cues import Cue

from ..decodings import skeletons
from ..views import View
from .base import Sighting, ValueFormat, plain

_PHONE = re.compile(r"\(?\+?\d[\d ()./-]{6,24}\d")
_HOST = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_GAP = r"[ ()./-]{0,3}"
_COUNTRY = rf"\(?(?:\+|00|011 ) ?(?P<country>[1-9]\d{{0,2}}?){_GAP}"
_TELLING_DIGITS = 8


class Phone(ValueFormat):
    """A phone number: `+44 20 7946 0958` is also `020 7946 0958`, and `555-010-4417` is also `+15550104417`."""

    def __init__(self, national: str, country: str, prefixes: set[str]) -> None:
        self._national = national
        self._country = country  # empty if the secret names none
        prefix = "|".join(sorted(prefixes, key=len, reverse=True))
        self._pattern = re.compile(
            rf"(?=[\d(+])(?<![0-9A-Za-z+])(?<!\d[.-])(?:{_COUNTRY})?(?:\(?(?:{prefix}){_GAP})?\(?"
            rf"{_GAP.join(national)}(?!\d|[.-]\d)"
        )

    @classmethod
    def read(cls, secret: str) -> Self | None:
        secret = plain(secret)
        digits = re.sub(r"\D", "", secret)
        if not _PHONE.fullmatch(secret) or _HOST.fullmatch(secret) or not 8 <= len(digits) <= 15:
            return None
        if "+" in secret or digits.startswith("00"):
            return cls._international(digits.lstrip("0"))
        if len(digits) == 11 and digits.startswith("1") and not secret.isdigit():
            return cls._international(digits)
        if len(digits) < 9 or len(digits) > 12:
            return None
        return cls(digits.removeprefix("0"), "", {"0", "1"})

    @classmethod
    def _international(cls, digits: str) -> Self | None:
        import phonenumbers

        try:
            number = phonenumbers.parse(f"+{digits}")
        except phonenumbers.NumberParseException:
            return None
        country = number.country_code or 0
        trunk = phonenumbers.ndd_prefix_for_region(phonenumbers.region_code_for_country_code(country), True)
        return cls(str(number.national_number), str(country), {trunk or "0", str(country)})

    def cues(self) -> Iterator[Cue]:
        yield Cue(skeletons, [self._national])

    def find(self, view: View) -> Iterator[Sighting]:
        if self._national not in view.skeleton:
            return
        for match in self._pattern.finditer(plain(view.text)):
            if self._country and match["country"] and match["country"] != self._country:
                continue
            start = match.start() + (match[0].startswith("(") and ")" not in match[0])
            yield start, match.end(), len(self._national) >= _TELLING_DIGITS
