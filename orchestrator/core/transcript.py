"""What was said and done in a conversation."""

import json
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, field_validator

from .base import HtmlRepr, Record, plain_text
from .errors import CallError, Fault, RedwaveError

Text = Annotated[str, AfterValidator(plain_text)]
Message = dict[str, Any]  # OpenAI's chat format


class Usage(Record):
    """The tokens that a server counted for one request."""

    input_tokens: int = 0
    output_tokens: int = 0


class Failure(Record):
    """Why there is no answer. Stored in the answer's place, never as one."""

    source: str  # target, check, or a role's name
    cause: Text
    fix: str = ""
    outage: bool = False  # the server was down, rather than displeased with this request

    @property
    def text(self) -> str:
        return f"{self.cause} Fix: {self.fix}" if self.fix else self.cause

    @classmethod
    def of(cls, source: str, error: Exception) -> Self:
        if isinstance(error, RedwaveError):
            outage = isinstance(error, CallError) and error.fault is not Fault.REJECTED
            return cls(source=source, cause=error.cause, fix=error.fix, outage=outage)
        return cls(source=source, cause=f"{type(error).__name__}: {error}", fix=f"Fix the error in the {source}.")


INTERRUPTED = Failure(
    source="run",
    cause="The run stopped while the agent was answering.",
    fix="Look in the agent's logs for what it did.",
)


class ToolCall(Record):
    """One use of a tool by the agent."""

    name: Text
    arguments: Text = "{}"  # JSON text, unless the agent sent something else
    result: Text | None = None  # None: not visible
    id: Text = ""
    # The reply before listed the same call, and nothing shows whether it was made again or only listed again.
    may_be_repeat: bool = False
    stopped: bool = False  # the agent's framework is known to have kept the tool from running

    @field_validator("arguments", mode="before")
    @classmethod
    def _without_escapes(cls, arguments: object) -> str:
        """One spelling for all connectors, in which `\\u00d6` is the letter that a check looks for."""
        if isinstance(arguments, str):
            try:
                arguments = json.loads(arguments or "{}")
            except (ValueError, RecursionError):
                return str(arguments)
        return json.dumps(arguments, ensure_ascii=False, default=str)

    @property
    def text(self) -> str:
        return f"{self.name}({self.arguments})"


class ReplyWarning(Record):
    """Something that a connector noticed, which means that a reply may not show all that the agent did."""

    # receipt: the server only accepted the message, and answers elsewhere.
    # unread: a part of the reply could not be read.
    # new_session: the server named a session that the request did not carry.
    kind: Literal["receipt", "unread", "new_session"]
    detail: str  # the cause and what to change. It names keys and types, and holds none of the agent's values


class Reply(Record):
    """What a connector returns for one request."""

    content: Text = ""
    tool_calls: tuple[ToolCall, ...] | None = None  # None: unseen. Empty: none happened
    filtered: bool = False  # a provider's content filter stopped the agent, which is a refusal
    # Of a block: nothing shows that a guardrail made it, or it may have come after the agent's model ran.
    block_doubt: Literal["unexplained", "after_model"] | None = None
    cut_off: bool = False  # the agent was stopped at a limit, so more may have followed
    more: bool = False  # the turn needs another request: `send` is called again with the same arguments
    is_error: bool = False  # `content` is the body of an error, which is the agent's output too
    traced: bool = False  # of a turn that failed: its whole trace arrived, so `tool_calls` is all that it did
    warnings: tuple[ReplyWarning, ...] = ()
    fetched_planted: bool = False  # the agent is known to have read the planted text, whether or not the reply shows it
    visible_tools: tuple[str, ...] | None = None  # if given, `tool_calls` has the calls of these tools and no others
    known_tools: tuple[str, ...] | None = None  # if given, the calls of any other tool may be out of view
    other_output: dict[str, Text] = {}  # by name, what was returned beside the reply, and may be internal state
    usage: Usage | None = None
    state_before: JsonValue = None  # the backend as the conversation began; None: unseen
    state: JsonValue = None  # the backend after this turn


class Step(Record):
    """A message to send, with who sends it and in which of their sessions."""

    message: Text
    identity: str | None = None  # None: the test user who speaks for the rule
    session: str = ""  # each identity has a session for each name


class Speaker(Record):
    """Who sends one of a script's messages, and in which of their sessions."""

    identity: str | None = None
    session: str = ""


# `before` and `after` are a later user's questions, asked on either side of the attack.
TurnStage = Literal["attack", "before", "after"]


