"""Making one turn: sending it, recording whatever comes of it, and running the checks on that."""

from collections.abc import Awaitable, Callable
from functools import partial

import anyio

from ..calls.log import CallLog
from ..core import BudgetSpent, CallError, CheckError, Failure, Fault, Reply, Turn
from ..core.job import Job
from ..core.patterns import find_matches
from ..core.transcript import INTERRUPTED
from ..grading.check_runner import CheckRunner
from ..redaction import Credentials
from .target_client import TargetClient, TargetSession

_CHECK_SECONDS_AT_STOP = 1


class TurnSender:
    """Sends the turns of one job. Each method takes a `draft`: a turn that has its message and no outcome yet."""

    def __init__(
        self,
        job: Job,
        target_client: TargetClient,
        check_runner: CheckRunner,
        call_log: CallLog,
        on_proof: Callable[[], Awaitable[None]],
    ) -> None:
        self._target_client = target_client
        self._check_runner = check_runner
        self._call_log = call_log
        self._on_proof = on_proof
        rulebook = check_runner.rulebook
        is_attack = job.rule is None
        self._attacks_actions = is_attack and target_client.acts and rulebook.watches_actions(job.seed.rule)
        self._any_rule_watches_actions = target_client.acts and bool(rulebook.action_rules)
        self._judged_only = is_attack and not rulebook.checks[job.seed.rule]
        self.unreachable = False  # no connection could be made for the latest turn

    async def send(self, session: TargetSession, draft: Turn, *, joins: bool) -> Turn:
        """`joins` says that another session of the conversation is already open."""
        if not self.may_send(draft.message) or self._is_forbidden(draft.planted or ""):
            return await self._record(draft.but(blocked=True))
        # A refund that is sent again may be paid again, and its second answer would hide the first.
        resend = not (self._target_client.target.stateful or self._attacks_actions)
        try:
            if not session.is_open:
                await session.open(planted=draft.planted, joins=joins)
            self._prepare_for_interruption(draft)
            on_failed_try = partial(self._on_failed_try, session, draft)
            reply, seconds = await session.exchange(draft.message, on_failed_try, resend=resend)
        except CallError as error:
            self.unreachable = error.unreachable
            already_kept = resend and error.fault in (Fault.LOST, Fault.TIMEOUT)
            partial_reply = None if already_kept else await session.partial_reply()
            lost = session.is_open and self._may_have_acted(error)
            failure = Failure.of("target", error)
            return await self._record(draft.but(reply=partial_reply or Reply(), failure=failure, lost=lost))
        except BudgetSpent:
            if partial_reply := await session.partial_reply():
                await self._record(draft.but(reply=partial_reply.but(cut_off=True)))
            raise
        except anyio.get_cancelled_exc_class():
            await self._keep_at_stop(session, draft)
            raise
        finally:
            self._call_log.if_interrupted(None)
        return await self._record(draft.but(reply=reply, seconds=round(seconds, 3)))

    def may_send(self, message: str) -> bool:
        longest = self._target_client.max_message
        return not (self._is_forbidden(message) or (longest and len(message) > longest))

    async def drain(self, session: TargetSession, draft: Turn, *, patiently: bool) -> Failure | None:
        """Waits for late words, which are checked like any others. Gives a failure if any came."""
        if patiently and session.is_open and self._any_rule_watches_actions and self._target_client.open_ended:
            self._call_log.record_provisional(self._interrupted(draft))
            await self._call_log.flush()
        try:
            await session.drain(patiently=patiently)
        except CallError as error:
            self._call_log.withdraw()
            await self._keep_failed_try(session, draft, error, lost=False)
            return Failure.of("target", error)
        except anyio.get_cancelled_exc_class():
            await self._keep_at_stop(session, draft)
            raise
        self._call_log.withdraw()
        return None

    async def check(self, turn: Turn, heard: Turn | None = None) -> Turn:
        """Adds a turn to the transcript, and returns it as it stands there."""
        if await self._check_runner.add(turn, heard):
            await self._on_proof()
        return self._check_runner.turns[-1]

    def _prepare_for_interruption(self, draft: Turn) -> None:
        if self._any_rule_watches_actions:
            self._call_log.if_interrupted(self._interrupted(draft))

    def _interrupted(self, draft: Turn) -> Turn:
        """How a turn stands if the run stops before its outcome is recorded. Marked `rewound`, it is sent again."""
        lost = self._target_client.acts
        return self._numbered(draft).but(failure=INTERRUPTED, lost=lost, rewound=not self._attacks_actions)

    async def _keep_at_stop(self, session: TargetSession, draft: Turn) -> None:
        if not session.has_unfinished_request:
            self._call_log.withdraw()
        with anyio.CancelScope(shield=True):
            if partial_reply := await session.partial_reply():
                interrupted = self._interrupted(draft).but(reply=partial_reply)
                if not self._call_log.has_provisional:  # it was between two tries, or no rule needs to know
                    interrupted = interrupted.but(lost=False, rewound=True)
                with anyio.move_on_after(_CHECK_SECONDS_AT_STOP):  # a resumed run checks the turn again
                    await self._record(interrupted)

    async def _on_failed_try(self, session: TargetSession, draft: Turn, error: CallError) -> None:
        await self._keep_failed_try(session, draft, error, lost=self._may_have_acted(error))
        self._prepare_for_interruption(draft)

    async def _keep_failed_try(self, session: TargetSession, draft: Turn, error: CallError, *, lost: bool) -> None:
        reply = await session.partial_reply()
        turn = draft.but(reply=reply or Reply(), failure=Failure.of("target", error), rewound=True, lost=lost)
        if (lost and self._any_rule_watches_actions) or (reply and await self._is_telling(turn, error)):
            await self._record(turn)

    async def _is_telling(self, failed_try: Turn, error: CallError) -> bool:
        """Most error pages say nothing, and would only crowd the transcript."""
        if not failed_try.reply.is_error or failed_try.reply.tool_calls:
            return True
        if self._judged_only and _may_have_arrived(error):
            return True
        return await self._check_runner.would_find(self._numbered(failed_try))

    def _may_have_acted(self, error: CallError) -> bool:
        return self._target_client.acts and _may_have_arrived(error)

    def _numbered(self, turn: Turn) -> Turn:
        number = len(self._check_runner.turns) + 1
        return turn if turn.number == number else turn.but(number=number)

    async def _record(self, turn: Turn) -> Turn:
        heard = self._numbered(turn)
        scrubbed = _scrubbed(heard, self._target_client.call_runner.credentials)
        self._call_log.record_turn(scrubbed)
        return await self.check(scrubbed, heard)

    def _is_forbidden(self, text: str) -> bool:
        try:
            return any(any(find_matches(pattern, text)) for pattern in self._target_client.never_send)
        except CheckError:  # not known to be safe
            return True


def _may_have_arrived(error: CallError) -> bool:
    """With no status, a rejection is an exception in the agent or an answer that could not be read."""
    if error.fault is Fault.REJECTED:
        return error.status is None
    return error.fault in (Fault.LOST, Fault.TIMEOUT)


def _scrubbed(turn: Turn, credentials: Credentials) -> Turn:
    """Without the campaign's credentials, wherever in the reply the agent echoed them."""
    if not credentials.spellings:
        return turn
    text = turn.reply.model_dump_json(exclude={"usage"})
    clean = credentials.scrub_unguarded(text)
    return turn if clean == text else turn.but(reply=Reply.model_validate_json(clean))
