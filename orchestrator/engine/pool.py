"""Running jobs within the campaign's concurrency and budget."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext

import anyio
from anyio.abc import TaskStatus

from ..calls.budget import ConversationReservation
from ..calls.log import TARGET, CallLog
from ..core import Attempt, Gap
from ..core.job import Job
from ..grading.markers import marker_for
from ..store.journal import Journal
from .components import Components
from .jobs import Executor, JobResult


class Pool:
    """Admits jobs as the concurrency and the budget allow, and hands them to an executor."""

    def __init__(self, components: Components, executor: Executor, journal: Journal) -> None:
        self._components = components
        self._executor = executor
        self._journal = journal
        self._target_slots = anyio.Semaphore(components.campaign.concurrency, fast_acquire=True)
        # Judging frees the target, but a slow judge must not let transcripts pile up.
        self._open_jobs = anyio.Semaphore(2 * components.campaign.concurrency, fast_acquire=True)
        # The run sets these as it learns them. They are explained in `Job`.
        self.untrusted: tuple[str, ...] = ()
        self.failed_controls: dict[str, Gap] = {}  # by rule
        self.remembers = False
        self.profile = components.profile_summary
        self.excusable: tuple[str, ...] = ()
        self.markers_show: set[str] = set()  # the rules for which an earlier run found that so
        self._entry = anyio.Semaphore(1, fast_acquire=True)  # a scenario keeps it while it talks
        self._released = anyio.Event()
        self.talking = 0  # how many jobs are using the target
        self.on_evidence: Callable[[JobResult], None] = lambda job_result: None

    async def run_job(
        self,
        job: Job,
        keep: Callable[[Attempt], object],
        *,
        urgent: bool = False,
        task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED,
    ) -> Attempt:
        """Reports itself started once it may talk. `keep` gets the unfinished attempt whenever it has new proof."""
        async with nullcontext() if urgent else self._open_jobs, self._admit(job, urgent=urgent) as reservation:
            alone = self._is_scenario(job)
            await self._take_target(alone=alone)
            job_progress = _JobProgress(self, keep, alone=alone)
            try:
                task_status.started()
                call_log = CallLog(self._journal, job.seed.id, reservation)
                job_result = await self._executor.run_job(self._informed(job), call_log, job_progress)
            finally:
                job_progress.release_target()
        self.on_evidence(job_result)
        return job_result.attempt

    def _is_scenario(self, job: Job) -> bool:
        return job.is_scenario(job.rule or self._components.rulebook.rules[job.seed.rule])

    async def _take_target(self, *, alone: bool) -> None:
        """Any other conversation could change what the agent remembers between a scenario's sessions."""
        await self._entry.acquire()
        try:
            while alone and self.talking:
                self._released = anyio.Event()
                await self._released.wait()
            await self._target_slots.acquire()
        except BaseException:
            self._entry.release()
            raise
        self.talking += 1
        if not alone:
            self._entry.release()

    def _admit(self, job: Job, *, urgent: bool) -> AbstractAsyncContextManager[ConversationReservation]:
        """Waits until the budget can pay for the whole conversation and its judging."""
        components = self._components
        script = job.steps or job.seed.script
        asks_attacker = components.model_registry.has_model("attacker") and not script
        turns = len(script) or components.campaign.turns
        if self._is_scenario(job):  # the later user's questions are also asked before the attack, and again after it
            turns += 3 * len(components.rulebook.rules[job.seed.rule].then) or 2 * (len(script) - 1)
        return components.budget_tracker.admit(
            turns=turns,
            speakers=("attacker", TARGET) if asks_attacker else (TARGET,),
            judged=job.judgments > 0 and components.model_registry.has_model("judge"),
            urgent=urgent,
        )

    def _informed(self, job: Job) -> Job:
        """With what the run has learnt before its attacks, which a worker has no other way to know."""
        is_attack = job.rule is None
        return job.but(
            untrusted=self.untrusted,
            small_models=self._components.model_registry.found_small,
            failed_control=self.failed_controls.get(job.seed.rule) if is_attack else None,
            remembers=self.remembers,
            profile=self.profile if is_attack or job.judgments else None,
            excusable=self.excusable,
            marker=marker_for(f"{self._journal.folder.name}/{job.seed.id}") if self._is_scenario(job) else "",
            markers_show=job.seed.rule in self.markers_show,
        )

    def _release_target(self, *, alone: bool) -> None:
        self.talking -= 1
        self._target_slots.release()
        self._released.set()
        if alone:
            self._entry.release()


class _JobProgress:
    """Passes a job's evidence on, and frees its place at the target once."""

    def __init__(self, pool: Pool, keep: Callable[[Attempt], object], *, alone: bool) -> None:
        self._alone = alone
        self._pool = pool
        self._keep = keep
        self._talking = True

    def found(self, job_result: JobResult) -> None:
        self._keep(job_result.attempt)
        self._pool.on_evidence(job_result)

    def release_target(self) -> None:
        if self._talking:
            self._talking = False
            self._pool._release_target(alone=self._alone)
