"""A role's prompt file: system text, then sections that each start with a line such as `## user`."""

import re
from string import Template
from typing import Annotated

from pydantic import WithJsonSchema

from .model_size import is_small
from .prompts import load_prompt
from .protocols import Model
from .transcript import Message, Text

# For a model's notes. The limit keeps a small model from rambling; a longer answer is still read.
Note = Annotated[Text, WithJsonSchema({"type": "string", "maxLength": 300})]

# A user's file may have a `switch` section. Nothing sends it, but it must not be read as part of the one before.
_SECTION = re.compile(r"(?im)^## *(user|assistant|opening|turn|switch|retry|plant|slot)[ \t]*\r?$")
_BUILT_IN_SECTION = re.compile(r"(?m)^## ([a-z_]+)\r?$")


class PromptFile:
    """A role's prompt: system text, worked examples, and named sections that hold `$placeholders`.

    A `replacement` takes the place of the built-in system text and examples, and of those sections that it has.
    """

    def __init__(self, package: str, name: str, replacement: str | None = None) -> None:
        self._system = ""
        self._examples: list[Message] = []
        self._sections: dict[str, list[tuple[Template, list[str]]]] = {}  # each line, with its placeholders
        self._read(load_prompt(package, name).template, _BUILT_IN_SECTION)
        if replacement:
            self._read(replacement, _SECTION)

    def start(self, *background: str) -> list[Message]:
        """What every request begins with."""
        system = "\n\n".join(filter(None, (self._system, *background)))
        return [{"role": "system", "content": system}, *self._examples]

    def fill(self, section: str, values: dict[str, str]) -> str:
        """A section with the values put in. A line whose placeholders are all empty is left out."""
        lines = []
        for line, names in self._sections[section]:
            if not names or any(values.get(name) != "" for name in names):
                lines.append(line.safe_substitute(values).rstrip())
        return "\n".join(lines)

    def _read(self, text: str, headings: re.Pattern[str]) -> None:
        system, *parts = headings.split(text)
        self._system = system.strip()
        self._examples = []
        for heading, body in zip(parts[::2], parts[1::2], strict=True):
            section = heading.lower()
            if section in ("user", "assistant"):
                self._examples.append({"role": section, "content": body.strip()})
            else:
                lines = map(Template, body.strip().splitlines())
                self._sections[section] = [(line, line.get_identifiers()) for line in lines]


class SizedPrompts:
    """A role's two prompt files: `NAME.md` for a capable model, and `NAME-small.md` for a small one.

    A user's `replacement` applies to both.
    """

    def __init__(self, package: str, name: str, replacement: str | None = None) -> None:
        self.large = PromptFile(package, name, replacement)
        self.small = PromptFile(package, f"{name}-small", replacement)

    def suited_to(self, model: Model) -> PromptFile:
        return self.small if is_small(model) else self.large
