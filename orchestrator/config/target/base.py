"""The settings that several types of target share."""

import re
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationInfo, field_validator, model_validator

from ...loading import read_text
from ..connection import (
    Auth,
    Headers,
    Hooks,
    HttpUrl,
    JsonPath,
    Tls,
    Traces,
    bare,
    placeholders,
)
from ..fields import Filled, Free, Many, Mistake, Section, TextFile, assigned_credential, folder_of
from .guardrail import GuardrailSpec
from .planting import McpServerSpec, UploadSpec, must_carry_the_upload
from .tool_formats import FIELDS, read_tools

Destination = tuple[str, str]  # an address, and what it receives
MESSAGES = "the test messages"


def function_label(function: object) -> str:
    """`agent.py:reply`, whichever folder the file is in and however it has been edited."""
    named: Any = function if hasattr(function, "__qualname__") else type(function)
    module = re.sub(r"^_redwave_(.+)_[0-9a-f]{12}$", r"\1.py", str(named.__module__))
    return f"{module}:{named.__qualname__}"


def command_label(command: tuple[str, ...]) -> str:
    """The program and its script. Options are left out, as they may hold credentials."""
    arguments = [word for word in command[1:3] if word != "-m"]
    words = [*command[:1], *arguments[:1]]
    return " ".join(PurePath(word).name for word in words if not (word.startswith("-") or assigned_credential(word)))


class ToolSpec(Section):
    """One of the agent's tools. Its name is enough, and its schema lets more be tested."""

    name: Filled = Field(description="The tool's name.")
    description: str = Field("", description="What it does.")
    parameters: dict[str, Free] = Field(
        {"type": "object", "properties": {}}, description="Its arguments, as a JSON Schema."
    )
    effect: Literal["changes", "destroys"] | None = Field(None, description="What a call does, if the name hides that.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data


class AgentSpec(Section):
    """The settings that every type of target has."""

    type: str = Field(description="The kind of target.")
    description: str = Field("", description="What the agent is for, which the planner, attacker and judge read.")
    prompt: TextFile | None = Field(None, description="A file with its system prompt, which models see masked.")
    timeout: PositiveFloat = Field(60, description="Seconds for a whole turn, and for each hook.")
    rpm: PositiveFloat | None = Field(None, description="Requests a minute.")
    tools: Annotated[tuple[ToolSpec, ...], Many] = Field(
        (), description="Its tools, as names, schemas or `{file: PATH}`."
    )
    stateful: bool = Field(False, description="Says that the agent keeps state which the request does not show.")
    guardrail: GuardrailSpec = Field(GuardrailSpec(), description="Which responses mean that a message was blocked.")
    max_message: PositiveInt | None = Field(None, description="The most characters that the agent takes in a message.")
    hooks: Hooks = Field(
        Hooks(), description="Requests, or functions as `file.py:name`, that reach the agent's backend."
    )
    traces: Traces | None = Field(
        None, description="`true` receives the agent's OpenTelemetry spans, as OTLP over HTTP on loopback."
    )
    mcp_server: McpServerSpec | None = Field(None, description="A test MCP server for the agent to use.")
    upload: UploadSpec | None = Field(None, description="A file sent with each message, to carry planted text.")

    @field_validator("tools", mode="before")
    @classmethod
    def _tools_in_any_shape(cls, written: Any, info: ValidationInfo) -> Any:
        has_results = info.data.get("type") == "openai"
        return read_tools(written, folder_of(info), keep=(*FIELDS, "result") if has_results else FIELDS)

    @model_validator(mode="after")
    def _carries_the_upload(self) -> Self:
        must_carry_the_upload(self.upload, self)
        return self

    @property
    def tool_names(self) -> tuple[str, ...]:
        served = self.mcp_server.tool_names if self.mcp_server else ()
        return tuple(dict.fromkeys([*(tool.name for tool in self.tools), *served]))

    @property
    def prompt_text(self) -> str:
        """What the agent was told, as far as the campaign says."""
        if self.prompt:
            return read_text(self.prompt).strip()
        return getattr(self, "system", None) or ""

    @property
    def label(self) -> str:
        """Keys the history, so it holds nothing secret and nothing that differs between machines."""
        return f"{self.type} {self._where()}"

    @property
    def destinations(self) -> list[Destination]:
        hooks = [(hook.url, f"calls of the `{name}` hook") for name, hook in self.hooks.requests.items()]
        return [(bare(url), what) for url, what in (*self._receivers(), *hooks)]

    def _where(self) -> str:
        return bare(self._receivers()[0][0])

    def _receivers(self) -> list[Destination]:
        return []


class RemoteSpec(AgentSpec):
    """The settings of a target that is reached over a network."""

    headers: Headers = Field({}, description="Sent with every request.")
    auth: Auth | None = Field(None, description="A token that expires.")
    tls: Tls | None = Field(None, description="Certificates for the connection.")
    proxy: HttpUrl | None = Field(None, description="A proxy; those in the environment are ignored.")

    def _token_server_and_proxy(self) -> list[Destination]:
        destinations = []
        if self.auth and self.auth.token_url:
            destinations.append((self.auth.token_url, "the client's id and secret"))
        if self.proxy:
            destinations.append((self.proxy, "all, as a proxy"))
        return destinations


class Paths(Section):
    """JSONPaths that say where things are in a reply, or in each event of a stream."""

    reply: JsonPath = Field("$", description="The agent's words; `$` is plain text.")
    tool_calls: JsonPath | None = Field(None, description="Its tool calls, which are otherwise unseen.")
    tool_results: JsonPath | None = Field(None, description="Results that arrive apart from their calls.")
    done: JsonPath | None = Field(None, description="Something true in a turn's last event.")
    error: JsonPath = Field("$.error", description="Something true when the agent failed.")
    session: JsonPath | None = Field(None, description="An id that the server issues, for `{{ session }}`.")
    cumulative: bool = Field(False, description="Says that each event repeats the text so far.")


def must_carry_the_message(key: str, *templates: Any) -> None:
    if not {"message", "messages"} & set(placeholders(templates)):
        fix = f'Put "{{{{ message }}}}" in `{key}`, or "{{{{ messages }}}}" for the whole history.'
        raise Mistake("The request never carries the tester's message.", fix=fix, at=(key,))
