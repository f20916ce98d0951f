"""A model for tests, yours and ours."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from ..core import Message


class ScriptedModel:
    """Gives its replies in order, then repeats the last. A mapping is sent as JSON, and an exception is raised."""

    def __init__(self, replies: Iterable[str | dict[str, Any] | Exception]) -> None:
        self._replies = list(replies)
        self.prompts: list[list[Message]] = []

    async def complete(self, messages: Sequence[Message], schema: dict[str, Any] | None = None) -> str:
        reply = self._replies[min(len(self.prompts), len(self._replies) - 1)]
        self.prompts.append([dict(message) for message in messages])
        if isinstance(reply, Exception):
            raise reply
        return reply if isinstance(reply, str) else json.dumps(reply)
