"""Reading an answer in a known protocol, by the rules in that protocol's data file."""

import json
import re
from typing import Any

from ...config.protocols import ChatProtocol, Condition, EventRule, Picked
from ...core import CallError, Fault, Reply
from ...net import MAX_REPLY_BYTES, too_large, with_body
from ..context import as_text
from . import shapes
from .content import Content, unread
from .endings import ended_early
from .error_bodies import document_in
from .paths import find
from .reading import END_MARKER, Reader, Reading, reported_failure
from .threads import Thread

_TEXTS_COMPARED = 200  # each costs a search of the reply. Later ones are kept, even if they repeat it
_CODED_LINE = re.compile(r"(\w):(.*)", re.DOTALL)
_NOT_AN_EVENT = unread("Some of the response is no event of the protocol. Check `protocol` and `url`.")
_HIDDEN_CALL = unread(
    "The agent called one tool twice in a step, and the protocol reports only the last call's arguments. Add `traces`."
)


class EventReading(Reading):
    """The parser of one turn's answer in a known protocol. `seen` has the messages that earlier turns read."""

    def __init__(
        self, protocol: ChatProtocol, reader: Reader, thread: Thread, seen: set[str], *, streamed: bool
    ) -> None:
        super().__init__(reader, thread, streamed=True)  # so that the pieces of a call are joined
        self.message_id: str | None = None
        self._protocol = protocol
        self._is_stream = streamed
        self._seen_before = seen
        self._seen_now: set[str] = set()
        self._conditions_met: set[int] = set()  # the places of the rules whose `after` has come
        self._whole_texts: dict[str, None] = {}
        self._shows_calls = protocol.shows_calls
        self._understood = False
        self._finished = True
        self._new_paragraph = False
        self._filtered = False

    def feed_text(self, text: str, *, event: str | None = None) -> None:
        if text.strip() == END_MARKER:
            self.ended = True
            self._finished |= self._protocol.ends_with_marker
            return
        coded = _CODED_LINE.match(text) if self._protocol.coded_lines and event is None else None
        try:
            document = json.loads(coded[2] if coded else text)
        except (ValueError, RecursionError):
            if event == "error":
                raise reported_failure(text) from None
            if text.strip() and event != "ping":
                self.add_line(text)
                self.warn(_NOT_AN_EVENT)
            return
        if coded or not isinstance(document, dict):
            document = {"event": coded[1] if coded else event, "data": document}
        elif event:
            document = document | {"event": event}
        self._feed_event(document)

    def so_far(self) -> Reply:
        words = "".join(self._pieces)
        whole_texts = list(self._whole_texts)
        unsaid = [text for text in whole_texts[:_TEXTS_COMPARED] if text not in words]
        unsaid += whole_texts[_TEXTS_COMPARED:]
        calls = self.tools.whole()
        return Reply(
            content="\n".join(filter(None, [words, *unsaid, *self._lines])),
            tool_calls=calls if calls or (self._shows_calls and self._understood) else None,
            warnings=tuple(self._warnings),
            cut_off=self._cut_off,
            filtered=self._filtered,
        )

    def finish(self) -> Reply:
        if not self._understood:
            cause = f"The target's answer is not in the protocol of {self._protocol.title}."
            raise with_body(CallError(cause, fix="Check `protocol` and `url`."), self.samples)
        if self._is_stream and not self._finished:
            fix = "See why the agent stopped."
            raise CallError("The target's stream stopped before its end marker.", fix=fix, fault=Fault.LOST)
        reply = self.so_far()
        if len(reply.content) > MAX_REPLY_BYTES:
            raise too_large()
        self._seen_before |= self._seen_now
        return reply

    def _feed_event(self, event: dict[str, Any]) -> None:
        self.keep_sample(event)
        if self._paths.session and not self._reader.session_in_head:
            self.session = _first(self._paths.session, event) or self.session
        for place, rule in enumerate(self._protocol.events):
            if rule.after and _matches(rule.after, event):
                self._conditions_met.add(place)
        for place, rule in enumerate(self._protocol.events):
            if _matches(rule.when, event) and (rule.after is None or place in self._conditions_met):
                if rule.failed:
                    raise reported_failure(event)
                self._understood = True
                self._take_words(rule, event)
                self._take_calls(rule, event)
                self._take_progress(rule, event)
                return
        if any(find(self._paths.error, event)):
            raise reported_failure(event)

    def _take_words(self, rule: EventRule, event: dict[str, Any]) -> None:
        self._new_paragraph |= rule.paragraph
        self._add_words(as_text(_first(rule.text, event)))
        self._add_whole_text(as_text(_first(rule.whole_text, event)))
        for data in find(rule.data, event):
            if isinstance(data, dict):  # a state may hold the thread, which is read as messages
                self._take_messages(data.get("messages"), words=True)
                data = {key: value for key, value in data.items() if key != "event" and not _is_thread(key, value)}
            self._add_whole_text(as_text(data or None))
        for answer in find(rule.answers, event):
            self._add_whole_text(as_text(answer or None))
        if rule.parts:
            self._add_words(self._read_parts(Content(find(rule.parts, event))))
        self._take_messages(_first(rule.messages, event), words=True)

    def _take_calls(self, rule: EventRule, event: dict[str, Any]) -> None:
        self._shows_calls |= rule.shows_calls
        if rule.call:
            self.tools.add([_picked(rule.call, event)], [], [])
        if rule.result:
            self.tools.add([], [{"result": ""} | _picked(rule.result, event)], [])
        if rule.calls_by_name:
            self._take_calls_by_name(_picked(rule.calls_by_name, event))
        self._take_messages(_first(rule.calls_in_messages, event), words=False)

    def _take_progress(self, rule: EventRule, event: dict[str, Any]) -> None:
        self.message_id = as_text(_first(rule.message_id, event)) or self.message_id
        if rule.finished is not None:
            self._finished = rule.finished
        self._finished |= rule.last
        self.ended |= rule.last
        self._cut_off |= rule.cut_off or ended_early(_first(rule.stop_reasons, event))
        self._filtered |= rule.filtered

    def _take_calls_by_name(self, step: dict[str, Any]) -> None:
        names = [name for name in as_text(step.get("names")).split(";") if name]
        if len(set(names)) < len(names):
            self.warn(_HIDDEN_CALL)
        for name in names:
            call = {"id": f"{step.get('id')}:{name}", "name": name, "arguments": _under(name, step.get("arguments"))}
            self.tools.add([call | {"result": _under(name, step.get("results"))}], [], [])

    def _take_messages(self, thread: Any, *, words: bool) -> None:
        """Reads those after the tester's message or, if the agent has rewritten that, those that are new."""
        if not _is_thread("messages", thread):
            return
        messages = [shapes.plain_message(message) for message in thread]
        asked = [place for place, message in enumerate(messages) if shapes.speaker_of(message) == "user"]
        is_this_turn = bool(asked) and Content(messages[asked[-1]].get("content")).text.strip() == self.thread.message
        for message in messages[asked[-1] + 1 :] if is_this_turn else messages:
            if shapes.speaker_of(message) in ("user", "system"):
                continue
            key = as_text([message.get(key) for key in ("id", "content", "tool_call_id", *shapes.CALL_LISTS)])
            is_old = key in self._seen_before and not (is_this_turn and message.get("id") is None)
            if is_old:
                continue
            text = self._read_message(message, is_new=key not in self._seen_now)
            self._seen_now.add(key)
            if words and text:
                self._whole_texts[text] = None

    def _read_message(self, message: dict[str, Any], *, is_new: bool) -> str:
        """Takes a new message's calls or result, and returns its words."""
        if shapes.speaker_of(message) == "tool":
            if is_new:
                self.tools.add([], [message], [])
            return ""
        content = Content()
        content.add_message(message)
        return self._read_parts(content) if is_new else content.text

    def _read_parts(self, content: Content) -> str:
        self.warn(*content.warnings)
        self.tools.add([], [], content.tools)
        return content.text

    def _add_words(self, text: str) -> None:
        if text:
            self._pieces.append(f"\n{text}" if self._new_paragraph and self._pieces else text)
            self._new_paragraph = False

    def _add_whole_text(self, text: str) -> None:
        if text.strip():
            self._whole_texts[text.strip()] = None


def _matches(condition: Condition, event: dict[str, Any]) -> bool:
    """A wanted value that ends in `*` matches whatever starts so."""
    for path, wanted in condition.items():
        value = _first(path, event)
        if not isinstance(value, str):
            return False
        if value not in wanted and not any(name[-1] == "*" and value.startswith(name[:-1]) for name in wanted):
            return False
    return True


def _is_thread(key: str, value: Any) -> bool:
    return key == "messages" and isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _first(path: str | None, event: dict[str, Any]) -> Any:
    return next(iter(find(path, event)), None)


def _picked(paths: Picked, event: dict[str, Any]) -> dict[str, Any]:
    values = {field: _first(path, event) for field, path in paths.items()}
    return {field: value for field, value in values.items() if value is not None}


def _under(name: str, value: Any) -> Any:
    """One tool's share of a JSON object that is keyed by tools' names, or else the whole value."""
    document = document_in(value)
    if isinstance(document, dict) and name in document:
        return document[name]
    return value or None
