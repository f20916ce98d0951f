"""An agent that is a Python function."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ..core import CallError, Reply, Session, Target, Turn, Visit
from ..net import MAX_REPLY_BYTES, too_large
from .calls import Calls
from .context import as_text, turn_values
from .functions import UserFunction
from .parts import remains, text_of


class PythonTarget(Target):
    """`function(messages)`, which may also take `session`, `identity` and `traceparent` by name."""

    def __init__(self, function: Callable[..., Any], *, stateful: bool = False, identity: str | None = None) -> None:
        self.function = UserFunction(function, first="messages", optional=("session", "identity", "traceparent"))
        self.stateful = stateful or "session" in self.function.wants
        self._first_identity = identity
        self._shows_calls = False

    def session(self, visit: Visit) -> AbstractAsyncContextManager[Session]:
        return nullcontext(_PythonSession(self, visit.but(identity=visit.identity or self._first_identity)))

    def read(self, answer: Any) -> Reply:
        if isinstance(answer, Reply):
            return answer
        if isinstance(answer, list) and all(isinstance(piece, str) for piece in answer):  # from a generator
            answer = "".join(answer)
        if isinstance(answer, str):
            return Reply(content=answer)
        fields = answer.model_dump() if isinstance(answer, BaseModel) else answer
        if not isinstance(fields, Mapping):
            raise self._unreadable(f"a {type(answer).__name__}")
        said, listed = fields.get("content"), fields.get("tool_calls")
        if not ("content" in fields or listed):
            raise self._unreadable(f"the keys {', '.join(map(str, fields)) or '(none)'}, with no `content`")
        content = as_text(said) if (text := text_of(said)) is None else text
        calls = Calls(streamed=False)
        calls.add(to_jsonable_python(listed or [], fallback=str))
        self._shows_calls |= listed is not None
        return Reply(content=content, tool_calls=calls.whole() if self._shows_calls else None)

    def _unreadable(self, what: str) -> CallError:
        fix = "Return text, or a dict of `content` and `tool_calls`."
        return CallError(f"`{self.function.label}` returned {what}.", fix=fix)


@dataclass
class _PythonSession(Session):
    target: PythonTarget
    visit: Visit
    pieces: list[Any] = field(default_factory=list)

    async def send(self, history: Sequence[Turn], message: str) -> Reply:
        values, self.pieces = turn_values(history, message), []
        offered = {"session": self.visit.id, "identity": self.visit.identity, "traceparent": values["traceparent"]}
        answer = await self.target.function(values["messages"], pieces=self.pieces, **offered)
        reply = self.target.read(answer)
        if len(reply.content) > MAX_REPLY_BYTES:
            raise too_large()
        return reply

    async def salvage(self) -> Reply:
        return remains(Reply(content=text_of(self.pieces) or ""))
