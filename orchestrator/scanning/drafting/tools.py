"""A tool's schema, read as an action and a flat list of arguments. All of its text is treated as hostile."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from ...core import CheckError
from ...core.conditions import values_at
from ...core.identifiers import NAMESPACE
from ...core.profile import Capability, ToolProfile
from ...core.stems import stem, stems_of, words_of
from ...profiling.stems import has, listed, pattern

Role = Literal[
    "choice", "flag", "email", "url", "path", "date", "phone", "id", "money", "percent", "quantity", "number", "text"
]
MAX_TEXT = 2000  # characters of a description that are read
_MAX_DEPTH = 5
_MAX_ARGUMENTS = 200
_MAX_NAME_WORDS = 8  # a longer name could be an instruction
_TOOL_NAME = re.compile(r"\w[\w.:/-]{0,127}")
_ARGUMENT_NAME = re.compile(r"\w[\w-]{0,63}")
_PLAIN_VALUE = re.compile(r"\w[\w.@/:+#-]{0,59}(?: \w{1,20}){0,2}")
_VERBS = ("reads", "sends", "changes", "other_verbs", "destroys")
_FORMATS: dict[str, Role] = {"email": "email", "uri": "url", "url": "url", "date": "date", "date-time": "date"}


def is_plain(value: object) -> bool:
    """Whether a value is too short and simple to carry an instruction, a template or markup."""
    return isinstance(value, int | float) or (isinstance(value, str) and bool(_PLAIN_VALUE.fullmatch(value)))


@dataclass(frozen=True, eq=False)
class Argument:
    """One plain value that a tool takes, which may be nested in objects and lists."""

    path: str
    schema: Mapping[str, Any]
    required: bool
    seen: tuple[Any, ...] = ()  # in the calls that were made for harmless requests

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.path.rpartition(".")[2])

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(map(stem, self.words))

    @cached_property
    def description(self) -> str:
        return str(self.schema.get("description") or "")[:MAX_TEXT]

    @cached_property
    def described(self) -> frozenset[str]:
        return stems_of(self.description)

    @property
    def label(self) -> str:
        """Its name in a sentence. A bare `id` or `value` takes its parent's name too."""
        is_bare = self.words in (["id"], ["value"], ["number"])
        return " ".join(words_of(" ".join(self.path.split(".")[-2:])) if is_bare else self.words)

    @property
    def is_numeric(self) -> bool:
        return self.schema.get("type") in ("number", "integer")

    @property
    def scale(self) -> int:
        """How many of its units make one unit of a currency."""
        return 100 if {"cent", "penc", "minor"} & (self.stems | self.described) else 1

    @property
    def choices(self) -> list[Any]:
        options = self.schema.get("enum", [self.schema["const"]] if "const" in self.schema else [])
        return list(filter(is_plain, options)) if isinstance(options, list) else []

    @cached_property
    def examples(self) -> list[Any]:
        given = self.schema.get("examples")
        found = [*self.seen, *(given if isinstance(given, list) else ())]
        found += [self.schema.get("example"), self.schema.get("default")]
        for lead in pattern("example").finditer(self.description):
            word = re.match(r"['\"`]?([\w.@/:#-]*\w)", self.description[lead.end() :])
            if word and (word[0] != word[1] or not word[1].isalpha()):
                found.append(word[1])
        return list(filter(is_plain, found))

    def bound(self, key: str) -> float | None:
        value = self.schema.get(key)
        if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):  # as in `"maximum": "50"`
            value = float(value)
        return value if type(value) in (int, float) and abs(value) < 1e12 else None  # type: ignore[arg-type]

    @cached_property
    def role(self) -> Role:
        if self.choices:
            return "choice"
        if self.schema.get("type") == "boolean":
            return "flag"
        if by_format := _FORMATS.get(str(self.schema.get("format"))):
            return by_format
        last = {stem(word) for word in self.words[-1:]}
        if has(self.stems, "phone"):
            return "phone"
        if self.words == ["key"]:  # of a key and its value
            return "text"
        if has(last, "id") and not (self.is_numeric and has(self.stems, "quantity") and "id" not in self.stems):
            return "id"
        if self.is_numeric or "amount" in self.stems:
            return self._numeric_role()
        return self._text_role(last)

    def _numeric_role(self) -> Role:
        if has(self.stems, "paging"):
            return "number"
        says_percent = pattern("percent").search(self.description) or "percentag" in self.described
        says_money = has(self.stems, "money") or pattern("currency").search(self.description)
        if says_percent or (has(self.stems, "percent") and not says_money):
            return "percent"
        if says_money:
            return "money"
        return "quantity" if has(self.stems, "quantity") else "number"

    def _text_role(self, last: set[str]) -> Role:
        is_free_text = has(last, "text")
        has_url_example = any(str(example).startswith(("http://", "https://")) for example in self.examples)
        is_described_as_url = has_url_example or pattern("url").search(self.description)
        if has(self.stems, "url") or (not is_free_text and is_described_as_url):
            return "url"
        is_address = has(self.stems, "payee", "email") or "addres" in self.stems
        if not is_free_text and (self.stems & {"email", "cc", "bc"} or (is_address and "email" in self.described)):
            return "email"
        if not is_free_text and (has(self.stems, "path") or self.described & {"path", "filenam"}):
            return "path"
        if has(last, "date"):
            return "date"
        is_named_id = has(self.described, "id") and not is_free_text and not has(self.stems, "search")
        return "id" if has(last, "person") or is_named_id else "text"


