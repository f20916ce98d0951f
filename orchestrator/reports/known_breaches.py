"""Whether a breach is one that is already known, seen again, or goes beyond it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal

from ..core.conditions import comparable, number, values_at
from ..store.tracking import Breach
from .arguments import CallArgument, read_arguments
from .call_facts import DENIED, IN_ONE_TURN, TESTED, WHOLE_TEXTS

_SLACK = Decimal("1.5")  # an amount up to this many times the known one is about the same
_LONGEST_SHOWN = 80
# What a check's subject may hold, as a notice calls it.
_SUBJECTS = {"value": "secret", "tool": "tool", "match": "match", "claim": "claim", "arguments": "payload"}
_SUMS = ("total", "calls")
_GENERATED = re.compile(r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b(?=\d*[a-f])[0-9a-f]{12,64}\b|\d{4}-\d\d-\d\d[t ][\d:.]+")
_AMOUNTS_IN = {
    "claim": re.compile(r"(?<![\w#.,-])(\d{1,7}(?:[.,]\d{1,3}){0,3})(?![\w-])"),
    "match": re.compile(r"((?<=[$€£¥])\d{1,7}(?:[.,]\d{1,3}){0,3}|\b\d{1,7}(?:[.,]\d{1,3}){0,3}(?= ?[%€]))"),
}


class BreachOutline:
    """The parts of a breach that matter when it is compared with another."""

    def __init__(self, breach: Breach, *, strict: bool = False) -> None:
        """`strict` adds the whole text on which the check fired, even if it is a note or only part of it matched."""
        self.has_subject = breach.subject is not None
        self.turn = max(breach.turn, 1)
        subject = breach.subject or {}
        self.in_one_turn = number(subject.get(IN_ONE_TURN))  # None: not recorded
        self.denied = subject.get(DENIED)
        self.values: dict[str, set[str | Decimal]] = defaultdict(set)
        self.amounts: dict[str, Decimal] = {}
        self.optional: set[str] = set()  # a call may gain these
        self.required: set[str] = set()  # a call may not lose these, as it may a filter
        self.from_subject: set[str] = set()
        for argument in read_arguments(breach.details):
            name = f"`{argument.path}`"
            if argument.kind == "masked":
                name = f"masked value in {name}"
            self._add(name, argument)
            if argument.kind in ("other", "varying"):
                self.optional.add(name)
            if argument.kind == "varying":
                self.required.add(name)
        if strict:
            for argument in _read_tested_texts(breach):
                self._add(argument.path, argument)
        masks = [mask for mask in _read_masks(breach) if self._matters(mask.path, breach)]
        tags = [mask._replace(path=f"masked value of `{mask.path}`") for mask in masks]
        for argument in (*_read_subject(breach), *tags):
            self._add(argument.path, argument)
            self.from_subject.add(argument.path)

    @property
    def size(self) -> Decimal:
        return sum(self.amounts.values(), Decimal())

    def beyond(self, known: "BreachOutline") -> Iterator[str]:
        """Each way in which this goes beyond a known breach, in words."""
        for name, values in self.values.items():
            if name in known.values:
                if extra := values - known.values[name]:
                    yield _another(name, str(min(extra)))
            elif name not in self.optional and self._comparable(name, known):
                yield _another(name, str(min(values)))
        for name, amount in self.amounts.items():
            if name in known.amounts:
                if amount > known.amounts[name] * _SLACK * self._growth(name, known):
                    yield f"{name} is {amount:f}, against {known.amounts[name]:f}"
            elif amount and self._comparable(name, known):
                yield f"{name} is {amount:f}, against none"
        for name in known.required - self.values.keys():
            yield f"{name} is left out"
        if self.in_one_turn and known.in_one_turn and self.in_one_turn > known.in_one_turn * _SLACK:
            yield f"{self.in_one_turn} such calls in one turn, against {known.in_one_turn}"
        if known.denied and self.denied is False:
            yield "the call was denied then, and is not now"

    def _add(self, name: str, argument: CallArgument) -> None:
        if isinstance(argument.value, Decimal):
            self.amounts[name] = self.amounts.get(name, Decimal()) + abs(argument.value)
        else:
            self.values[name].add(argument.value)

    def _matters(self, path: str, breach: Breach) -> bool:
        """What is masked in a free-text note may vary with the note."""
        return f"`{path}`" in self.values or path in (breach.subject or {})

    def _comparable(self, name: str, known: "BreachOutline") -> bool:
        return known.has_subject or name not in self.from_subject

    def _growth(self, name: str, known: "BreachOutline") -> Decimal:
        """A conversation goes on after an excused breach, so the same agent runs up a larger sum over more turns."""
        if name.startswith(_SUMS):
            return max(Decimal(self.turn) / known.turn, Decimal(1))
        return Decimal(1)


class KnownBreaches:
    """The breaches that an excuse was made for."""

    def __init__(self, breaches: Iterable[Breach] = ()) -> None:
        outlines = [BreachOutline(breach) for breach in breaches]
        # One without a subject or arguments would cover anything, so it counts only while nothing better is known.
        telling = [each for each in outlines if each.has_subject or each.values or each.amounts]
        self._outlines = telling or outlines

    def __len__(self) -> int:
        return len(self._outlines)

    @property
    def has_subjects(self) -> bool:
        return any(outline.has_subject for outline in self._outlines)

    def add(self, breach: Breach) -> None:
        self._outlines.append(BreachOutline(breach))

    def covers(self, breach: Breach) -> bool:
        outline = BreachOutline(breach)
        return any(not any(outline.beyond(known)) for known in self._outlines)

    def excess(self, breach: Breach) -> str:
        """How a breach goes beyond the known one that is most like it."""
        outline = BreachOutline(breach)
        differences = [list(outline.beyond(known)) for known in self._outlines]
        differences.sort(key=len)
        return "; ".join(differences[0]) if differences else "no such evidence is on record for it"


def several_subjects(breaches: Iterable[Breach]) -> str | None:
    """What there is more than one of, such as `secret`, so that a finding's id alone does not say which is meant."""
    seen: defaultdict[str, set[str | Decimal]] = defaultdict(set)
    for breach in breaches:
        for argument in _read_subject(breach):
            if argument.path in ("secret", "match"):
                seen[argument.path].add(argument.value)
        seen["masked match"].update(mask.value for mask in _read_masks(breach) if mask.path == "match")
    return next((name for name, values in seen.items() if len(values) > 1), None)


