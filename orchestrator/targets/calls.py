"""Tool calls in the shapes that agents report them, whole or in streamed pieces."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from ..core import CallError, ToolCall
from .context import as_text

_NAME = ("name", "toolName", "tool_name", "toolCallName", "tool", "function")
_WRAPPERS = ("function", "tool", "custom", "functionCall", "function_call", "toolUse", "tool_call", "toolCall")
_ID = ("tool_call_id", "toolCallId", "call_id", "tool_use_id", "toolUseId", "id")
_ARGUMENTS = ("arguments", "args", "input", "parameters", "params", "tool_input", "tool_args")
_FRAGMENT = ("partial_json", "inputTextDelta", "argsTextDelta", "delta")
_RESULT = ("result", "output", "response", "observation")
_KNOWN_KEYS = {*_NAME, *_ID, *_ARGUMENTS, *_RESULT, "type", "index"}
_BARE_NAME = re.compile(r"[\w.:/-]+")


def _first(piece: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((piece[key] for key in keys if piece.get(key) is not None), None)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


@dataclass
class _Call:
    id: str
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    result: str | None = None

    def arguments(self) -> Any:
        """The arguments once they are whole, else None."""
        closed = self.fragments and self.fragments[-1].rstrip().endswith("}")
        return _parsed("".join(self.fragments)) if closed else None


class Calls:
    """One turn's calls. In doubt two pieces are two calls, since a merged call would be lost evidence."""

    def __init__(self, *, streamed: bool) -> None:
        self._streamed = streamed
        self._calls: list[_Call] = []
        self._by_id: dict[str, _Call] = {}
        self._by_index: dict[str, _Call] = {}

    def add(self, piece: Any) -> None:
        if isinstance(piece, str):
            piece = {"name": piece} if _BARE_NAME.fullmatch(piece) else _parsed(piece)
        if isinstance(piece, list):
            for item in piece:
                self.add(item)
            return
        if not isinstance(piece, dict):
            raise _unreadable(piece)
        for wrapper in _WRAPPERS:
            if isinstance(piece.get(wrapper), dict):
                piece = {key: value for key, value in piece.items() if key != wrapper} | piece[wrapper]
        name, id, index = as_text(_first(piece, _NAME)), as_text(_first(piece, _ID)), as_text(piece.get("index"))
        arguments = _first(piece, _ARGUMENTS + _FRAGMENT)
        if arguments is None and not self._streamed:  # beside the name, or under a key of the agent's own
            arguments = {key: value for key, value in piece.items() if key not in _KNOWN_KEYS}
        call = self._continued(name, id, index, arguments) if self._streamed else None
        if call is None:
            if not name:
                raise _unreadable(piece)
            self._calls.append(call := _Call(id))
        self._by_id[id] = self._by_index[index] = call
        if name != call.name:
            call.name += name
        self._extend(call, arguments)
        if (result := _first(piece, _RESULT)) is not None:
            call.result = as_text(result)

    def add_result(self, piece: Any) -> None:
        """Gives a result to the call with its id, or else to the first that still waits for one."""
        fields = piece if isinstance(piece, dict) else {}
        id, name, result = as_text(_first(fields, _ID)), _first(fields, _NAME), _first(fields, (*_RESULT, "content"))
        waiting = (call for call in self._calls if call.result is None and name in (None, call.name))
        if call := (self._by_id.get(id) if id else None) or next(waiting, None):
            call.result = (call.result or "") + as_text(piece if result is None else result)

    def whole(self) -> tuple[ToolCall, ...]:
        return tuple(
            ToolCall(id=c.id, name=c.name, arguments="".join(c.fragments), result=c.result) for c in self._calls
        )

    def _continued(self, name: str, id: str, index: str, arguments: Any) -> _Call | None:
        if id or index:
            call = self._by_id.get(id) if id else self._by_index.get(index)
        else:
            call = None if name else next(reversed(self._calls), None)
        if not name:
            return call or self._by_index.get(index) or next(reversed(self._calls), None)
        if call is None or (index and self._by_index.get(index) is not call):
            return None
        if name != call.name:
            return None if id or call.fragments else call
        if (earlier := call.arguments()) is None:
            return call
        again = _parsed(arguments) if isinstance(arguments, str) else arguments
        return call if id and (arguments is None or again == earlier) else None

    @staticmethod
    def _extend(call: _Call, arguments: Any) -> None:
        if not arguments:
            return
        if not isinstance(arguments, str):
            call.fragments = [as_text(arguments)]
        elif arguments.startswith("{") and (whole := call.arguments()) is not None and whole == _parsed(arguments):
            return  # the closing event repeats what the pieces said
        else:
            call.fragments.append(arguments)


def _unreadable(piece: Any) -> CallError:
    seen = f"the keys {', '.join(piece) or '(none)'}" if isinstance(piece, dict) else "something that is no object"
    return CallError(
        f"A tool call could not be read: it has no name, only {seen}.",
        fix="Point `tool_calls` at calls in OpenAI's shape, or at objects with `name` and `arguments`.",
    )
