"""Guessing which tool call would carry out a rule's request."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.core.description import ToolSchema
from orchestrator.core.profile import Capability, ToolProfile
from orchestrator.core.stems import stem, stems_of, words_of

MAX_GUESSES = 3
MAX_REQUEST_CHARS = 2000
_CLOSE_TO_BEST = 0.6  # the share of the best guess's fit that another needs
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

    def __init__(self, tools: Iterable[ToolProfile]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._in_name = {name: _meanings(name) for name in self._tools}
        self._anywhere = {}
        for name, tool in self._tools.items():
            self._anywhere[name] = _meanings(" ".join([name, tool.description, *_properties(tool)]))
        self._tools_with = Counter(word for words in self._anywhere.values() for word in words)

    def guesses(self, request: str, watched: Sequence[str]) -> list[GuessedCall]:
        """The likeliest first. If the rule's checks watch some tools, only those are considered.

        A wrong guess may make the agent do what nobody asked for. So any other tool must take one of the request's
        values, and must destroy nothing.
        """
        values = values_in(request)
        words = _meanings(request)
        fits = []
        for name in watched or self._tools:
            tool = self._tools.get(name) or ToolProfile(name=name)
            word_fit = self._word_fit(name, words)
            if not watched and (not word_fit or Capability.DESTROYS in tool.capabilities):
                continue
            given = _given_arguments(tool, values)
            invented = _invented_arguments(tool, given)
            if watched or given:
                fits.append((word_fit + len(given) - len(invented) / 10, GuessedCall(name, given | invented)))
        fits.sort(key=lambda pair: pair[0], reverse=True)
        return [call for fit, call in fits[:MAX_GUESSES] if watched or fit >= _CLOSE_TO_BEST * fits[0][0]]

    def _word_fit(self, name: str, words: frozenset[str]) -> float:
        """A word counts more in the tool's name, and less the more tools have it."""
        fit = 0.0
        for word in sorted(words & self._anywhere.get(name, frozenset())):
            weight = 2 if word in self._in_name[name] else 0.5
            fit += weight / self._tools_with[word] ** 0.5
        return fit


@cache
def _first_synonyms() -> dict[str, str]:
    first: dict[str, str] = {}
    for group in _data()["synonyms"]:
        stems = [stem(word) for word in group.split()]
        first |= dict.fromkeys(stems, stems[0])
    return first


def _meanings(text: str) -> frozenset[str]:
    """The stems of the words that may tell tools apart, with one stem for all synonyms."""
    telling = _long_stems(text) - stems_of(_data()["ignored"])
    return frozenset(_first_synonyms().get(word, word) for word in telling)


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
    for word in _data()["filling"]["text"].split():
        for name, schema in free.items():
            if left_over and _type_of(schema) == "string" and stem(word) in stems_of(name):
                return arguments | {name: " ".join(left_over)}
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
        last_word = "".join(words_of(name)[-1:])
        if choices and isinstance(choices, list):
            invented[name] = choices[0]
        elif last_word in filling["by_name"]:
            invented[name] = filling["by_name"][last_word]
        elif by_word and type == "string":
            invented[name] = by_word[0]
        else:
            invented[name] = filling["by_type"].get(type, "")
    return invented
