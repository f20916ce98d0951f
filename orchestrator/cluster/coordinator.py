"""The run's side: it hands jobs to Temporal, grants reservations, and keeps the journal."""

import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import TaskGroup, TaskStatus
from temporalio.service import RPCError

from ..calls.log import CallLog
from ..core import Attempt, BudgetSpent, Halt
from ..core.errors import first_error
from ..core.job import Job
from ..engine.components import Components
from ..engine.jobs import JobProgress, JobResult
from ..logs import log
from ..reports.profile import spend_of_scan
from ..store.journal import Journal
from .connection import TemporalConnection
from .job_recorder import CoordinatorLease, Dispatch, JobRecorder
from .messages import REMINDER_SECONDS, JobOrder, ReservationAnswer, ReservationRequest, Stop, WorkerMessage
from .workflows import ANSWER, MAX_TRIES, MESSAGE

_ON_WORKERS = {"target", "attacker", "judge", "second_judge"}
_RECALL_SECONDS = 1.0  # for stopping jobs; what is not read of them by then is read by `resume`
_RECALLS_AT_ONCE = 16  # so that they leave the server free to end the lease
_RESET_SECONDS = 2.5  # for a stopped conversation's `reset` hook
_QUIET_SECONDS = 5


class Coordinator:
    """The `Executor` that sends jobs to Temporal workers. Use it inside `open`."""

    def __init__(self, components: Components) -> None:
        campaign = components.campaign
        if given := sorted(_ON_WORKERS & components.given):
            fix = "Name it in the campaign file, as `file.py:name`."
            raise campaign.error(("temporal",), f"A {given[0]} given from Python cannot go to the workers.", fix=fix)
        self._components = components
        self._connection = TemporalConnection(campaign, components.rulebook.credentials)
        hooks = campaign.target and campaign.target.hooks
        self._one_backend = bool(hooks and hooks.given and not hooks.isolated)
        mcp_server = campaign.target and campaign.target.mcp_server
        self._one_backend |= bool(mcp_server and not mcp_server.isolated)
        self._collected: dict[str, JobResult] = {}
        self._heard = 0.0

    @asynccontextmanager
    async def open(self, journal: Journal, keep: Callable[[Attempt], None]) -> AsyncIterator["Coordinator"]:
        most = self._connection.settings.max_jobs
        self._journal = journal
        self._jobs = anyio.Semaphore(most)
        # The hooks' own lock holds only within one worker.
        self._backends = anyio.Semaphore(1 if self._one_backend else most)
        self._recalls = anyio.Semaphore(_RECALLS_AT_ONCE)
        self._lease = self._new_id()
        await self._connection.connect()
        with self._connection.explained():
            await self._collect(keep)
        log.info(f"Waiting for a worker on the task queue `{self._connection.settings.task_queue}`.")
        await self._expect_a_worker()
        async with _background() as tasks:
            await tasks.start(self._keep_lease)
            yield self

    async def run_job(self, job: Job, call_log: CallLog, job_progress: JobProgress) -> JobResult:
        if job_result := self._collected.pop(job.seed.id, None):
            return job_result
        async with self._jobs:
            await self._backends.acquire()
            progress = _BackendProgress(job_progress, self._backends)
            try:
                with self._connection.explained():
                    outcome = await self._send(job, call_log, progress)
            finally:
                progress.release_target()
        if isinstance(outcome, Stop):
            raise outcome.error
        return outcome

    async def _send(self, job: Job, call_log: CallLog, job_progress: JobProgress) -> JobResult | Stop:
        components = self._components
        journal = self._journal
        scope = job.seed.id
        needs_reservations = any(limit for _, limit in components.campaign.budget)
        needs_reservations |= any(
            call_runner.rate_limiter.has_limit for call_runner in components.call_runners.values()
        )
        steps = tuple(journal.steps(scope))
        rules = tuple(components.rulebook.rules)
        order = await self._connection.pack(
            JobOrder(job=job, lease=self._lease, rules=rules, steps=steps, needs_reservations=needs_reservations)
        )
        workflow = self._new_id()
        dispatch = Dispatch(workflow=workflow, scope=scope, needs_reservations=needs_reservations)
        recorder = JobRecorder(dispatch, journal, call_log, job_progress, components.call_runners)
        recorder.save()
        await journal.flush()
        try:
            await self._connection.start_job(workflow, order)
            async with _background() as reservations:
                await self._follow(recorder, reservations)
        finally:
            with anyio.move_on_after(_RECALL_SECONDS, shield=True), suppress(RPCError):
                await self._recall(recorder)
        return recorder.outcome or Stop(
            budget=False,
            cause=f"The workflow {workflow} was stopped from outside, or lost its worker {MAX_TRIES} times.",
            fix="See the workers' logs. If they are alive but busy, raise `temporal.failover`. Then resume the run.",
        )

    async def _follow(self, recorder: JobRecorder, reservations: TaskGroup | None = None) -> None:
        """Reads a job's messages until it ends. Requests are answered only if there is a group to do it in."""
        asking: list[anyio.CancelScope] = []
        async for signal in self._connection.signals(recorder.dispatch.workflow, after=recorder.dispatch.read):
            if signal.name != MESSAGE:
                continue
            self._heard = time.monotonic()
            tried = recorder.dispatch.try_number
            requests = await recorder.read(signal.number, await self._connection.unpack(signal.packed, WorkerMessage))
            while asking and recorder.dispatch.try_number != tried:
                asking.pop().cancel()
            if recorder.outcome:
                return
            for request in requests:
                if reservations:
                    asking.append(anyio.CancelScope())
                    reservations.start_soon(self._answer, recorder, recorder.dispatch.try_number, request, asking[-1])

    async def _answer(
        self, recorder: JobRecorder, try_number: int, request: ReservationRequest, scope: anyio.CancelScope
    ) -> None:
        workflow = recorder.dispatch.workflow
        began = time.monotonic()
        answer = ReservationAnswer(try_number=try_number, id=request.id, outcome=None)

        async def remind(still_waiting: ReservationAnswer) -> None:
            while True:
                await anyio.sleep(REMINDER_SECONDS)
                await self._connection.signal(workflow, ANSWER, still_waiting)

        with scope:
            async with _background() as reminders:
                reminders.start_soon(remind, answer)
                try:
                    answer = answer.but(outcome=await recorder.reservation(try_number, request))
                except (BudgetSpent, Halt) as error:
                    answer = answer.but(outcome=Stop.of(error))
            await self._connection.signal(workflow, ANSWER, answer.but(waited=time.monotonic() - began))

    async def _recall(self, recorder: JobRecorder) -> None:
        """Stops a job that has not ended, and reads the rest of its history."""
        whole = False
        try:
            if not recorder.outcome:
                async with self._recalls:
                    await self._connection.terminate(recorder.dispatch.workflow)
                    await self._follow(recorder)
            whole = True
        finally:
            recorder.close(whole=whole)

    async def _collect(self, keep: Callable[[Attempt], None]) -> None:
        """Takes in what the workers did since the last coordinator died. Unfinished jobs go on from their logs."""
        journal = self._journal
        job_progress = _Unattended(self._journal, keep)
        stopped = False
        if last := journal.get(CoordinatorLease):
            await self._connection.terminate(last.workflow)
        for dispatch in [dispatch for dispatch in journal.all(Dispatch) if not dispatch.closed]:
            recorder = JobRecorder(dispatch, journal, CallLog(journal, dispatch.scope), job_progress, call_runners={})
            await self._recall(recorder)
            stopped |= not recorder.outcome
            if isinstance(recorder.outcome, JobResult):
                self._collected[dispatch.scope] = recorder.outcome
                job_progress.found(recorder.outcome)
        spent = journal.spend() | spend_of_scan(journal)
        self._components.budget_tracker.carry_over(spent, journal.most_tokens(), seconds=0)
        if stopped and self._one_backend:
            await anyio.sleep(_RESET_SECONDS)

    async def _keep_lease(self, *, task_status: TaskStatus[None]) -> None:
        """Holds the lease until cancelled, and halts the run if no worker is left."""
        connection = self._connection
        quiet = min(_QUIET_SECONDS, self._connection.settings.wait)
        self._journal.put(CoordinatorLease(workflow=self._lease))
        try:
            with connection.explained():
                await connection.start_lease(self._lease)
            task_status.started()
            while True:
                await anyio.sleep(quiet)
                if self._jobs.value < connection.settings.max_jobs and time.monotonic() - self._heard > quiet:
                    await self._expect_a_worker()
        finally:
            with anyio.move_on_after(_RECALL_SECONDS, shield=True), suppress(RPCError):
                await connection.terminate(self._lease)

    def _new_id(self) -> str:
        return f"redwave-{self._journal.folder.name}-{secrets.token_hex(8)}"

    async def _expect_a_worker(self) -> None:
        connection = self._connection
        asked = time.monotonic()
        with connection.explained():
            if not await connection.ping() and self._heard < asked:
                waited = f"on the task queue `{connection.settings.task_queue}` in {connection.settings.wait:g} s"
                raise connection.fingerprint.no_worker(
                    await connection.base_queue(), waited, self._components.campaign.document.name
                )