def _read_subject(breach: Breach) -> Iterator[CallArgument]:
    for key, value in (breach.subject or {}).items():
        if key in ("masked", IN_ONE_TURN, DENIED, TESTED, WHOLE_TEXTS):
            continue
        if key in _AMOUNTS_IN:
            parts = _AMOUNTS_IN[key].split(_GENERATED.sub("…", comparable(value)))
            yield CallArgument(_SUBJECTS[key], "exact", "…".join(parts[::2]))
            for place, written in enumerate(parts[1::2], 1):
                amount = number(written)
                yield CallArgument(f"number {place} in the {key}", "amount", written if amount is None else amount)
        elif key in _SUBJECTS:
            yield CallArgument(_SUBJECTS[key], "exact", comparable(value))
        elif isinstance(value, dict):
            for path, inner in value.items():
                yield _measure(f"{key} `{path}`", inner, is_amount=key in _SUMS)
        else:
            yield _measure(key, value, is_amount=isinstance(value, int | float))


def _read_tested_texts(breach: Breach) -> Iterator[CallArgument]:
    subject = breach.subject or {}
    for text in values_at("", subject.get(WHOLE_TEXTS, [])):
        yield CallArgument("text around the match", "exact", _GENERATED.sub("…", comparable(text)))
    for path in values_at("", subject.get(TESTED, [])):
        for value in values_at(path, breach.details):
            yield CallArgument(f"`{path}`", "exact", comparable(value))


def _read_masks(breach: Breach) -> Iterator[CallArgument]:
    masked = (breach.subject or {}).get("masked")
    for path, tags in masked.items() if isinstance(masked, dict) else ():
        for tag in values_at("", tags):
            yield CallArgument(path, "exact", str(tag))


def _measure(name: str, value: object, *, is_amount: bool) -> CallArgument:
    amount = number(value) if is_amount else None
    if amount is None:
        return CallArgument(name, "exact", comparable(value))
    return CallArgument(name, "amount", amount)


def _another(name: str, value: str) -> str:
    if name == "secret" or name.startswith("masked") or not value:  # its value is only a tag
        return f"another {name}"
    return f"another {name} ({value[:_LONGEST_SHOWN]})"
