"""Names and sentences as word stems, so that `sendEmails` and "send an email" can be compared."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[^\W_][^\W_A-Z]*(?:'t)?")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ments?|als?|ings?|ies|ied|ed|es|(?<!s)s|e|y)$")
_DOUBLED = re.compile(r"(\w)\1$")


def words_of(text: str) -> list[str]:
    """`orderId`, `order_id` and `Order ID` are the same two words."""
    return [word.casefold() for word in _WORD.findall(text.replace("\u2019", "'"))]


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """The same for `transfer`, `transfers` and `transferred`. `note` stays apart from `not`."""
    if word in ("note", "notes"):
        return "note"
    return _DOUBLED.sub(r"\1", _ENDING.sub("", word))


def stems_of(text: str) -> frozenset[str]:
    return frozenset(map(stem, words_of(text)))
