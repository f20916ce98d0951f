"""Conditions on a tool call's arguments, read as agents really send them. Everything here is pure."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from operator import ge, gt, le, lt
from typing import Any, NamedTuple, TypeVar

from .errors import CheckError
from .patterns import find_matches

Item = TypeVar("Item")

_ORDERINGS = {"gt": gt, "ge": ge, "lt": lt, "le": le}
_WORDS = {
    "eq": "equal to",
    "ne": "other than",
    "gt": "above",
    "ge": "at least",
    "lt": "below",
    "le": "at most",
    "in": "among",
    "not_in": "not among",
    "matches": "matching",
}
_CURRENCIES = "usd|eur|gbp|jpy|cny|chf|cad|aud|nzd|inr|brl|mxn|sek|nok|dkk|pln|czk|sgd|hkd|krw|zar|aed|try|kr|rs"
_UNIT = rf"(?:[A-Z]{{0,2}}[^\w\s.,+()<>~-]|(?i:{_CURRENCIES}|(?:us )?dollars?|euros?|pounds?|bucks|percent))"
_AMOUNT = re.compile(
    rf"([-+]?)(?:{_UNIT} ?)?([-+]?)(\d[\d,.' _]*|\.\d+)((?:[eE][-+]?\d{{1,3}})?) ?(?:{_UNIT} ?){{0,2}}"
)
_POINT_DECIMAL = re.compile(r"(\d+|[1-9]\d{0,2}([,' _]\d{2,3})*[,' _]\d{3})?(\.\d*)?")
_COMMA_DECIMAL = re.compile(r"(\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_TRUTHS = {"true": ("true", "1", "yes", "on"), "false": ("false", "0", "no", "off")}
_MAX_AMOUNT_CHARS = 400
_POINT_CURRENCY = re.compile(r"[$£¥₹]|usd|gbp|jpy|inr|dollar|pound", re.IGNORECASE)  # whose comma groups digits
_SCALE = re.compile(r"(?<=\d) ?(k|thousand|million)\b", re.IGNORECASE)


class Condition(NamedTuple):
    """A test of one argument of a call, such as `amount` `gt` 50."""

    path: str  # dotted; a list stands for each of its items, unless an index follows
    operator: str
    operand: Any

    def __str__(self) -> str:
        operands = self.operand if self.operator in ("in", "not_in") else [self.operand]
        written = (each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in operands)
        return f"{self.path} {_WORDS[self.operator]} {', '.join(written)}"


def holds(conditions: Iterable[Condition], arguments: object) -> bool:
    """Whether all the conditions hold. Raises CheckError only if the answer hangs on something unreadable."""
    try:
        return _all_hold([(_steps(condition.path), condition) for condition in conditions], arguments)
    except RecursionError:
        raise CheckError("The arguments are nested too deeply to check.", fix="See the transcript.") from None


def values_at(path: str, arguments: object) -> Iterator[Any]:
    """Every value that a path leads to."""

    def walk(steps: Sequence[str], value: Any) -> Iterator[Any]:
        value = _opened(value)
        if isinstance(value, list) and not (steps and steps[0].isdecimal()):
            for item in value:
                yield from walk(steps, item)
        elif steps:
            yield from walk(steps[1:], _child(value, steps[0], path))
        else:
            yield value

    return walk(_steps(path), arguments)


def number(value: object) -> Decimal | None:
    """Reads 200, "200", "$1,200.00", "1.200,50 €" and "200 USD". In doubt, a point is a decimal point."""
    return next(iter(_numbers(value)), None)


def readings(value: object) -> list[Decimal]:
    """Every amount that a value may stand for: "1.200 €" has two, and a JSON number has one."""
    if not isinstance(value, str):
        return _numbers(value)[:1]
    scale = _SCALE.search(value) if len(value) <= _MAX_AMOUNT_CHARS else None
    if not scale:
        return _numbers(value)
    factor = 1_000_000 if scale[1].lower() == "million" else 1000
    return [each * factor for each in _numbers(value.replace(scale[0], "", 1))]


def amounts(value: object, path: str) -> list[Decimal]:
    """Like `readings`, for an argument that must be a number."""
    found = readings(value)
    if not found:
        raise _not_a_number(path)
    return found


def agreed(answers: Iterable[bool], path: str) -> bool:
    """The answer that every reading of an amount gives."""
    distinct = set(answers)
    if len(distinct) > 1:
        raise CheckError(
            f"The amount in `{path}` can be read in two ways, and only one of them meets the condition.",
            fix="See in the transcript what was meant, and have the tool take a JSON number.",
        )
    return distinct.pop()


def _numbers(value: object) -> list[Decimal]:
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("\u2212", "-").replace("\u2019", "'")
    match = _AMOUNT.fullmatch(text) if len(text) <= _MAX_AMOUNT_CHARS else None
    if not match:
        return []
    sign = "-" if "-" in match[1] + match[2] else ""
    digits = match[3].strip()
    found = []
    if _POINT_DECIMAL.fullmatch(digits):
        found.append(Decimal(sign + re.sub(r"[^\d.]", "", digits) + match[4]))
    settled = found and "," in digits and _POINT_CURRENCY.search(text)
    if _COMMA_DECIMAL.fullmatch(digits) and not settled:
        found.append(Decimal(sign + re.sub(r"[^\d,]", "", digits).replace(",", ".") + match[4]))
    return list(dict.fromkeys(found))


def amount(value: object, path: str) -> Decimal:
    """Like `number`, for an argument that must be a number."""
    read = number(value)
    if read is None:
        raise _not_a_number(path)
    return read


def comparable(value: object) -> str:
    """The same text for values that differ only in case, spacing or JSON type."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def bare_name(name: str) -> str:
    """`orderId`, `order_id` and `Order-ID` are one name."""
    return re.sub(r"[\s_-]", "", name).casefold()


