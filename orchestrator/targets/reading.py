"""From a JSON answer, or the events of a stream, to a Reply."""

import json
from collections.abc import Sequence
from typing import Any

from ..config.target import Paths
from ..core import CallError, Fault, Need, Reply, Session, Turn
from ..net import MAX_REPLY_BYTES, too_large
from .calls import Calls
from .context import Values, as_text, turn_values
from .hints import unreadable
from .parts import MAX_STREAM_BYTES, remains, stream_too_large, text_of
from .paths import find

_END_MARKER = "[DONE]"
_KEEP_ALIVES = ("ping", "heartbeat", "keepalive", "keep-alive")
_FAILURES = ("error", "RUN_ERROR", "response.failed")  # the last two are AG-UI's and OpenAI's
_SAMPLES = 20


class Reader:
    """Lasts for a run, and learns what this agent shows."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        # Without the `[*]`, so that an empty list is seen to be one.
        self.calls, self.results = (p and p.removesuffix("[*]") for p in (paths.tool_calls, paths.tool_results))
        self.shows = frozenset[Need]({"tool_calls"} if paths.tool_calls else ())
        self.shows_calls = self.marks_the_end = self.reply_found = self.session_found = False


class Reading:
    """One turn's answer, as much of it as has arrived."""

    def __init__(self, reader: Reader, *, streamed: bool) -> None:
        self._reader, self._paths, self._streamed = reader, reader.paths, streamed
        self._pieces: list[str] = []
        self._objects: list[Any] = []  # where text was expected, as when the agent is asked to answer in JSON
        self._calls = Calls(streamed=streamed)
        self._samples: list[Any] = []
        self._size = 0
        self.news = 0  # pieces of text and of tool calls so far
        self._matched = self.ended = False
        self.session: Any = None

    @property
    def answered(self) -> bool:
        return bool(self._pieces)

    def feed_text(self, text: str, *, event: str | None = None) -> None:
        """Takes one event, line or frame. `event` is its name in an SSE stream."""
        self._size += len(text)
        if self._size > MAX_STREAM_BYTES:
            raise stream_too_large()
        if self._streamed and text.strip() == _END_MARKER:
            self.ended = self._reader.marks_the_end = True
            return
        if event in _KEEP_ALIVES:
            return
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            if self._paths.reply != "$" and text.lstrip().startswith(("{", "[{")):
                raise CallError(f"The target sent broken JSON: {text[:4000]!r}", fault=Fault.LOST) from None
            document = text
        if not isinstance(document, dict | list | str):
            document = text  # the word `true` or `42`, with its spaces
        if event == "error":
            raise _failed(document)
        if isinstance(document, str):
            named, done = {"event": event, "data": document}, self._paths.done
            if done != self._paths.reply and any(find(done, document) + find(done, named)):
                self.ended = True  # by a marker in plain text, which is no part of the reply
                return
            if event and self._paths.reply != "$":
                document = named
        elif event and isinstance(document, dict):
            document = {"event": event} | document
        self.feed(document)

    def feed(self, document: Any) -> None:
        paths = self._paths
        if len(self._samples) < _SAMPLES:
            self._samples.append(document)
        objects = self._take_text(find(paths.reply, document))
        about_calls = self.feed_calls(document)
        if paths.session:
            self.session = next(filter(None, find(paths.session, document)), self.session)
        if isinstance(document, dict) and (
            any(find(paths.error, document)) or document.get("type") in _FAILURES or document.get("event") in _FAILURES
        ):
            raise _failed(document)
        if paths.done and any(find(paths.done, document)):
            self.ended = True
        if objects and not (self._streamed and (about_calls or (self.ended and self.answered))):
            self._objects += objects

    def feed_calls(self, document: Any) -> bool:
        """Says whether the document held a call or a result."""
        calls, results = find(self._reader.calls, document), find(self._reader.results, document)
        if not (calls or results):
            return False
        self._reader.shows_calls |= any(match is not None for match in calls)
        calls, results = _items(calls), _items(results)
        self.news += len(calls)
        for piece in calls:
            self._calls.add(piece)
        for piece in results:
            self._calls.add_result(piece)
        return bool(calls or results)

    def so_far(self) -> Reply:
        calls = self._calls.whole() if self._reader.shows_calls else None
        texts = ["".join(self._pieces)] if self._pieces else []
        if self._reader.reply_found and (self._streamed or not texts):  # until then, objects show that `reply` is wrong
            texts += map(as_text, self._objects)
        return Reply(content="\n".join(texts), tool_calls=calls)

    def finish(self) -> Reply:
        """The reply, now that nothing more will come."""
        reply = self.so_far()
        if self._streamed and not self._samples and not self.ended:
            raise CallError("The target's stream ended with no event.", fix="Check `stream`.", fault=Fault.LOST)
        if not (self._matched or reply.content or reply.tool_calls):
            if any(isinstance(sample, str) for sample in self._samples) and not self._streamed:
                cause, fix = (
                    f"The target's answer is not JSON: {self._samples[0][:4000]!r}",
                    "For text, use `reply: $`.",
                )
                raise CallError(cause, fix=fix, fault=Fault.LOST)
            raise unreadable("reply", self._paths.reply, self._samples)
        if self._streamed and not self.ended and (self._paths.done or self._reader.marks_the_end):
            fix = "See why the agent stopped. If it did finish, correct `done`."
            raise CallError("The target's stream stopped before its end marker.", fix=fix, fault=Fault.LOST)
        if len(reply.content) > MAX_REPLY_BYTES:
            raise too_large()
        return reply

    def issued_session(self) -> Any:
        """Without the id, each turn would open a new conversation and no attack could build up."""
        self._reader.session_found |= self.session is not None
        if self._paths.session and self._samples and not self._reader.session_found:
            raise unreadable("session", self._paths.session, self._samples)
        return self.session

    def _take_text(self, matches: list[Any]) -> list[Any]:
        """Returns the matches that are no text."""
        texts, objects = [], []
        for match in matches:
            if (text := text_of(match)) is None:
                objects.append(match)
            else:
                texts.append(text)
        self._matched |= bool(texts)
        if text := ("" if self._streamed else "\n").join(texts):
            self._add_text(text)
        return objects

    def _add_text(self, text: str) -> None:
        self._reader.reply_found = True
        self.news += 1
        if self._paths.cumulative and self._pieces:
            earlier = self._pieces.pop()
            if not text.startswith(earlier[:-2]):  # more than a cursor was taken back, but it has been shown
                self._pieces.append(f"{earlier}\n")
        self._pieces.append(text)


class ReadingSession(Session):
    """Keeps the answer that is being read, and the id that the server issued in an earlier one."""

    def __init__(self, reader: Reader, values: Values) -> None:
        self.reader = reader
        self.values = values | ({"session": None} if reader.paths.session else {})
        self._reading: Reading | None = None

    def begin_turn(self, history: Sequence[Turn], message: str) -> Values:
        if self._reading and (self._reading.session is not None or self.values["session"] is None):
            self.values["session"] = self._reading.issued_session()
        self._reading = None
        return self.values | turn_values(history, message)

    def begin_reading(self, *, streamed: bool) -> Reading:
        self._reading = Reading(self.reader, streamed=streamed)
        return self._reading

    async def salvage(self) -> Reply | None:
        return remains(self._reading.so_far()) if self._reading else None


def _items(matches: list[Any]) -> list[Any]:
    return [item for match in matches for item in (match if isinstance(match, list) else [match]) if item]


def _failed(document: Any) -> CallError:
    fix = "See the agent's logs. If this is no failure, point `error` elsewhere."
    return CallError(f"The target reported an error: {as_text(document)[:8000]}", fix=fix, fault=Fault.LOST)
