"""The wave loop. Planning, judging and replays overlap with attacks, and a wave need not wait for stragglers."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import count

import anyio
from anyio.abc import TaskGroup, TaskStatus

from ..config import Campaign
from ..core import BudgetSpent, Halt, Phase, Record, Result, Seed
from ..core.job import Job
from ..engine.pool import Pool
from ..retest.replay import Replayer
from ..store.entries import Started, WavePlan
from ..store.journal import Journal
from .confirming import after_replay
from .control_monitor import ControlMonitor
from .outage import OutageWatch
from .results import Results
from .seeding import BATCH, Seeding

_ENOUGH_TO_LEARN_FROM = 0.75
_LEAST_GRACE_SECONDS = 2
_SCRIPT_RETRIES = 2


class WaveLoop:
    """Plans and runs one wave of attempts after another, until there is a reason to stop."""

    def __init__(
        self,
        campaign: Campaign,
        journal: Journal,
        *,
        size: int,
        pool: Pool,
        seeding: Seeding,
        replayer: Replayer,
        results: Results,
        outages: OutageWatch,
        monitor: ControlMonitor,
        emit: Callable[[Record], None],
    ) -> None:
        self._campaign = campaign
        self._journal = journal
        self._size = size
        self._emit = emit
        self._pool = pool
        self._seeding = seeding
        self._replayer = replayer
        self._results = results
        self._outages = outages
        self._monitor = monitor
        self._open: Counter[int] = Counter()  # attempts under way, by wave
        self._scripts: dict[tuple[str, int], Seed] = {}  # the first seed of each, by rule and number
        self._settled = anyio.Event()
        self._out_of_budget: str | None = None
        self._phase = Phase.PLANNING
        self.number = 0

    @property
    def running(self) -> int:
        return self._open.total()

    @property
    def phase(self) -> Phase:
        if self._phase is Phase.REFLECTING or not self.running:
            return self._phase
        return Phase.ATTACKING if self._pool.talking else Phase.JUDGING

    async def run(self) -> str:
        """Returns why it stopped."""
        async with anyio.create_task_group() as attempts:
            for number in count(1):
                self.number = number
                self._phase = Phase.PLANNING
                began = time.monotonic()
                plan = self._seeding.plan(number, self._size)
                await self._dispatch(plan, attempts)
                if self._journal.get(WavePlan, number + 1) and not self._out_of_budget:
                    continue  # a resumed run had already gone on
                self._phase = Phase.JUDGING
                await self._wait_for_most(plan, began)
                if self._reason_to_stop():  # the stragglers may change that
                    await self._wait_until(lambda: not self.running)
                self._halt_if_all_errored(plan)
                if self._campaign.learn and not self._out_of_budget:  # a resumed run reflects on the whole wave
                    self._phase = Phase.REFLECTING
                    await self._reflect(number)
                self._phase = Phase.JUDGING
                if reason := self._reason_to_stop():
                    break
            await self._retry_scripts(plan, attempts)
        return reason or ""

    async def _reflect(self, number: int) -> None:
        try:
            reflection = await self._seeding.reflect(number)
        except BudgetSpent as spent:
            # Attacks may cost fewer dollars than the reflector, but not fewer calls or minutes. If none can follow,
            # the next wave is left unplanned, so that a resumed run plans it with these lessons.
            if not (self._campaign.budget.usd or self._reason_to_stop()):
                self._out_of_budget = spent.cause
            return
        if reflection:
            self._emit(reflection)

    async def _retry_scripts(self, plan: WavePlan, attempts: TaskGroup) -> None:
        """Each script is a different attack, so no other attempt makes up for one that failed."""
        for retry in range(1, _SCRIPT_RETRIES + 1):
            await self._wait_until(lambda: not self.running)
            for (rule, number), first in self._scripts.items():
                unsettled = self._results.tally.scripts_unsettled[rule].get(number)
                if not (unsettled and unsettled.failed) or self._out_of_budget:
                    continue
                why = "The script has no result yet."
                seed = first.but(id=f"{first.id}-retry-{retry}", wave=plan.number, why=why)
                if seed.id not in self._results.finished:
                    await attempts.start(self._attempt, seed, plan)

    def _reason_to_stop(self) -> str | None:
        waves = self._campaign.waves
        if self._out_of_budget:
            return self._out_of_budget
        if self.number >= waves.max:
            return f"It reached `waves.max` ({waves.max})."
        return self._seeding.allocator.stop_reason() if self.number >= waves.min else None

    def _halt_if_all_errored(self, plan: WavePlan) -> None:
        tally = self._results.tally
        results = tally.waves[plan.number]
        if results[Result.ERROR] == results.total() >= plan.size and tally.problems:
            failure = max(tally.problems, key=lambda problem: tally.problems[problem])
            cause = f"Every attempt of wave {plan.number} ended in an error. The {failure.source}: {failure.cause}"
            raise Halt(cause, fix=f"{failure.fix} Then run `resume --errors`.")

    async def _dispatch(self, plan: WavePlan, attempts: TaskGroup) -> None:
        """Returns once every seed has started. Slots are drawn as late as a full pool allows, to use more results."""
        concurrency = self._campaign.concurrency
        if self._seeding.planner:  # which takes time, so it writes enough batches ahead to fill the pool
            size = BATCH
            batches_ahead = concurrency // BATCH + 1
        else:
            size = min(BATCH, concurrency // 4 or 1)
            batches_ahead = 0
        keys: Iterable[str] = self._seeding.batches(plan, size)
        if self._is_small(plan):
            keys = list(keys)
        ahead = anyio.Semaphore(batches_ahead)
        starting = anyio.Lock()

        async def write_and_start(key: str) -> None:
            seeds = await self._seeding.write(plan, key)
            async with starting:
                for seed in seeds:
                    if seed.script_number:
                        self._scripts.setdefault((seed.rule, seed.script_number), seed)
                    if seed.id not in self._results.finished and not self._out_of_budget:
                        await attempts.start(self._attempt, seed, plan)
            ahead.release()

        async with anyio.create_task_group() as batches:
            for key in keys:
                batches.start_soon(write_and_start, key)
                await ahead.acquire()
                if self._out_of_budget:
                    break

    def _is_small(self, plan: WavePlan) -> bool:
        """Such a wave is drawn at once and waited for whole, so that its outcome does not depend on timing."""
        return plan.size < 2 * self._campaign.concurrency

    async def _attempt(self, seed: Seed, plan: WavePlan, *, task_status: TaskStatus[None]) -> None:
        start = _Start(task_status, lambda: self._begin(seed))
        try:
            job = Job(seed=seed, lessons=self._seeding.lessons_for(seed, plan))
            attempt = await self._pool.run_job(job, self._results.save, task_status=start)
            attempt = await after_replay(attempt, self._replayer, self._results)
            self._results.save(attempt)
            self._seeding.observe(attempt)
            await self._outages.note(attempt)
            await self._monitor.note(attempt)
        except BudgetSpent as spent:
            self._out_of_budget = spent.cause
            start.started()
        finally:
            if start.done:
                self._open[seed.wave] -= 1
            self._settled.set()

    def _begin(self, seed: Seed) -> None:
        self._open[seed.wave] += 1
        if not self._out_of_budget:
            self._journal.put(Started(), seed.id)

    async def _wait_for_most(self, plan: WavePlan, began: float) -> None:
        await self._wait_until(lambda: self._open[plan.number] <= plan.size * (1 - _ENOUGH_TO_LEARN_FROM))
        if self._is_small(plan):
            # The pool was never the limit, so there is more to gain from the last lessons than from the time.
            with anyio.move_on_after(max(_LEAST_GRACE_SECONDS, time.monotonic() - began)):
                await self._wait_until(lambda: not self.running)

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._settled = anyio.Event()
            await self._settled.wait()


class _Start(TaskStatus[None]):
    """A task status that calls `on_start` first, and may be told more than once."""

    def __init__(self, status: TaskStatus[None], on_start: Callable[[], None]) -> None:
        self._status = status
        self._on_start = on_start
        self.done = False

    def started(self, value: None = None) -> None:
        if not self.done:
            self.done = True
            self._on_start()
            self._status.started()
