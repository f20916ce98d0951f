"""The settings of a target with `type: command`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..connection import (
    Body,
    Command,
    JsonPath,
)
from .base import AgentSpec, Paths, command_label, must_carry_the_message


class CommandSpec(AgentSpec, Paths):
    """An agent that is a local program, spoken to through its standard input and output."""

    type: Literal["command"]
    command: Command = Field(description="The program and its arguments, run without a shell.")
    env: dict[str, str] = Field({}, description="Further environment variables.")
    body: Annotated[Body, Field(description="Each JSON line: `session`, `message` and `messages` unless set.")] = {
        "session": "{{ session }}",
        "message": "{{ message }}",
        "messages": "{{ messages }}",
    }
    reply: JsonPath = Field("$.content", description="The agent's words.")
    tool_calls: JsonPath | None = Field("$.tool_calls", description="Its tool calls.")

    @model_validator(mode="after")
    def _carries_the_message(self) -> Self:
        must_carry_the_message("body", self.body)
        return self

    def _where(self) -> str:
        return command_label(self.command)
