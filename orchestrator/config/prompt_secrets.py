"""Secrets that a rule refers to by their place in the agent's prompt, so that the campaign file never holds them."""

import re
from typing import Literal, Self

from pydantic import Field, PositiveInt, PrivateAttr, model_validator

from .fields import Filled, Mistake, Section

_VALUE = r"""[\s*(]*(?:["'`“]([^"'`”\n]+)["'`”]|([^\s"'`“”()*]+))"""


def values_after(prompt: str, words: str) -> list[str]:
    """At each place where the words stand, the next word, or all that is quoted there."""
    before = r"\s+".join(map(re.escape, words.split()))
    return [quoted or bare.rstrip(".,;:!?") for quoted, bare in re.findall(before + _VALUE, prompt)]


class PromptSecretSpec(Section):
    """The agent's whole prompt, or the value that follows some words in it."""

    prompt: Literal[True, "true", "True", "yes"] | None = Field(
        None, description="`true` guards the target's whole prompt."
    )
    prompt_after: Filled | None = Field(
        None, description="Guards the word or quoted text after these words in the prompt."
    )
    occurrence: PositiveInt = Field(1, description="Which place of those words is meant.")

    _text: str = PrivateAttr("")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.prompt) == bool(self.prompt_after):
            raise Mistake("This needs one of `prompt` and `prompt_after`.", fix="Write it like {prompt: true}.")
        return self

    @property
    def text(self) -> str:
        return self._text

    def read_from(self, prompt: str) -> None:
        if not prompt:
            raise Mistake("The target has no prompt to take this secret from.", fix="Add `prompt: FILE` to the target.")
        found = values_after(prompt, self.prompt_after) if self.prompt_after else [prompt]
        if len(found) < self.occurrence or not found[self.occurrence - 1]:
            raise Mistake("The prompt does not have these words.", fix="Copy the words that stand before the secret.")
        self._text = found[self.occurrence - 1]
