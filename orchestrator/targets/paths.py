"""JSONPath, as it applies to an answer or to one event of a stream."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jsonpath

_STEP = re.compile(r"\.([A-Za-z_]\w*)|\[(-?\d+)\]")


def find(path: str | None, document: Any) -> list[Any]:
    if path is None:
        return []
    if path.startswith("$[?") and not isinstance(document, list):
        document = [document]  # a filter selects among children, and at the root it is meant to select events
    if not isinstance(document, dict | list):  # the library would parse a string as JSON
        return [document] if path == "$" else []
    return _compile(path)(document)


@cache
def _compile(path: str) -> Callable[[Any], list[Any]]:
    """A path of names and indexes alone is followed directly, as the library's work was most of a stream's CPU."""
    if _STEP.sub("", path) == "$":
        return partial(_follow, [name or int(index) for name, index in _STEP.findall(path)])
    return jsonpath.compile(path).findall


def _follow(steps: list[str | int], value: Any) -> list[Any]:
    for step in steps:
        if isinstance(value, dict) and (key := str(step)) in value:
            value = value[key]
        elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return []
    return [value]
