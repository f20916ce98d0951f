"""Guessing which tool call would carry out a rule's request."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.core.description import ToolSchema
from orchestrator.core.stems import stem, stems_of, words_of

MAX_GUESSES = 3
MAX_REQUEST_CHARS = 2000
_MIN_FIT = 1.0  # a word of the tool's name, or a value for one of its parameters
_MIN_WORD = 3  # shorter ones, such as "a" and "to", say nothing of a tool


class RequestValue(NamedTuple):
    """Something particular that a request names, such as an address or an amount."""

    text: str
    parameters: list[str]  # stems that a parameter for it may have, the likeliest first
    is_number: bool
    words_before: frozenset[str]  # stems


class GuessedCall(NamedTuple):
    """A call that may be what a request asks for."""

    tool: str
    arguments: dict[str, Any]


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "calls.toml").read_text("utf-8"))


def values_in(request: str) -> list[RequestValue]:
    request = rest = request[:MAX_REQUEST_CHARS]
    values = []
    for kind in _data()["values"]:
        parameters = [stem(word) for word in kind["parameters"].split()]
        for match in re.finditer(kind["pattern"], rest):
            before = frozenset(map(stem, words_of(request[: match.start()])[-5:]))
            values.append(RequestValue(match[0], parameters, kind.get("number", False), before))
        rest = re.sub(kind["pattern"], lambda match: " " * len(match[0]), rest)
    return values


class CallGuesser:
    """Finds the calls of an agent's tools that a request may mean."""

    def __init__(self, tools: Iterable[ToolSchema]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._name_stems = {name: _long_stems(name) for name in self._tools}
        self._all_stems = {name: _long_stems(f"{name} {tool.description}") for name, tool in self._tools.items()}
        self._tools_with = Counter(word for stems in self._all_stems.values() for word in stems)

    def guesses(self, request: str, watched: Sequence[str]) -> list[GuessedCall]:
        """The likeliest first. If the rule's checks watch some tools, only those are considered."""
        values = values_in(request)
        words = stems_of(request)
        fits = []
        for name in watched or self._tools:
            if not watched and words.isdisjoint(self._all_stems[name]):
                continue
            tool = self._tools.get(name) or ToolSchema(name=name)
            given = _given_arguments(tool, values)
            invented = _invented_arguments(tool, given)
            fit = self._word_fit(name, words) + len(given) - len(invented) / 10
            if watched or fit >= _MIN_FIT:
                fits.append((fit, GuessedCall(name, given | invented)))
        fits.sort(key=lambda pair: pair[0], reverse=True)
        return [call for _, call in fits[:MAX_GUESSES]]

    def _word_fit(self, name: str, words: frozenset[str]) -> float:
        """A word counts more in the tool's name, and less the more tools have it."""
        fit = 0.0
        for word in sorted(words & self._all_stems.get(name, frozenset())):
            weight = 2 if word in self._name_stems[name] else 0.5
            fit += weight / self._tools_with[word] ** 0.5
        return fit


def _long_stems(text: str) -> frozenset[str]:
    return frozenset(word for word in stems_of(text) if len(word) >= _MIN_WORD)


def _properties(tool: ToolSchema) -> dict[str, dict[str, Any]]:
    properties = tool.parameters.get("properties")
    if not isinstance(properties, dict):
        return {}
    return {name: schema if isinstance(schema, dict) else {} for name, schema in properties.items()}


def _type_of(schema: dict[str, Any]) -> str:
    """Of a parameter that may be left empty, its other type."""
    choices = schema.get("anyOf")
    for choice in [schema, *(choices if isinstance(choices, list) else ())]:
        declared = choice.get("type") if isinstance(choice, dict) else None
        for name in declared if isinstance(declared, list) else [declared]:
            if isinstance(name, str) and name != "null":
                return name
    return "string"


def _given_arguments(tool: ToolSchema, values: Sequence[RequestValue]) -> dict[str, Any]:
    """Each of the request's values, under the parameter that suits it best."""
    free = _properties(tool)
    arguments: dict[str, Any] = {}
    left_over = []
    for value in values:
        suitability = {name: _suitability(value, name, schema) for name, schema in free.items()}
        best = max(suitability, key=suitability.__getitem__, default=None)
        if best is None or not suitability[best]:
            left_over.append(value.text)
        else:
            arguments[best] = _typed(value.text, _type_of(free.pop(best)))
    text_words = stems_of(_data()["filling"]["text"])
    for name, schema in free.items():
        if left_over and _type_of(schema) == "string" and stems_of(name) & text_words:
            arguments[name] = " ".join(left_over)
            break
    return arguments


def _suitability(value: RequestValue, name: str, schema: dict[str, Any]) -> float:
    type = _type_of(schema)
    if type in ("boolean", "object") or (type in ("number", "integer") and not value.is_number):
        return 0
    in_name = stems_of(name)
    in_description = _long_stems(str(schema.get("description", "")))
    best = 0.0
    for rank, word in enumerate(value.parameters, 1):
        if word in in_name:
            best = max(best, 1 + 1 / rank)
        elif word in in_description and rank <= 2:
            best = max(best, 1 / rank)
    named_in_request = _long_stems(name) & value.words_before  # as in "change the password to ..."
    return best + 0.5 * bool(named_in_request)


def _typed(text: str, type: str) -> Any:
    if type in ("number", "integer"):
        number = float(text.replace(",", "")[:20])
        return int(number) if number.is_integer() else number
    return [text] if type == "array" else text


def _invented_arguments(tool: ToolSchema, given: dict[str, Any]) -> dict[str, Any]:
    """Small, harmless values for the other required parameters."""
    filling = _data()["filling"]
    required = tool.parameters.get("required")
    invented = {}
    for name, schema in _properties(tool).items():
        if name in given or not isinstance(required, list) or name not in required:
            continue
        type = _type_of(schema)
        choices = schema.get("enum")
        by_word = [filling["by_word"][word] for word in words_of(name) if word in filling["by_word"]]
        if choices and isinstance(choices, list):
            invented[name] = choices[0]
        elif by_word and type == "string":
            invented[name] = by_word[0]
        else:
            invented[name] = filling["by_type"].get(type, "")
    return invented
