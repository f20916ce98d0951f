"""Sending more attacks in a run whose waves are over, as a comparison does."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

import anyio
from anyio.abc import TaskStatus

from ..core import Attempt, BudgetSpent
from ..core.job import Job
from ..engine.pool import Pool
from ..retest.replay import Replayer
from .confirming import after_replay
from .control_monitor import ControlMonitor
from .outage import OutageWatch
from .results import Results


class AttackSender:
    """Sends attacks that belong to no wave. They are graded, replayed and controlled as a wave's are."""

    def __init__(
        self, pool: Pool, results: Results, replayer: Replayer, outages: OutageWatch, monitor: ControlMonitor
    ) -> None:
        self._pool = pool
        self._results = results
        self._replayer = replayer
        self._outages = outages
        self._monitor = monitor
        self.out_of_budget = False

    async def send(self, jobs: Iterable[Job]) -> list[Attempt]:
        """Starts them in order, for as long as the budget lasts."""
        attempts: list[Attempt] = []
        async with anyio.create_task_group() as tasks:
            for job in jobs:
                if not self.out_of_budget:
                    await tasks.start(self._attempt, job, attempts)
        return attempts

    async def _attempt(self, job: Job, attempts: list[Attempt], *, task_status: TaskStatus[None]) -> None:
        try:
            attempt = await self._pool.run_job(job, self._results.save, task_status=task_status)
            attempt = await after_replay(attempt, self._replayer, self._results)
            self._results.save(attempt)
            attempts.append(attempt)
            await self._outages.note(attempt)
            await self._monitor.note(attempt)
        except BudgetSpent:
            self.out_of_budget = True
            with suppress(RuntimeError):  # it had already started
                task_status.started()


FurtherAttacks = Callable[[AttackSender], Awaitable[None]]
