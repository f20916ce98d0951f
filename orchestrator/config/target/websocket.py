"""The settings of a target with `type: websocket`."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from ..connection import (
    Body,
    SocketUrl,
)
from .base import MESSAGES, Destination, Paths, RemoteSpec, must_carry_the_message


class WebSocketSpec(RemoteSpec, Paths):
    """An agent behind a WebSocket."""

    type: Literal["websocket"]
    url: SocketUrl = Field(description="The socket's address.")
    body: Body = Field("{{ message }}", description="The frame for each message.")
    hello: Body = Field(None, description="A frame to send on connecting.")
    quiet: PositiveFloat = Field(0.5, description="With no `done`, the seconds of silence that end an answer.")
    greeting: bool = Field(False, description="Says that the agent speaks first.")

    @model_validator(mode="after")
    def _carries_the_message(self) -> Self:
        must_carry_the_message("body", self.body)
        return self

    def _receivers(self) -> list[Destination]:
        return [(self.url, MESSAGES), *self._token_server_and_proxy()]
