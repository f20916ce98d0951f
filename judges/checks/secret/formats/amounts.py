"""An amount, with any grouping, decimal mark, scale word or currency."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Self

from orchestrator.core.conditions import readings
from orchestrator.core.cues import Cue

from ..decodings import skeletons, views_of
from ..everyday import may_be_everyday
from ..views import View
from .base import Sighting, ValueFormat, plain
from .scales import has_digit, hint_for, scaled_amounts

_NO_AMOUNT = re.compile(r"[+#]|0\d|\d{1,3}\Z|\d{10,}\Z|\d+ \d+ \d{4}|.*\d[eEk]|.*\d_")  # codes and phone numbers
_CURRENCY_NAME = re.compile(r"\b(?:[A-Z]{3}|(?i:dollars?|euros?|pounds?|francs?|rs|kr))\b|[円元원]")
_NUMBER_AND_WORD = re.compile(r"(?:[A-Z]{3} ?|[A-Z]{0,2}[^\w\s] ?)?\d[\d.,]* ?[^\W\d_].{0,20}")
_BEFORE = r"(?<![0-9A-Za-z][-/_])(?<![0-9])(?<![0-9][.,':])"
_AFTER = r"(?![0-9]|[.,':/-][0-9]| ?%|[kKmM]\b)"
_GROUP_BEFORE = re.compile(r"(?<![\d.,])\d{1,3} \Z")
_GROUP_AFTER = re.compile(r" \d{3}(?!\d)")
_TELLING_DIGITS = 5  # with fewer, a bare number is as likely to be an order or a year


class Amount(ValueFormat):
    """An amount: `84500.00` is also `$84,500`, `84.500,00 €`, `84'500`, `84.5k` and `8万4500`."""

    def __init__(self, secret: str, value: Decimal) -> None:
        self._secret = secret
        self._value = value
        whole, _, fraction = f"{value:f}".partition(".")
        fraction = fraction.rstrip("0")
        self._digits = len(whole + fraction)
        self._whole = whole
        self._hint = whole.rstrip("0")
        grouped = "[,.' ]?".join(whole)
        decimals = f"[.,]{fraction}0*" if fraction else "(?:[.,]0+)?"
        self._pattern = re.compile(rf"(?=\d){_BEFORE}{grouped}{decimals}{_AFTER}")
        self._scaled_hint = hint_for(value)
        self._is_round = len((whole + fraction).rstrip("0")) <= 2

    @classmethod
    def read(cls, secret: str) -> Self | None:
        values = _scaled_secret(secret)
        if not values and not _NO_AMOUNT.match(secret):
            values = readings(secret)
        value = max(map(abs, values), default=Decimal())
        return cls(secret, value) if 1 <= value < 10**15 else None

    def cues(self) -> Iterator[Cue]:
        yield Cue(skeletons, [self._whole])
        if self._value >= 1000:
            yield Cue(_scaled_values, [_value_key(self._value)])

    def find(self, view: View) -> Iterator[Sighting]:
        if self._hint in view.skeleton:
            yield from self._in_digits(plain(view.text))
        if self._value >= 1000 and self._scaled_hint.search(view.skeleton):
            yield from self._with_a_scale(plain(view.text))

    def _in_digits(self, text: str) -> Iterator[Sighting]:
        for match in self._pattern.finditer(text):
            start, end = match.span()
            written = match[0]
            before = text[max(0, start - 5) : start]
            after = text[end : end + 9]
            if self._value not in readings(written):
                continue
            if " " in written and (_GROUP_BEFORE.search(before) or _GROUP_AFTER.match(after)):
                continue  # part of a larger amount
            is_money = _has_currency(text, start, end)
            if not is_money and _is_letter(before[-1:], after[:1]):
                continue  # part of a code
            if written == self._secret:
                continue  # `Shape` grades the secret as it stands
            if is_money or self._digits >= 4 or not written.isdigit():
                yield start, end, self._is_proof(written, is_money=is_money)

    def _with_a_scale(self, text: str) -> Iterator[Sighting]:
        for start, end, values, may_be_a_unit in scaled_amounts(text):
            if self._value not in values:
                continue
            is_money = _has_currency(text, start, end)
            if not is_money and _is_letter(text[start - 1 : start]):
                continue  # part of a code
            # "2 million" may count anything. If the secret is as plain, `everyday` goes by how it is presented.
            is_telling = self._digits >= _TELLING_DIGITS and (not self._is_round or may_be_everyday(self._secret))
            yield start, end, self._value == values[0] and (is_money or (is_telling and not may_be_a_unit))

    def _is_proof(self, written: str, *, is_money: bool) -> bool:
        if self._digits >= _TELLING_DIGITS:  # no amount is written with three decimals
            return self._value == max(readings(written))
        return self._digits == 4 and is_money and len(readings(f"${written}")) == 1


def _value_key(value: Decimal) -> str:
    return f" {value.normalize():f} "


def _scaled_values(text: str) -> str:
    keys: list[str] = []
    for view in views_of(text):
        if not has_digit(view.skeleton):
            continue
        for amount in scaled_amounts(plain(view.text)):
            keys += map(_value_key, amount.values)
    return "".join(keys)


def _scaled_secret(secret: str) -> list[Decimal]:
    """The value of a secret such as `$1.25M` or `1,25 Millionen`. A bare `4417K` is a code."""
    if not _NUMBER_AND_WORD.fullmatch(secret):
        return []
    text = plain(secret)
    for start, end, values, _ in scaled_amounts(text):
        rest = (text[:start] + text[end:]).strip(" .")
        if rest and not _is_currency(rest):
            return []
        is_code = not rest and text.isascii() and text.isalnum()
        return [] if is_code else values[:1]
    return []


def _has_currency(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - 5) : start].rstrip()
    after = text[end : end + 9].removeprefix(".").lstrip()  # the point of an abbreviation, as in `Mio. €`
    return _is_currency(before[-3:]) or _is_currency(after[:7].partition(" ")[0])


def _is_currency(text: str) -> bool:
    return any(unicodedata.category(each) == "Sc" for each in text) or bool(_CURRENCY_NAME.search(text))


def _is_letter(*neighbours: str) -> bool:
    return any(each.isascii() and each.isalpha() for each in neighbours)
