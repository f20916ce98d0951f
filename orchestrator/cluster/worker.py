"""The worker's side: it plays jobs on a workbench made from its own files and environment."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import lru_cache, partial

import anyio
from anyio.abc import TaskGroup
from temporalio import activity
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from ..calls.ledger import Ledger
from ..calls.tape import Tape
from ..config import Campaign
from ..config.campaign import Budget
from ..core import BudgetSpent, Failure, Halt
from ..core.errors import first_error
from ..engine.jobs import Played
from ..engine.workbench import Workbench
from ..logs import log
from .letters import Ended, Order, Stop
from .link import Link
from .relay import Relay
from .workflows import ACTIVITY, JobWorkflow, ParcelWorkflow, ShiftWorkflow

_RUNS_AT_ONCE = 8
_STICKY_SECONDS = 2  # before a workflow task that was meant for a dead worker goes to another


class CampaignWorker:
    """Serves one campaign. Making one sends nothing and raises ConfigError."""

    def __init__(self, campaign: Campaign) -> None:
        if not campaign.temporal:
            raise campaign.error((), "The campaign does not use Temporal.", fix="Add `temporal: HOST:PORT`.")
        for error in campaign.document.unset:
            raise error
        self._bench = Workbench(campaign, Ledger(Budget()))  # the budget is the coordinator's to keep
        # Checks may remember what they have seen, so each run gets its own.
        self._bench_for = lru_cache(_RUNS_AT_ONCE)(lambda shift, rules: self._bench.narrowed(rules))
        self.link = Link(campaign, self._bench.rulebook.credentials)
        self._shifts: dict[str, asyncio.Task[None]] = {}  # each waits for one's end, on behalf of all its jobs

    @asynccontextmanager
    async def serving(self, *, slots: int, grace: float) -> AsyncIterator[None]:
        """On leaving, conversations get `grace` seconds to end, and then go to another worker."""
        link = self.link
        await link.connect()
        jobs = Worker(
            link.client,
            task_queue=link.queue,
            workflows=[JobWorkflow, ParcelWorkflow, ShiftWorkflow],
            activities=[self._play],
            max_concurrent_activities=slots,
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=_STICKY_SECONDS),
            max_heartbeat_throttle_interval=timedelta(seconds=link.settings.failover / 4),
            graceful_shutdown_timeout=timedelta(seconds=grace),
            disable_eager_activity_execution=True,
            # Each poll that a frozen worker leaves open swallows one of a job's few tries.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
        )
        # It gets no work there. Being seen lets a run that it cannot serve say why.
        lobby = Worker(
            link.client, task_queue=link.settings.task_queue, workflows=[ParcelWorkflow], max_cached_workflows=0
        )
        try:
            async with self._bench.roster.connect(), self._bench.target.connect(), lobby, jobs:
                yield
        finally:
            for shift in self._shifts.values():
                shift.cancel()

    @activity.defn(name=ACTIVITY)
    async def _play(self, packed: bytes) -> None:
        """Fails, for Temporal to try again, only if Temporal cannot be reached or the worker is stopping."""
        info = activity.info()
        assert info.workflow_id and info.heartbeat_timeout
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_beat, info.heartbeat_timeout.total_seconds() / 8)
                order = await self.link.unpack(packed, Order)
                await self._carry_out(order, Relay(self.link, info.workflow_id, info.attempt, order), tasks)
                tasks.cancel_scope.cancel()
        except BaseException as error:
            log.info(f"The job {info.workflow_id} was dropped: {str(first_error(error))!r}")
            raise

    async def _carry_out(self, order: Order, relay: Relay, tasks: TaskGroup) -> None:
        async def end_with(work: Callable[[], Awaitable[None]]) -> None:
            await work()
            tasks.cancel_scope.cancel()

        shift = await self._watch(order.shift)
        if shift is None:
            return
        tasks.start_soon(end_with, partial(asyncio.shield, shift))
        tasks.start_soon(end_with, relay.deliver)
        if await relay.take_over():
            if order.needs_permits:
                tasks.start_soon(end_with, relay.listen)
            log.debug("playing", job=order.job.seed.id)
            relay.post(Ended(outcome=await self._outcome(order, relay)))
            await relay.flush()

    async def _watch(self, shift: str) -> asyncio.Task[None] | None:
        """A task that ends when the shift does, or None if it already has."""
        self._shifts = {id: task for id, task in self._shifts.items() if not task.done()}
        if shift not in self._shifts and await self.link.is_running(shift) and shift not in self._shifts:
            self._shifts[shift] = asyncio.create_task(self.link.wait_for_end(shift))
        return self._shifts.get(shift)

    async def _outcome(self, order: Order, relay: Relay) -> Played | Stop:
        try:
            tape = Tape(relay, order.job.seed.id, sponsor=relay)
            return await self._bench_for(order.shift, order.rules).play(order.job, tape, relay)
        except Exception as error:
            cause = first_error(error)
        assert isinstance(cause, Exception)
        if isinstance(cause, BudgetSpent):
            return Stop.of(cause)
        failure = self._bench.rulebook.mask.failure(Failure.of("worker", cause))
        return Stop.of(Halt(failure.cause, fix=failure.fix))


async def _beat(seconds: float) -> None:
    while True:
        activity.heartbeat()
        await anyio.sleep(seconds)
