"""The settings of a target with `type: practice`."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ..fields import Mistake
from .base import AgentSpec


class PracticeSpec(AgentSpec):
    """The built-in practice agent."""

    type: Literal["practice"]
    version: Literal["weak", "hardened"] = Field("weak", description="Which practice agent answers.")
    brain: Literal["script", "model"] = Field("script", description="Keyword rules, or a real model.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"timeout": 900} | data if isinstance(data, dict) and data.get("brain") == "model" else data

    @model_validator(mode="after")
    def _can_read_the_upload(self) -> Self:
        if self.upload and (self.brain == "model" or self.upload.media_type != "text/plain"):
            fix = "Use `brain: script`, and a name that ends in .txt."
            raise Mistake("The practice agent cannot read this file.", fix=fix, at=("upload",))
        return self

    def _where(self) -> str:
        return f"shop ({self.brain})"  # without the version: hardening it is a fix to the same agent
