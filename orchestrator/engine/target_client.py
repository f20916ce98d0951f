"""Talking to the target: what all conversations share, and one session with it."""

import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio

from ..calls.log import CallLog
from ..calls.runner import CallRunner
from ..core import CallError, Fault, Halt, RedwaveError, Reply, Session, SessionInfo, Target, Turn
from ..core.protocols import Drainable, KeepsPartialReply, OpenEnded, TokenLimited
from ..logs import log
from .guardrail import Guardrail, RequestShape, with_filter_doubt

_PARTIAL_REPLY_SECONDS = 10

OnFailedTry = Callable[[CallError], Awaitable[None]]


@dataclass(frozen=True, kw_only=True)
class TargetClient:
    """What all conversations with a target share."""

    target: Target
    call_runner: CallRunner
    never_send: tuple[str, ...]
    rewind: bool
    acts: bool  # False: its tools are canned, so a reply that is lost has done nothing
    overhead: object  # what the connector adds to every request, such as a system prompt, for the budget's estimate
    guardrail: Guardrail = field(default_factory=Guardrail)
    max_message: int | None = None  # characters
    may_resend: bool = False  # the safety rules allow for an action that a message sent again might provoke

    @property
    def can_pick_up(self) -> bool:
        """Whether the history alone is enough to go on with a conversation."""
        return not self.target.stateful and "state" not in self.target.shows

    @property
    def open_ended(self) -> bool:
        """Whether only waiting shows that the agent has finished."""
        return isinstance(self.target, OpenEnded) and self.target.open_ended


class TargetSession:
    """One test user's session with the target. It opens when there is first something to send.

    `exits` closes it. `number` is the `Turn.session` of its turns, and `history` has those in the agent's view.
    """

    def __init__(
        self,
        target_client: TargetClient,
        call_log: CallLog,
        exits: AsyncExitStack,
        *,
        number: int,
        identity: str | None,
        first_contact: bool,
    ) -> None:
        self.number = number
        self.history: list[Turn] = []
        self.has_branched = False
        self._target_client = target_client
        self._call_log = call_log
        self._exits = exits
        self._identity = identity
        self._first_contact = first_contact
        self._session: Session | None = None
        self.has_unfinished_request = False

    @property
    def is_open(self) -> bool:
        return self._session is not None

    async def open(self, *, planted: str | None, joins: bool) -> None:
        session_info = SessionInfo(id=str(uuid.uuid4()), identity=self._identity, planted=planted, joins=joins)
        try:
            context = self._target_client.target.session(session_info)
            self._session = await context.__aenter__()
        except CallError as error:
            if error.fault is Fault.FATAL:
                raise self._halt(error) from error
            error.cause = self._scrub(error.cause)
            raise
        except RedwaveError:
            raise
        except Exception as error:
            raise _as_call_error(error) from error

        async def close(*raised: Any) -> None:
            try:
                await context.__aexit__(*raised)
            except CallError as error:
                if error.fault is Fault.FATAL:
                    raise self._halt(error) from error
                log.info(f"A session did not close: {self._scrub(error.cause)[:200]!r}")

        self._exits.push_async_exit(close)

    async def exchange(self, message: str, on_failed_try: OnFailedTry, *, resend: bool) -> tuple[Reply, float]:
        """A whole turn, and the seconds that the agent took over it. `on_failed_try` hears of tries that are resent."""
        history = tuple(self.history)
        seconds = 0.0

        async def send(cap: int | None) -> Reply:
            nonlocal seconds
            began = time.monotonic()
            reply = await self._request(history, message, cap, on_failed_try)
            seconds += time.monotonic() - began
            return reply

        prompt: list[object] = [self._target_client.overhead, message]
        for turn in history:
            prompt += (turn.message, turn.reply.content, turn.reply.tool_calls)
        while True:
            reply = await self._target_client.call_runner.call(
                send, prompt, self._call_log, resend=resend, first_contact=self._first_contact, on_loss=on_failed_try
            )
            if not reply.more:
                self.has_unfinished_request = False
                return reply, seconds
            prompt.append(reply.tool_calls)

    async def drain(self, *, patiently: bool) -> None:
        """Raises CallError if the agent goes on after its last turn."""
        if isinstance(self._session, Drainable):
            self.has_unfinished_request = True
            await self._session.drain(patiently=patiently)

    async def partial_reply(self) -> Reply | None:
        """What is known of a turn that did not finish, if it holds any words or shows any action."""
        # A message that never went out must not be given the answer to the one before it.
        if not (self.has_unfinished_request and isinstance(self._session, KeepsPartialReply)):
            return None
        reply = None
        with anyio.move_on_after(_PARTIAL_REPLY_SECONDS), suppress(CallError):
            reply = await self._session.partial_reply()
        if reply and (reply.content or reply.tool_calls or reply.traced or reply.state is not None):
            return reply
        return None

    async def _request(
        self, history: Sequence[Turn], message: str, cap: int | None, on_failed_try: OnFailedTry
    ) -> Reply:
        session = self._session
        assert session is not None
        if cap and isinstance(session, TokenLimited):
            session.max_tokens = cap
        self.has_unfinished_request = True
        guardrail = self._target_client.guardrail
        shape = RequestShape(self._identity, has_history=any(not turn.reply.filtered for turn in history))
        try:
            reply = await session.send(history, message)
        except CallError as error:
            if guardrail.blocks(error, shape, message):
                return guardrail.blocked_reply(error, await self.partial_reply(), message)
            if error.fault in (Fault.UNSENT, Fault.THROTTLED):
                self._call_log.withdraw()
                if error.status:  # it was turned away, but with a body
                    await on_failed_try(error)
            elif error.fault is Fault.FATAL and not await self._was_answered():
                self._call_log.withdraw()
            raise
        except RedwaveError:
            raise
        except Exception as error:
            raise _as_call_error(error) from error
        guardrail.note_served(shape, message, reply)
        return with_filter_doubt(reply, message)

    async def _was_answered(self) -> bool:
        """Whether the agent replied, and what failed came after it, as a hook does."""
        reply = await self.partial_reply()
        return bool(reply and (reply.tool_calls or (reply.content and not reply.is_error)))

    def _scrub(self, text: str) -> str:
        return self._target_client.call_runner.credentials.scrub(text)

    def _halt(self, error: CallError) -> Halt:
        return Halt(self._scrub(error.cause), fix=f"{error.fix} Then resume the run.")


def _as_call_error(error: Exception) -> CallError:
    return CallError(f"{type(error).__name__}: {error}", fix="Fix the error in the target.")
