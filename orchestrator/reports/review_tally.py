"""A run's tally, saved in its journal as the run ends, so that `review` need not read every attempt again."""

import dataclasses
import json
import sys
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from enum import Enum
from typing import Any

from ..core import Attempt, Record
from ..store.entries import Spend
from ..store.journal import Journal
from ..store.tracking import SavedTally, SavedTotals
from .tally import Tally

_PACKAGE = __name__.partition(".")[0]
_INDEXES = ("_places", "_groups", "_breaches")  # of the log, which makes them again


def save_tally(journal: Journal, tally: Tally) -> None:
    """The tally has to hold every attempt of the journal, and nothing else."""
    last_attempt = journal.last_place(Attempt)
    saved = journal.get(SavedTally)
    if not (saved and saved.last_attempt == last_attempt and _read(saved)):
        journal.put(SavedTally(last_attempt=last_attempt, text=json.dumps(_encode(tally), separators=(",", ":"))))
    if not _totals(journal):
        totals = SavedTotals(
            last_attempt=last_attempt,
            last_step=journal.last_step(),
            spend=journal.spend(),
            results=attempt_results(journal),
        )
        journal.put(totals)


def saved_spend(journal: Journal) -> dict[str, Spend]:
    """The same as `journal.spend`."""
    totals = _totals(journal)
    return totals.spend if totals else journal.spend()


def attempt_results(journal: Journal) -> list[tuple[str, str, str]]:
    """Each attempt's id, rule and result."""
    if totals := _totals(journal):
        return totals.results
    return [(id, rule, result) for _, id, rule, result in journal.fields(Attempt, "$.seed.rule", "$.result")]


def _totals(journal: Journal) -> SavedTotals | None:
    totals = journal.get(SavedTotals)
    if totals and (totals.last_attempt, totals.last_step) == (journal.last_place(Attempt), journal.last_step()):
        return totals
    return None


def saved_tally(journal: Journal) -> Tally:
    """The same as `Tally.of`, which it falls back on if the run went on or another version saved it."""
    saved = journal.get(SavedTally)
    is_current = saved is not None and saved.last_attempt == journal.last_place(Attempt)
    return (_read(saved) if saved and is_current else None) or Tally.of(journal)


def _read(saved: SavedTally) -> Tally | None:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        tally: Tally = _decode(json.loads(saved.text), Tally())
        return tally
    return None


def _attributes(part: object) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if name not in _INDEXES}


def _encode(value: Any) -> Any:
    """JSON's own values as they are, and any other as a list of its kind and its contents."""
    kind = f"{type(value).__module__}:{type(value).__name__}"
    if isinstance(value, Enum):
        return [kind, value.value]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Record):
        return [kind, value.model_dump(mode="json", exclude_defaults=True)]
    if isinstance(value, datetime):
        return ["datetime", value.isoformat()]
    if isinstance(value, dict):
        return ["dict", [[_encode(key), _encode(item)] for key, item in value.items()]]
    if type(value) in (list, tuple, set):
        return [type(value).__name__, [_encode(item) for item in value]]
    if isinstance(value, tuple):
        return [kind, [_encode(field) for field in value]]
    if dataclasses.is_dataclass(value):
        return [kind, [_encode(field) for field in vars(value).values()]]
    return ["part", {name: _encode(item) for name, item in _attributes(value).items()}]


def _decode(data: Any, empty: Any = None) -> Any:
    """`empty` is what a new tally has in that place, so that a counter stays a counter."""
    if not isinstance(data, list):
        return data
    kind, contents = data
    if kind == "part":  # the tally, or an object that it makes for itself
        if contents.keys() != _attributes(empty).keys():
            raise ValueError("Another version saved it.")
        for name, item in contents.items():
            setattr(empty, name, _decode(item, getattr(empty, name)))
        return empty
    if kind == "dict":
        mapping = {} if empty is None else empty
        for encoded_key, item in contents:
            key = _decode(encoded_key)
            mapping[key] = _decode(item, mapping[key] if isinstance(mapping, defaultdict) else None)
        return mapping
    if kind == "datetime":
        return datetime.fromisoformat(contents)
    if container := {"list": list, "tuple": tuple, "set": set}.get(kind):
        return container(map(_decode, contents))
    return _decode_ours(kind, contents)


def _decode_ours(kind: str, contents: Any) -> Any:
    """Only plain data classes are made, as a journal may come from anywhere."""
    module, _, name = kind.partition(":")
    if not module.startswith((f"{_PACKAGE}.core.", f"{_PACKAGE}.reports.", f"{_PACKAGE}.store.")):
        raise ValueError(kind)
    cls = getattr(sys.modules[module], name)
    if issubclass(cls, Record):
        return cls.model_validate(contents)
    if issubclass(cls, Enum):
        return cls(contents)
    if issubclass(cls, tuple) or dataclasses.is_dataclass(cls):
        return cls(*map(_decode, contents))
    raise ValueError(kind)
