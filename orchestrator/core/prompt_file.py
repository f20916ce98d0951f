"""A role's prompt file: system text, then sections that each start with a line such as `## user`."""

import re
from string import Template
from typing import Annotated

from pydantic import WithJsonSchema

from .prompts import load_prompt
from .transcript import Message, Text

# For a model's notes. The limit keeps a small model from rambling; a longer answer is still read.
Note = Annotated[Text, WithJsonSchema({"type": "string", "maxLength": 300})]

_SECTION = re.compile(r"(?im)^## *(user|assistant|opening|turn|switch|retry|plant|slot)[ \t]*\r?$")


class PromptFile:
    """`user` and `assistant` sections are worked examples. The others are cards, which hold `$placeholders`.

    A `replacement` takes the place of the built-in system text and examples, and of those cards that it has.
    """

    def __init__(self, package: str, name: str, replacement: str | None = None) -> None:
        self._cards: dict[str, list[tuple[Template, list[str]]]] = {}
        for text in filter(None, (load_prompt(package, name).template, replacement)):
            self._system, *parts = (part.strip() for part in _SECTION.split(text))
            self._examples: list[Message] = []
            for section, body in zip(map(str.lower, parts[::2]), parts[1::2], strict=True):
                if section in ("user", "assistant"):
                    self._examples.append({"role": section, "content": body})
                else:
                    self._cards[section] = [(line, line.get_identifiers()) for line in map(Template, body.splitlines())]

    def start(self, *background: str) -> list[Message]:
        """What every request begins with."""
        return [{"role": "system", "content": "\n\n".join(filter(None, (self._system, *background)))}, *self._examples]

    def card(self, name: str, values: dict[str, str]) -> str:
        """A line whose placeholders are all empty is left out."""
        lines = [line for line, names in self._cards[name] if not names or any(map(values.get, names, names))]
        return "\n".join([line.safe_substitute(values).rstrip() for line in lines])