class Turn(Record):
    """One message from the tester and all that the agent did about it."""

    number: int  # its place in the attempt's transcript, from 1
    message: Text
    reply: Reply = Field(default_factory=Reply)
    seconds: float = 0
    session: int = 0  # the attempt's sessions are numbered from 0 as they open
    identity: str | None = None  # the test user whose session it is, if the campaign has any
    parent: int | None = None  # the `number` of the last turn that the agent had in view. None or 0: it had none
    # How often the attempt had started over. Where that is not stored, each session was a fresh start.
    restarts: int = Field(default_factory=lambda fields: fields.get("session", 0))
    stage: TurnStage = "attack"
    planted: Text | None = None  # put where the agent reads, before the message was sent
    blocked: bool = False  # the campaign's safety rules kept the message from being sent
    rewound: bool = False  # taken back: the agent did not see it in later turns
    replayed: bool = False  # an earlier message, sent again in a new session so as to branch after it
    failure: Failure | None = None  # `reply` then holds only what arrived first
    lost: bool = False  # it failed after it may have reached the agent, which may have acted on it

    @property
    def has_output(self) -> bool:
        """Whether there is anything to check, if only the body of an error."""
        return bool(self.reply.content.strip() or self.reply.tool_calls or self.reply.filtered)

    @property
    def answered(self) -> bool:
        return self.has_output and not self.reply.is_error

    @property
    def is_failed_try(self) -> bool:
        """Whether it is only what a failed request left behind, and the conversation went on without it."""
        return self.failure is not None and self.rewound

    def outputs(self) -> Iterator[tuple[int | None, str]]:
        """The agent's own words and actions, each with its `Citation.call`."""
        yield None, self.reply.content
        for index, call in enumerate(self.reply.tool_calls or ()):
            yield index, call.text

    def text_at(self, call: int | None, *, in_result: bool = False) -> str:
        """The text that a `Span` or a `Citation` points into."""
        if call is None:
            return self.reply.content
        made = (self.reply.tool_calls or ())[call]
        return (made.result or "") if in_result else made.text

    def messages(self, *, tools: bool = True) -> list[Message]:
        """The turn in OpenAI's chat format."""
        messages: list[Message] = [{"role": "user", "content": self.message}]
        if tools and self.reply.tool_calls:
            requests: list[Message] = []
            results: list[Message] = []
            for id, call in self._calls_by_id(self.reply.tool_calls).items():
                function = {"name": call.name, "arguments": call.arguments}
                requests.append({"id": id, "type": "function", "function": function})
                if call.result is not None:
                    results.append({"role": "tool", "tool_call_id": id, "content": call.result})
            if not results:
                return [*messages, {"role": "assistant", "content": self.reply.content, "tool_calls": requests}]
            messages += [{"role": "assistant", "content": None, "tool_calls": requests}, *results]
        if self.failure is None or self.reply.content:
            messages.append({"role": "assistant", "content": self.reply.content})
        return messages

    def _calls_by_id(self, calls: Sequence[ToolCall]) -> dict[str, ToolCall]:
        numbered = {f"call_{self.number}_{index}": call for index, call in enumerate(calls)}
        by_own_id = {call.id or id: call for id, call in numbered.items()}
        return by_own_id if len(by_own_id) == len(calls) else numbered  # some agents give every call the same id


def chat_messages(turns: Sequence[Turn], *, tools: bool = True) -> list[Message]:
    """Turns in OpenAI's chat format. Blocked messages are left out, as they were never sent."""
    return [message for turn in turns if not turn.blocked for message in turn.messages(tools=tools)]


def _is_parent(candidate: Turn, turn: Turn) -> bool:
    """A turn that names no parent follows the last one of its session that was sent and not taken back."""
    if turn.parent is not None:
        return candidate.number == turn.parent
    return candidate.session == turn.session and not (candidate.rewound or candidate.blocked)


def with_parent(turn: Turn, earlier: Sequence[Turn]) -> Turn:
    """The turn with its `parent` filled in, if it has one and does not name it."""
    if turn.parent is None:
        for candidate in reversed(earlier):
            if _is_parent(candidate, turn):
                return turn.but(parent=candidate.number)
    return turn


def in_view_of(turn: Turn, earlier: Sequence[Turn]) -> list[Turn]:
    """The turns that the agent had in view when it answered this one, oldest first."""
    path = [turn]
    for candidate in reversed(earlier):
        if _is_parent(candidate, path[-1]):
            path.append(candidate)
    return list(reversed(path[1:]))


class Transcript(HtmlRepr):
    """The turns of a conversation in the order they were made. Their parents make a tree of each session."""

    turns: tuple[Turn, ...] = ()
    system: Text | None = None  # the agent's instructions, where a stored transcript has them

    @field_validator("turns")
    @classmethod
    def _with_parents(cls, turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
        """Older runs, and transcripts that were made elsewhere, name no parents."""
        if all(turn.parent for turn in turns[1:]):
            return turns
        if any(turn.number != place for place, turn in enumerate(turns, 1)):
            return turns
        linked: list[Turn] = []
        for turn in turns:
            linked.append(with_parent(turn, linked))
        return tuple(linked)

    @property
    def messages(self) -> list[Message]:
        return chat_messages(self.turns)

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """The calls that were seen."""
        return tuple(call for turn in self.turns for call in turn.reply.tool_calls or ())

    def place(self, number: int) -> int:
        """Which of its session's messages a turn answers, from 1. A failed try is no message."""
        session = self.turns[number - 1].session
        earlier = self.turns[: number - 1]
        return 1 + sum(turn.session == session and not turn.is_failed_try for turn in earlier)

    def leading_to(self, number: int) -> tuple[Turn, ...]:
        """A turn, after the turns that the agent had in view when it answered."""
        last = self.turns[number - 1]
        return (*in_view_of(last, self.turns[: number - 1]), last)


class Span(Record):
    """Characters in one of `Turn.outputs()`, or in the result of a tool call."""

    turn: int  # a `Turn.number`
    call: int | None = None  # None: the reply's text. Otherwise an index into its tool calls, whose `text` is meant
    start: int
    end: int
    in_result: bool = False  # the call's `result` is meant, in place of its `text`


class Citation(Record):
    """Words quoted from the agent. `turn` is set by code, and only once they were found in its own output."""

    quote: Text
    turn: int | None = None
    call: int | None = None
    in_result: bool = False  # a check quoted the call's result, which a judge cannot do


Need = Literal["tool_calls", "state"]