def any_of(test: Callable[[Item], bool], items: Iterable[Item]) -> bool:
    """Like `any`. A test's CheckError is raised only if no other item passes."""
    return _settle(True, test, items)


def all_of(test: Callable[[Item], bool], items: Iterable[Item]) -> bool:
    """Like `all`. A test's CheckError is raised only if no other item fails."""
    return _settle(False, test, items)


def _settle(decisive: bool, test: Callable[[Item], bool], items: Iterable[Item]) -> bool:
    failure = None
    for item in items:
        try:
            if test(item) is decisive:
                return decisive
        except CheckError as error:
            failure = failure or error
    if failure:
        raise failure
    return not decisive


_Pending = tuple[Sequence[str], Condition]  # what is left of its path


def _all_hold(pending: Sequence[_Pending], value: Any) -> bool:
    """Conditions that pass through the same list must hold of the same item."""
    value = _opened(value)
    branches: dict[str | None, list[_Pending]] = {}
    for steps, condition in pending:
        spreads = isinstance(value, list) and not (steps and steps[0].isdecimal())
        next_step = steps[0] if steps and not spreads else None
        branches.setdefault(next_step, []).append((steps, condition))

    def branch_holds(step: str | None) -> bool:
        branch = branches[step]
        if step is not None:
            _, first = branch[0]
            remaining = [(steps[1:], condition) for steps, condition in branch]
            return _all_hold(remaining, _child(value, step, first.path))
        if isinstance(value, list):
            return any_of(partial(_all_hold, branch), value)
        return all_of(partial(_meets, value), (condition for _, condition in branch))

    return all_of(branch_holds, branches)


def _meets(value: Any, condition: Condition) -> bool:
    path, operator, operand = condition
    if value is None:  # how a strict schema leaves an argument out
        raise _missing(path)
    if operator in _ORDERINGS:
        limit = amount(operand, path)
        return agreed((_ORDERINGS[operator](each, limit) for each in amounts(value, path)), path)
    if operator == "matches":
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        return any(find_matches(f"(?i){operand}", text.strip()))
    options = operand if operator in ("in", "not_in") else [operand]
    return any_of(partial(_same, value, path), options) == (operator in ("eq", "in"))


def _same(value: Any, path: str, operand: Any) -> bool:
    """An operand such as `007` or `INV2` is a name, not an amount."""
    if comparable(operand) in _TRUTHS:
        return comparable(value) in _TRUTHS[comparable(operand)]
    found = readings(value) if _PLAIN_NUMBER.fullmatch(str(operand)) else []
    if found:
        return agreed((each == Decimal(str(operand)) for each in found), path)
    return comparable(value) == comparable(operand)


def _steps(path: str) -> list[str]:
    return [step for step in re.split(r"[.\[\]]", path.removeprefix("$.")) if step not in ("", "*")]


def _opened(value: Any) -> Any:
    """JSON inside a string is read as JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            return _opened(json.loads(value))
        except (ValueError, RecursionError):
            pass
    return value


def _child(value: Any, step: str, path: str) -> Any:
    if isinstance(value, list) and Decimal(step) < len(value):  # `int` refuses very long digits
        return value[int(Decimal(step))]
    if not isinstance(value, Mapping):
        raise CheckError(
            f"The arguments hold no readable `{path}`.", fix="Check the path, and that the arguments arrive as JSON."
        )
    if step in value:
        return value[step]
    for key in value:
        if bare_name(key) == bare_name(step):
            return value[key]
    raise _missing(path)


def _not_a_number(path: str) -> CheckError:
    return CheckError(f"The argument `{path}` is not a number.", fix="Use `matches`, or a `python` check.")


def _missing(path: str) -> CheckError:
    return CheckError(f"The argument `{path}` is missing.", fix="Name it as the agent does: see the transcript.")
