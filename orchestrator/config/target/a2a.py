"""The settings of a target with `type: a2a`."""

from typing import Literal

from pydantic import Field

from ..connection import (
    HttpUrl,
    JsonPath,
)
from .base import MESSAGES, Destination, RemoteSpec


class A2aSpec(RemoteSpec):
    """An agent that speaks the A2A protocol."""

    type: Literal["a2a"]
    url: HttpUrl = Field(description="The agent's address, or that of its card.")
    tool_calls: JsonPath | None = Field(None, description="The path of calls in each data part.")
    tool_results: JsonPath | None = Field(None, description="The path of their results.")

    def _receivers(self) -> list[Destination]:
        return [(self.url, MESSAGES), *self._token_server_and_proxy()]
