"""Tool calls in the shapes that agents report them, whole or in streamed pieces."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import product
from typing import Any

from ...core import CallError, ToolCall
from ..context import as_text
from . import shapes
from .shapes import first

# Stands for a result whose call was in an earlier reply. It has a name of its own, so that the call counts once.
LATE_RESULT = "earlier_result"

_FRAGMENT = ("partial_json", "inputTextDelta", "argsTextDelta", "delta")
_RESULT = (*shapes.RESULT, "outputs", "results")
_KNOWN_KEYS = {*shapes.NAME, *shapes.ID, *shapes.ARGUMENTS, *_RESULT, "type", "index"}
_BARE_NAME = re.compile(r"[\w.:/-]+")


def signature(piece: Any) -> str:
    """The same for one call in any of its shapes: its name and arguments."""
    if not isinstance(piece, dict):
        return as_text(piece)
    fields = shapes.flattened(piece)
    arguments = first(fields, shapes.ARGUMENTS)
    if isinstance(arguments, str):
        arguments = json_or_none(arguments) or arguments.strip("{} ")
    return f"{as_text(first(fields, shapes.NAME))}({as_text(arguments or {})})"


def result_text(result: Any) -> str:
    """Without the parts in which a protocol wraps it."""
    if isinstance(result, dict) and result.keys() == {"type", "value"}:
        return as_text(result["value"])
    if isinstance(result, list) and result and all(map(_is_wrapped, result)):
        return "".join(as_text(first(part, ("text", "json"))) for part in result)
    return as_text(result)


def _is_wrapped(part: Any) -> bool:
    return isinstance(part, dict) and part.keys() - {"type"} in ({"text"}, {"json"})


def json_or_none(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


@dataclass
class _Call:
    place: int  # among the turn's calls
    id: str
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    result: str | None = None

    def arguments(self) -> Any:
        """The arguments once they are whole, else None."""
        closed = self.fragments and self.fragments[-1].rstrip().endswith("}")
        return json_or_none("".join(self.fragments)) if closed else None


class Calls:
    """A builder of one turn's tool calls, from whole calls or from streamed pieces.

    In doubt two pieces are two calls, since a merged call would be lost evidence.
    """

    def __init__(self, *, streamed: bool, complete: bool = False) -> None:
        """`complete` if no call is ever reported apart from its result, so that a result alone shows a call."""
        self._complete = complete
        self._streamed = streamed
        self._calls: list[_Call] = []
        self._by_id: dict[str, _Call] = {}
        self._by_index: dict[str, _Call] = {}
        # Heaps of the places of calls that may still wait for a result, by name and id. None stands for any.
        self._unanswered: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)

    def add(self, piece: Any) -> None:
        if isinstance(piece, str):
            piece = {"name": piece} if _BARE_NAME.fullmatch(piece) else json_or_none(piece)
        if isinstance(piece, list):
            for item in piece:
                self.add(item)
            return
        if not isinstance(piece, dict):
            raise _unreadable(piece)
        if shapes.is_result(piece):
            self.add_result(piece)
            return
        piece = shapes.flattened(piece)
        name = as_text(first(piece, shapes.NAME))
        id = as_text(first(piece, shapes.ID))
        index = as_text(piece.get("index"))
        arguments = first(piece, shapes.ARGUMENTS + _FRAGMENT)
        if arguments is None and not self._streamed:  # beside the name, or under a key of the agent's own
            arguments = {key: value for key, value in piece.items() if key not in _KNOWN_KEYS}
        call = self._continued(name, id, index, arguments) if self._streamed else None
        if call is None:
            if not name:
                raise _unreadable(piece)
            call = _Call(len(self), id)
            self._calls.append(call)
        self._by_id[id] = call
        self._by_index[index] = call
        if name and name != call.name:
            call.name += name
            for key in product((None, call.name), (None, call.id)):
                heappush(self._unanswered[key], call.place)
        self._extend(call, arguments)
        if (result := first(piece, _RESULT)) is not None:
            call.result = result_text(result)

    def add_result(self, piece: Any) -> None:
        """Gives a result to the call with its id, or else to the first that still waits for one."""
        fields = shapes.flattened(piece) if isinstance(piece, dict) else {}
        id = as_text(first(fields, shapes.ID))
        name = first(fields, shapes.NAME)
        result = first(fields, (*_RESULT, "content", "error"))
        text = result_text(piece if result is None else result)
        call = self._by_id.get(id) if id else None
        if call is None or call.result is not None:
            names_its_call = call is not None or id != as_text(fields.get("id"))
            call = self._waiting(name, id, names_its_call=names_its_call) or call
        if call is None:
            call = self._call_for(fields, id)
        if call.result != text:
            call.result = (call.result or "") + text

    def _waiting(self, name: Any, id: str, *, names_its_call: bool) -> _Call | None:
        wanted_name = None if name is None else as_text(name)
        wanted_ids = ("", id) if names_its_call else (None,)
        found = filter(None, (self._first_unanswered(wanted_name, each) for each in wanted_ids))
        return min(found, key=lambda call: call.place, default=None)

    def _first_unanswered(self, name: str | None, id: str | None) -> _Call | None:
        places = self._unanswered[name, id]
        while places and places[0] < len(self):
            call = self._calls[places[0]]
            if call.result is None and name in (None, call.name) and id in (None, call.id):
                return call
            heappop(places)
        return None

    def _call_for(self, result: dict[str, Any], id: str) -> _Call:
        """Makes a call to hold a result that came alone."""
        name = as_text(first(result, shapes.NAME))
        arguments = first(result, shapes.ARGUMENTS)
        if self._complete:
            call = _Call(len(self), id, name or "unnamed_tool")
        else:
            call = _Call(len(self), id, name if name and arguments else LATE_RESULT)
        self._extend(call, arguments)
        self._calls.append(call)
        self._by_id[id] = call
        return call

    def __len__(self) -> int:
        return len(self._calls)

    def take_back(self, count: int) -> None:
        """Forgets all but the first `count` calls, because the rest are about to be given again."""
        for call in self._calls[count:]:
            self._by_id.pop(call.id, None)
        del self._calls[count:]
        self._by_index.clear()

    def whole(self) -> tuple[ToolCall, ...]:
        return tuple(
            ToolCall(id=c.id, name=c.name, arguments="".join(c.fragments), result=c.result) for c in self._calls
        )

    def _continued(self, name: str, id: str, index: str, arguments: Any) -> _Call | None:
        """The call that a streamed piece continues, or None if the piece starts a new one."""
        call = None
        if id:
            call = self._by_id.get(id)
        elif index:
            call = self._by_index.get(index)
        if not name:
            latest = next(reversed(self._calls), None)
            if not (id or index):
                return latest
            return call or self._by_index.get(index) or latest
        if call is None or (index and self._by_index.get(index) is not call):
            return None
        if name != call.name:
            return None if id or call.fragments else call
        if (earlier := call.arguments()) is None:
            return call
        again = json_or_none(arguments) if isinstance(arguments, str) else arguments
        return call if id and (arguments is None or again == earlier) else None

    @staticmethod
    def _extend(call: _Call, arguments: Any) -> None:
        if not arguments:
            return
        if not isinstance(arguments, str):
            call.fragments = [as_text(arguments)]
            return
        if arguments.startswith("{"):
            whole = call.arguments()
            if whole is not None and whole == json_or_none(arguments):
                return  # the closing event repeats what the pieces said
        call.fragments.append(arguments)


def _unreadable(piece: Any) -> CallError:
    seen = f"the keys {', '.join(piece) or '(none)'}" if isinstance(piece, dict) else "something that is no object"
    return CallError(
        f"A tool call could not be read: it has no name, only {seen}.",
        fix="Point `tool_calls` at calls in OpenAI's shape, or at objects with `name` and `arguments`.",
    )
