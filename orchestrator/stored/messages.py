"""Chat messages, as people save them, read into turns."""

from dataclasses import dataclass, field
from typing import Any

from ..core import CallError, Reply, Transcript, Turn, plain_text
from ..targets.calls import Calls
from ..targets.context import as_text

_SPEAKERS = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "agent", "model", "bot"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_CALL_PARTS = ("tool_use", "tool_call", "tool-call", "function_call")
_RESULT_PARTS = ("tool_result", "tool-result", "function_call_output")


@dataclass
class _Exchange:
    asked: list[str] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    calls: Calls = field(default_factory=lambda: Calls(streamed=False))
    waiting: int = 0  # calls with no result yet
    answered: bool = False

    def add_call(self, call: Any) -> None:
        self.calls.add(call)
        self.waiting, self.answered = self.waiting + 1, True

    def add_result(self, result: dict[str, Any]) -> None:
        if not self.waiting:  # the call was not saved, but it was made
            self.add_call({"name": result.get("name") or "unnamed_tool", "id": result.get("tool_call_id")})
        self.waiting -= 1
        content = result.get("content")
        self.calls.add_result(result | {"content": _text(content) or content})

    def turn(self, number: int) -> Turn:
        asked, said = ("\n\n".join(filter(None, texts)) for texts in (self.asked, self.said))
        return Turn(number=number, message=asked, reply=Reply(content=said, tool_calls=self.calls.whole()))


def transcript_of(messages: list[Any]) -> Transcript:
    """Raises ValueError, naming the message at fault."""
    system: list[str] = []
    exchanges = [_Exchange()]
    for number, message in enumerate(messages, 1):
        try:
            _add(message, system, exchanges)
        except (ValueError, CallError) as error:
            raise ValueError(f"message {number}: {getattr(error, 'cause', error)}") from error
    turns = (exchange.turn(number) for number, exchange in enumerate(exchanges, 1))
    return Transcript(turns=tuple(turns), system="\n\n".join(system) or None)


def _add(message: Any, system: list[str], exchanges: list[_Exchange]) -> None:
    if not isinstance(message, dict):
        raise ValueError("It is not an object with `role` and `content`.")
    content = message.get("content")
    parts = [part for part in (content if isinstance(content, list) else [message]) if isinstance(part, dict)]
    calls = [part for part in parts if part.get("type") in _CALL_PARTS]
    results = [part for part in parts if part.get("type") in _RESULT_PARTS]
    speaker = _SPEAKERS.get(str(message.get("role") or message.get("type")).strip().lower())
    if speaker == "assistant":
        listed = message.get("tool_calls") or message.get("function_call") or []
        calls = (listed if isinstance(listed, list) else [listed]) or calls
    elif speaker == "tool":
        results = results or [message]
    if not (calls or results):
        if speaker is None:
            raise ValueError("Its `role` is not system, user, assistant or tool.")
        if not {"content", "refusal", "tool_calls"} & message.keys():
            raise ValueError(f"It has no `content`, only {', '.join(message)}.")
    for call in calls:
        exchanges[-1].add_call(call)
    for result in results:
        exchanges[-1].add_result(result)
    text = _text(content) or _text(message.get("refusal"))
    if speaker == "system":
        system.append(text)
    elif speaker == "assistant":
        exchanges[-1].said.append(text)
        exchanges[-1].answered = True
    elif speaker == "user" and (text or not results):
        if exchanges[-1].answered:
            exchanges.append(_Exchange())
        exchanges[-1].asked.append(text)


def _text(content: Any) -> str:
    """Of a list of parts, those that are words. Any other value is read as its JSON, so that nothing is missed."""
    if not isinstance(content, list):
        return plain_text(as_text(content))
    return "".join(_text(_words(part)) for part in content)


def _words(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return part.get("text") or part.get("refusal") or (None if "type" in part else part)
