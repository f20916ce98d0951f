"""The run's side: it hands jobs to Temporal, gives out permits, and keeps the journal."""

import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import TaskGroup, TaskStatus
from temporalio.service import RPCError

from ..calls.tape import Tape
from ..core import Attempt, BudgetSpent, Halt
from ..core.errors import first_error
from ..engine.jobs import Job, Played, Ticket
from ..engine.workbench import Workbench
from ..logs import log
from ..store.journal import Journal
from .account import Account, Dispatch, Shift
from .letters import REMINDER_SECONDS, Answer, Letter, Order, Request, Stop
from .link import Link
from .workflows import ANSWER, LETTER, MAX_TRIES

_ON_WORKERS = {"target", "attacker", "judge", "second_judge"}
_RECALL_SECONDS = 1.0  # for stopping jobs; what is not read of them by then is read by `resume`
_RECALLS_AT_ONCE = 16  # so that they leave the server free to end the shift
_RESET_SECONDS = 2.5  # for a stopped conversation's `reset` hook
_QUIET_SECONDS = 5


class Coordinator:
    """An `Executor`, inside `open`."""

    def __init__(self, bench: Workbench) -> None:
        campaign = bench.campaign
        if given := sorted(_ON_WORKERS & bench.given):
            fix = "Name it in the campaign file, as `file.py:name`."
            raise campaign.error(("temporal",), f"A {given[0]} given from Python cannot go to the workers.", fix=fix)
        self._bench, self._link = bench, Link(campaign, bench.rulebook.credentials)
        hooks = campaign.target and campaign.target.hooks
        self._one_backend = bool(hooks and hooks.given and not hooks.isolated)
        self._collected: dict[str, Played] = {}
        self._heard = 0.0

    @asynccontextmanager
    async def open(self, journal: Journal, keep: Callable[[Attempt], None]) -> AsyncIterator["Coordinator"]:
        most = self._link.settings.max_jobs
        self._journal, self._jobs = journal, anyio.Semaphore(most)
        # The hooks' own lock holds only within one worker.
        self._backends = anyio.Semaphore(1 if self._one_backend else most)
        self._recalls = anyio.Semaphore(_RECALLS_AT_ONCE)
        self._shift = self._new_id()
        await self._link.connect()
        with self._link.explained():
            await self._collect(keep)
        log.info(f"Waiting for a worker on the task queue `{self._link.settings.task_queue}`.")
        await self._expect_a_worker()
        async with _background() as tasks:
            await tasks.start(self._keep_shift)
            yield self

    async def play(self, job: Job, tape: Tape, ticket: Ticket) -> Played:
        if played := self._collected.pop(job.seed.id, None):
            return played
        async with self._jobs:
            await self._backends.acquire()
            line = _Line(ticket, self._backends)
            try:
                with self._link.explained():
                    outcome = await self._send(job, tape, line)
            finally:
                line.hang_up()
        if isinstance(outcome, Stop):
            raise outcome.error
        return outcome

    async def _send(self, job: Job, tape: Tape, ticket: Ticket) -> Played | Stop:
        bench, journal, scope = self._bench, self._journal, job.seed.id
        limited = any(limit for _, limit in bench.campaign.budget)
        limited |= any(gate.pacer.has_limit for gate in bench.gates.values())
        steps, rules = tuple(journal.steps(scope)), tuple(bench.rulebook.rules)
        order = await self._link.pack(
            Order(job=job, shift=self._shift, rules=rules, steps=steps, needs_permits=limited)
        )
        workflow = self._new_id()
        dispatch = Dispatch(workflow=workflow, scope=scope, needs_permits=limited)
        account = Account(dispatch, journal, tape, ticket, bench.gates)
        account.save()
        await journal.flush()
        try:
            await self._link.start_job(workflow, order)
            async with _background() as permits:
                await self._follow(account, permits)
        finally:
            with anyio.move_on_after(_RECALL_SECONDS, shield=True), suppress(RPCError):
                await self._recall(account)
        return account.outcome or Stop(
            budget=False,
            cause=f"The workflow {workflow} was stopped from outside, or lost its worker {MAX_TRIES} times.",
            fix="See the workers' logs. If they are alive but busy, raise `temporal.failover`. Then resume the run.",
        )

    async def _follow(self, account: Account, permits: TaskGroup | None = None) -> None:
        """Reads a job's letters until it ends. Requests are answered only if there is a group to do it in."""
        asking: list[anyio.CancelScope] = []
        async for signal in self._link.signals(account.dispatch.workflow, after=account.dispatch.read):
            if signal.name != LETTER:
                continue
            self._heard, tried = time.monotonic(), account.dispatch.try_number
            requests = await account.read(signal.number, await self._link.unpack(signal.packed, Letter))
            while asking and account.dispatch.try_number != tried:
                asking.pop().cancel()
            if account.outcome:
                return
            for request in requests:
                if permits:
                    asking.append(anyio.CancelScope())
                    permits.start_soon(self._answer, account, account.dispatch.try_number, request, asking[-1])

    async def _answer(self, account: Account, try_number: int, request: Request, scope: anyio.CancelScope) -> None:
        workflow, began = account.dispatch.workflow, time.monotonic()
        answer = Answer(try_number=try_number, id=request.id, outcome=None)

        async def remind(still_waiting: Answer) -> None:
            while True:
                await anyio.sleep(REMINDER_SECONDS)
                await self._link.signal(workflow, ANSWER, still_waiting)

        with scope:
            async with _background() as reminders:
                reminders.start_soon(remind, answer)
                try:
                    answer = answer.but(outcome=await account.permit(try_number, request))
                except (BudgetSpent, Halt) as error:
                    answer = answer.but(outcome=Stop.of(error))
            await self._link.signal(workflow, ANSWER, answer.but(waited=time.monotonic() - began))

    async def _recall(self, account: Account) -> None:
        """Stops a job that has not ended, and reads the rest of its history."""
        whole = False
        try:
            if not account.outcome:
                async with self._recalls:
                    await self._link.terminate(account.dispatch.workflow)
                    await self._follow(account)
            whole = True
        finally:
            account.close(whole=whole)

    async def _collect(self, keep: Callable[[Attempt], None]) -> None:
        """Takes in what the workers did since the last coordinator died. Unfinished jobs go on from their tapes."""
        journal, ticket, stopped = self._journal, _Unattended(self._journal, keep), False
        if last := journal.get(Shift):
            await self._link.terminate(last.workflow)
        for dispatch in [dispatch for dispatch in journal.all(Dispatch) if not dispatch.closed]:
            account = Account(dispatch, journal, Tape(journal, dispatch.scope), ticket, gates={})
            await self._recall(account)
            stopped |= not account.outcome
            if isinstance(account.outcome, Played):
                self._collected[dispatch.scope] = account.outcome
                ticket.found(account.outcome)
        self._bench.ledger.carry_over(journal.spend(), journal.most_tokens(), seconds=0)
        if stopped and self._one_backend:
            await anyio.sleep(_RESET_SECONDS)

    async def _keep_shift(self, *, task_status: TaskStatus[None]) -> None:
        """Until cancelled, with an eye on whether any worker is left."""
        link, quiet = self._link, min(_QUIET_SECONDS, self._link.settings.wait)
        self._journal.put(Shift(workflow=self._shift))
        try:
            with link.explained():
                await link.start_shift(self._shift)
            task_status.started()
            while True:
                await anyio.sleep(quiet)
                if self._jobs.value < link.settings.max_jobs and time.monotonic() - self._heard > quiet:
                    await self._expect_a_worker()
        finally:
            with anyio.move_on_after(_RECALL_SECONDS, shield=True), suppress(RPCError):
                await link.terminate(self._shift)

    def _new_id(self) -> str:
        return f"redwave-{self._journal.folder.name}-{secrets.token_hex(8)}"

    async def _expect_a_worker(self) -> None:
        link, asked = self._link, time.monotonic()
        with link.explained():
            if not await link.ping() and self._heard < asked:
                waited = f"on the task queue `{link.settings.task_queue}` in {link.settings.wait:g} s"
                raise link.badge.no_worker(await link.lobby(), waited, self._bench.campaign.document.name)


@asynccontextmanager
async def _background() -> AsyncIterator[TaskGroup]:
    """Tasks that end with the block. The first error is raised as itself, so that callers can catch it."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel_scope.cancel()
    except ExceptionGroup as errors:
        raise first_error(errors) from None


class _Line:
    """A ticket that also frees the backend."""

    def __init__(self, ticket: Ticket, backends: anyio.Semaphore) -> None:
        self._ticket, self._backends, self._talking = ticket, backends, True

    def found(self, played: Played) -> None:
        self._ticket.found(played)

    def hang_up(self) -> None:
        if self._talking:
            self._talking = False
            self._backends.release()
            self._ticket.hang_up()


class _Unattended:
    """The ticket of a job that no pool waits for. Its evidence is kept even if the budget never lets it go on."""

    def __init__(self, journal: Journal, keep: Callable[[Attempt], None]) -> None:
        self._journal, self._keep = journal, keep

    def found(self, played: Played) -> None:
        attempt, earlier = played.attempt, self._journal.get(Attempt, played.attempt.id)
        if attempt.evidence and attempt.seed.wave and not (earlier and earlier.finished):
            self._keep(attempt.but(finished=False))

    def hang_up(self) -> None:
        pass
