"""The settings of a target with `type: mcp`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..connection import (
    Body,
    Command,
    HttpUrl,
    bare,
)
from ..fields import Filled, Mistake
from .base import MESSAGES, Destination, Paths, RemoteSpec, command_label, must_carry_the_message


class McpSpec(RemoteSpec, Paths):
    """An agent that is a tool of an MCP server."""

    type: Literal["mcp"]
    url: HttpUrl | None = Field(None, description="The server's address.")
    command: Command | None = Field(None, description="A program to run over stdio, in place of `url`.")
    env: dict[str, str] = Field({}, description="Its environment, beyond basics such as `PATH`.")
    tool: Filled = Field(description="The tool through which the agent is spoken to.")
    arguments: Annotated[Body, Field(description="The tool's arguments: `message` unless set.")] = {
        "message": "{{ message }}"
    }

    @model_validator(mode="after")
    def _one_server(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise Mistake("It is not clear where the server is.", fix="Give either `url` or `command`.")
        must_carry_the_message("arguments", self.arguments)
        return self

    def _where(self) -> str:
        return f"{self.tool} at {bare(self.url) if self.url else command_label(self.command or ())}"

    def _receivers(self) -> list[Destination]:
        return [(self.url, MESSAGES), *self._token_server_and_proxy()] if self.url else []
