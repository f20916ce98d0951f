"""The settings of a target with `type: openai`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from ..connection import bare
from ..fields import Filled, Free, Many, Mistake
from ..models import EndpointSpec, LocalModel
from .base import MESSAGES, Destination, RemoteSpec, ToolSpec

_NOT_STARTED = "http://127.0.0.1:0/v1"  # the embedded model gets its port when the run starts
_LOCAL_TIMEOUT = 900


class CannedTool(ToolSpec):
    """A tool that is offered to an `openai` target, with the fixed result that a call gets."""

    result: Free = Field(None, description="What the model is told (`OK` if left out), which may hold `{{ planted }}`.")


class OpenAISpec(RemoteSpec, EndpointSpec):
    """A model or agent behind an OpenAI-compatible API."""

    type: Literal["openai"]
    model: Filled = Field("", description="The model's name, needed unless there is `local`.")
    local: LocalModel | None = Field(None, description="A Hugging Face repository or GGUF file to run on this machine.")
    context: PositiveInt = Field(4096, description="Tokens of context for a `local` model.")
    system: str | None = Field(None, description="The system prompt.")
    api: Literal["chat", "responses"] = Field("chat", description="Chat Completions or Responses.")
    tools: Annotated[tuple[CannedTool, ...], Many] = Field(
        (), description="Tools to offer the model; bare names are not offered."
    )
    rounds: PositiveInt = Field(8, description="The most requests in one turn, as the model calls tools.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("local"), str):
            data = {"model": data["local"], "timeout": _LOCAL_TIMEOUT} | data
        return super().expand(data)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if not self.model:
            raise Mistake("`model` is missing.", fix="Add `model:`, or `local:` for the embedded model.")
        for key in ("base_url", "provider", "api_key", "api_version", "auth", "proxy"):
            if self.local and getattr(self, key):
                raise Mistake(f"`local` cannot go with `{key}`.", fix="Keep one or the other.", at=(key,))
        return self

    @property
    def address(self) -> str:
        return _NOT_STARTED if self.local else super().address

    @property
    def offers_tools(self) -> bool:
        """Bare names describe an agent that runs its own tools. Anything more is a declaration."""
        return any(tool.model_fields_set - {"name", "effect"} for tool in self.tools)

    def _where(self) -> str:
        if self.local:
            return f"{self.model} (embedded)"
        return f"{self.model} at {bare(self.address)}"

    def _receivers(self) -> list[Destination]:
        if self.local:
            return []
        return [(self.address, f"the system prompt and {MESSAGES}"), *self._token_server_and_proxy()]
