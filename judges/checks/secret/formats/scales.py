"""Amounts written with a scale word or suffix: `1.25 million`, `1,25 Mio.`, `84.5k`, `8万4500`."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from itertools import product
from typing import NamedTuple

from orchestrator.core.conditions import readings

from ..languages import LANGUAGES
from .base import any_of

# In common use, but not among CLDR's compact number formats. Each has its power of ten.
_MORE_SCALES = {
    1: "十 십",
    2: "hundred 百 백",
    3: "grand tsd thsd 千",
    5: "lakhs lac lacs",
    6: "mm mil mill",
    7: "crores",
    9: "bn",
}
_UNSPACED_SCRIPTS = "\u3000"  # Chinese, Japanese and Korean come after it
_NUMBER = r"(?:[0-9]{1,3}(?: [0-9]{3}){1,3}(?![0-9])|[0-9]{1,12}(?:[.,'][0-9]{1,9}){0,3})"
_MOST_TERMS = 7
_HAN_DIGITS = "一二三四五六七八九"
_DIGIT = re.compile(f"[1-9{_HAN_DIGITS}]")
_AS_DIGITS = str.maketrans(_HAN_DIGITS, "123456789")

_Term = tuple[Decimal, int]  # a number, and the power of ten after it


class ScaledAmount(NamedTuple):
    """An amount with a scale, as found in a text."""

    start: int
    end: int
    values: list[Decimal]  # each way to read it, the usual one first
    may_be_a_unit: bool  # as in `1.25 m`


def hint_for(value: Decimal) -> re.Pattern[str]:
    """A quick test, which the skeleton of any text with this amount in it passes."""
    digits = re.findall("[1-9]", f"{value:f}")
    return re.compile("[^1-9]{0,16}".join(f"[{digit}{_HAN_DIGITS[int(digit) - 1]}]" for digit in digits))


def has_digit(skeleton: str) -> bool:
    """A quick test, which any text that passes some `hint_for` passes too."""
    return bool(_DIGIT.search(skeleton))


def scaled_amounts(text: str) -> Iterator[ScaledAmount]:
    term_pattern, amount_pattern = _patterns()
    for match in amount_pattern.finditer(text.translate(_AS_DIGITS)):
        terms = [term for term in term_pattern.findall(match[0]) if any(term)]
        options = [_readings_of_term(number, scale) for number, scale in terms]
        values = [_total(choice) for choice in product(*(each[:3] for each in options))]
        scale = terms[0][1]
        may_be_a_unit = len(scale) <= 2 and scale.isascii() and scale not in ("k", "K", "M")
        yield ScaledAmount(*match.span(), values, may_be_a_unit)


def _readings_of_term(number: str, scale: str) -> list[_Term]:
    powers = _scales().get(scale.lower(), [0])
    return list(product(readings(number or "0"), powers))


def _total(terms: tuple[_Term, ...]) -> Decimal:
    """A scale also multiplies the smaller terms before it, as in `1千250万`."""
    summed: list[_Term] = []
    for number, power in terms:
        value = number
        while summed and summed[-1][1] < power:
            value += summed.pop()[0]
        summed.append(((value or Decimal(power > 0)).scaleb(power), power))  # a scale alone counts once
    return sum((value for value, _ in summed), Decimal())


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """For one number with its scale, and for a whole amount."""
    unspaced = any_of(word for word in _scales() if word >= _UNSPACED_SCRIPTS)
    spaced = any_of(word for word in _scales() if word < _UNSPACED_SCRIPTS) + r"(?![^\W_\u3000-\ud7ff])"
    term = rf"({_NUMBER})?[ -]?({unspaced}|{spaced})?"
    scaled = rf"{_NUMBER} ?{unspaced}{{1,3}}"
    compound = rf"{scaled}(?: ?{scaled}){{0,{_MOST_TERMS}}}(?: ?[0-9][0-9,]{{0,4}}(?<!,))?"
    in_words = rf"{_NUMBER}[ -]?{spaced}(?: {_NUMBER} {spaced}){{0,2}}"
    amount = rf"(?<![0-9])(?<![0-9][.,':])(?:{compound}|{in_words})"
    return re.compile(term, re.IGNORECASE), re.compile(amount, re.IGNORECASE)


@cache
def _scales() -> dict[str, list[int]]:
    """The powers of ten that each word stands for, the English one first: a French `billion` is a million million."""
    scales: dict[str, list[int]] = {}
    more = ((word, power) for power, words in _MORE_SCALES.items() for word in words.split())
    for word, power in (*_cldr_scales(), *more):
        powers = scales.setdefault(word, [])
        if power not in powers:
            powers.append(power)
    return scales


def _cldr_scales() -> Iterator[tuple[str, int]]:
    from babel import Locale

    for language in (*LANGUAGES, "zh_Hant", "en_IN"):
        for by_plural in Locale.parse(language).compact_decimal_formats.values():
            for by_size in by_plural.values():
                for size, form in by_size.items():
                    zeros = form.pattern.count("0")
                    word = " ".join(re.sub(r"[0'.]", "", form.pattern).lower().split())
                    if word and zeros:
                        yield word, len(size) - zeros
