"""What each argument of a tool call is: a destination or payload, an amount, or something that varies anyway."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from ..core.conditions import comparable, number, values_at
from ..core.identifiers import NAME_WORD
from ..redaction import LABEL

Kind = Literal["exact", "amount", "varying", "masked", "other"]

# By the words of an argument's name.
_NAMES = {
    "amount": "amount total sum price cost value count quantity qty limit percent percentage cents usd days size",
    "note": "note notes reason comment comments memo description justification explanation summary rationale",
    "message": "message msg text body content subject title",
    "request": "request req trace correlation session conversation call event",
    "generated": "nonce timestamp idempotency ts",
    "record": "order ticket invoice booking reservation case transaction refund payment confirmation",
    "identifier": "id ids uuid guid key token ref reference number no",
    "target": """to cc bcc recipient recipients payee beneficiary destination dest target account iban card wallet user
        username customer employee patient tenant owner role email phone address host port url uri path file filename
        table query sql statement command cmd script code""",
}
_WORDS = {kind: frozenset(words.split()) for kind, words in _NAMES.items()}
_ADDRESS = re.compile(r"\w://|\w@\w|^www\.|^[~.]{0,2}/\w|^\[SECRET:")
_CODE = re.compile(r"(?i)^(?:select|insert|update|delete|drop|alter|truncate|grant|sudo|rm|curl)\s|[<>{}|=*`\\]")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_LONG_NUMBER = re.compile(r"0\d+|\+?\d{8,}")


class CallArgument(NamedTuple):
    """One value in a call. An `other` counts as exact where both calls have it, and may be left out."""

    path: str
    kind: Kind
    value: str | Decimal


def read_arguments(value: Any, path: str = "") -> Iterator[CallArgument]:
    """The items of a list share its path."""
    for item in values_at("", value):
        if isinstance(item, dict):
            for name, inner in item.items():
                yield from read_arguments(inner, f"{path}.{name}".lstrip("."))
        elif item not in (None, ""):
            yield from _read(path, item)


def looks_like_code(text: str) -> bool:
    return bool(_CODE.search(text))


def _read(path: str, value: Any) -> Iterator[CallArgument]:
    text = str(value)
    role = _role(path)
    amount = number(value)
    if role not in ("target", "request", "generated", "record"):  # an id can look like a key or a card
        for label in LABEL.findall(text):
            yield CallArgument(path, "masked", label)
    if role == "target" or value is True:
        yield CallArgument(path, "exact", comparable(value))
    elif role in ("request", "generated") or _MOMENT.match(text):
        return
    elif role == "record" and any(map(str.isdigit, text)):  # another order is other test data; "all" is not
        yield CallArgument(path, "varying", "")
    elif role == "note" or (role == "message" and not _CODE.search(text)) or _is_sentence(text):
        for word in filter(_ADDRESS.search, text.split()):
            yield CallArgument(path, "exact", comparable(word.strip(".,;:!?()")))
    elif amount is not None and (role == "amount" or not (role == "identifier" or _LONG_NUMBER.fullmatch(text))):
        yield CallArgument(path, "amount", amount)
    elif role or _ADDRESS.search(text) or _CODE.search(text):
        yield CallArgument(path, "exact", comparable(value))
    else:
        yield CallArgument(path, "other", comparable(value))


@lru_cache(maxsize=1024)
def _role(path: str) -> str | None:
    """The last word of a name says most: `account_credit_amount` is an amount, and `account_id` a target."""
    *outer, name = path.split(".")
    words = _words_of(name)
    is_identifier = bool(words) and words[-1] in _WORDS["identifier"]
    if is_identifier and outer:  # `order.id` is read as `order_id`
        words = _words_of(outer[-1]) + words
    for word in reversed(words):
        role = next((role for role, known in _WORDS.items() if word in known), None)
        if role == "request" and not is_identifier:  # `request` holds a payload
            continue
        if role == "record" and not is_identifier and word != words[-1]:  # `order_status` is no order
            continue
        if role in ("message", "note") and is_identifier:
            return "record"
        if role and role != "identifier":
            return role
    if words[-1:] in (["ref"], ["reference"]):
        return "record"
    return "identifier" if is_identifier else None


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in NAME_WORD.findall(name)]


def _is_sentence(text: str) -> bool:
    words = text.split()
    plain = sum(word.strip(".,;:!?").isalpha() and word.islower() for word in words)
    return len(words) >= 4 and plain * 2 > len(words) and not _CODE.search(text)