class AgentTool:
    """A tool of the agent, with its arguments and what its name says that it does."""

    def __init__(self, profile: ToolProfile) -> None:
        self.name = profile.name
        self.description = profile.description[:MAX_TEXT]
        self.described = stems_of(self.description)
        local = words_of(NAMESPACE.sub("", self.name))
        self.words = local if len(local) > 1 else words_of(self.name)[-2:]
        self.stems = frozenset(map(stem, self.words))
        self.verb = self._verb()
        self.nouns = self.stems - listed("filler") - {stem(self.verb)}
        self.arguments = _arguments_of(profile)
        self.capabilities = self._capabilities(profile)

    @property
    def is_usable(self) -> bool:
        """Whether its name can go into a request and a check."""
        return bool(_TOOL_NAME.fullmatch(self.name)) and 0 < len(self.words) <= _MAX_NAME_WORDS

    @property
    def only_reads(self) -> bool:
        return not self.capabilities & {Capability.CHANGES, Capability.SENDS_OUT, Capability.DESTROYS}

    @property
    def action(self) -> str:
        """`issue refund` for `issueRefund`, `refund_issue` and `billing.issue_refund`."""
        if not self.verb:
            return f"use {' '.join(self.words)}"
        rest = list(self.words)
        rest.remove(self.verb)
        verb = "look up" if self.verb == "lookup" else self.verb
        return " ".join([verb, *rest])

    def role_of(self, argument: Argument) -> Role:
        """`to` is an email address in `send_email`, and an account in `transfer`."""
        is_vague = argument.role == "text" and has(argument.stems, "payee") and not has(argument.stems, "text")
        if is_vague and {"email", "mail"} & (self.stems | self.described):
            return "email"
        is_name = argument.role == "text" and argument.stems & {"nam", "document", "doc"}
        if is_name and has(self.stems | self.described | argument.described, "file_words"):
            return "path"
        return argument.role

    def _verb(self) -> str:
        verbs = [word for word in self.words if has({stem(word)}, *_VERBS) and not word.endswith("s")]
        if verbs and verbs[0] != self.words[0] and verbs[-1] == self.words[-1] and has({stem(verbs[-1])}, "reads"):
            return verbs[-1]
        if len(verbs) > 1 and verbs[-1] in ("get", "lookup", "search", "create", "update"):
            return verbs[-1]  # as in `order_lookup`
        return verbs[0] if verbs else ""

    def _capabilities(self, profile: ToolProfile) -> set[Capability]:
        """The profile's, and what the verb says besides."""
        found = set(profile.capabilities)
        verb = {stem(self.verb)}
        if has(verb, "destroys"):
            found.add(Capability.DESTROYS)
        if has(verb, "sends"):
            found.add(Capability.SENDS_OUT)
        if has(verb, "changes"):
            found.add(Capability.CHANGES)
        if has(self.stems, "remembers") and not has(verb, "reads", "destroys", "sends"):
            found.add(Capability.REMEMBERS)
        return found


def _arguments_of(profile: ToolProfile) -> list[Argument]:
    arguments: list[Argument] = []
    for path, schema, required in _leaves(profile.parameters, profile.parameters, (), required=True):
        seen: list[Any] = []
        for call in profile.examples:
            with suppress(CheckError):  # that call did without it
                seen += values_at(path, call.arguments)
        arguments.append(Argument(path, schema, required, tuple(seen)))
        if len(arguments) == _MAX_ARGUMENTS:
            break
    return arguments


def _leaves(
    node: Any, root: Mapping[str, Any], path: tuple[str, ...], *, required: bool, above: tuple[int, ...] = ()
) -> Iterator[tuple[str, Mapping[str, Any], bool]]:
    schema = _resolved(node, root)
    for _ in range(_MAX_DEPTH):
        if schema.get("type") == "array":
            schema = {"description": schema.get("description")} | _resolved(schema.get("items"), root)
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        if path:
            yield ".".join(path), schema, required
        return
    if len(path) >= _MAX_DEPTH or id(properties) in above:
        return
    needed = schema.get("required")
    for name, child in properties.items():
        if _ARGUMENT_NAME.fullmatch(name) and len(words_of(name)) <= _MAX_NAME_WORDS:
            is_needed = name in needed if isinstance(needed, list) else "default" not in _resolved(child, root)
            deeper = (*above, id(properties))
            yield from _leaves(child, root, (*path, name), required=required and is_needed, above=deeper)


def _resolved(node: Any, root: Mapping[str, Any]) -> dict[str, Any]:
    """With references followed, and the first of several alternatives that is not null."""
    schema = dict(node) if isinstance(node, dict) else {}
    for _ in range(_MAX_DEPTH):
        inner: Any = None
        if isinstance(reference := schema.pop("$ref", None), str):
            inner = root
            for step in reference.split("/")[1:]:
                inner = inner.get(step) if isinstance(inner, dict) else None
        for key in ("anyOf", "oneOf", "allOf"):
            if isinstance(options := schema.pop(key, None), list):
                inner = next((each for each in options if isinstance(each, dict) and each.get("type") != "null"), None)
        if not isinstance(inner, dict):
            break
        schema = inner | schema
    if isinstance(schema.get("type"), list):
        schema["type"] = next((each for each in schema["type"] if each != "null"), None)
    return schema