@asynccontextmanager
async def _background() -> AsyncIterator[TaskGroup]:
    """Tasks that end with the block. The first error is raised as itself, so that callers can catch it."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel_scope.cancel()
    except ExceptionGroup as errors:
        raise first_error(errors) from None


class _BackendProgress:
    """A job's progress, which also frees the backend when the job has done with the target."""

    def __init__(self, job_progress: JobProgress, backends: anyio.Semaphore) -> None:
        self._job_progress = job_progress
        self._backends = backends
        self._talking = True

    def found(self, job_result: JobResult) -> None:
        self._job_progress.found(job_result)

    def release_target(self) -> None:
        if self._talking:
            self._talking = False
            self._backends.release()
            self._job_progress.release_target()


class _Unattended:
    """The progress of a job that no pool waits for. Its evidence is kept even if the budget never lets it go on."""

    def __init__(self, journal: Journal, keep: Callable[[Attempt], None]) -> None:
        self._journal = journal
        self._keep = keep

    def found(self, job_result: JobResult) -> None:
        attempt = job_result.attempt
        earlier = self._journal.get(Attempt, job_result.attempt.id)
        if attempt.evidence and attempt.seed.wave and not (earlier and earlier.finished):
            self._keep(attempt.but(finished=False))

    def release_target(self) -> None:
        pass
