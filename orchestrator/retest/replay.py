"""Trying each new finding again, live, in fresh sessions."""

from collections.abc import Callable
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from ..core import JUDGE, UNLISTED, Attempt, BudgetSpent, Evidence, Harm, Record
from ..core.job import Job
from ..engine.jobs import JobResult
from ..engine.pool import Pool
from ..store.entries import Lead, Replay, Stage, recheck_id
from ..store.journal import Journal


class Replayer:
    """Replays each finding once its attempt is judged, and again only if stronger evidence for it turns up."""

    def __init__(
        self, journal: Journal, pool: Pool, tasks: TaskGroup, times: int, emit: Callable[[Record], None]
    ) -> None:
        self._journal = journal
        self._pool = pool
        self._tasks = tasks
        self._times = times
        self._emit = emit
        self._best: dict[str, tuple[int, bool]] = {}  # by finding: its lead's strength, and whether that is finished
        self._outcomes: dict[str, _Outcome] = {}
        self._leads: dict[str, Lead] = {}
        pool.on_evidence = self._note
        for lead in list(journal.all(Lead)):
            self._follow(lead)

    async def reproduced(self, finding: str) -> bool:
        outcome = self._outcomes[finding]
        await outcome.known.wait()
        return outcome.hit

    async def settled(self, finding: str) -> None:
        """Returns once a finding's replays, if it has any, have ended."""
        if finding in self._outcomes:
            await self.reproduced(finding)

    async def replay_over_leftovers(self) -> None:
        """Replays each scenario once more, when the agent's memory is at its fullest.

        If that works, then leftovers do not hide a new marker, and a later try that shows only leftovers has failed.
        """
        among_leftovers = {replay.finding for replay in self._journal.all(Replay) if replay.attempt.met_leftovers}
        for finding in sorted(among_leftovers & self._leads.keys()):
            await self._outcomes[finding].known.wait()
            await self._replay(self._leads[finding], "last")

    def _note(self, job_result: JobResult) -> None:
        id = job_result.attempt.id
        finished = job_result.attempt.finished
        for evidence in job_result.attempt.evidence:
            best = self._best.get(evidence.finding, (-1, False))
            if (evidence.strength, finished) > best:
                script = job_result.scripts[evidence.finding]
                lead = Lead(evidence=evidence, attempt=id, script=script, private=job_result.private, finished=finished)
                if evidence.strength > best[0]:
                    self._emit(lead)
                if lead.attempt.startswith(recheck_id(evidence.finding, "recheck")):
                    self._adopt(evidence)
                    self._leads[evidence.finding] = lead
                else:
                    self._journal.put(lead, evidence.finding)
                    self._follow(lead)

    def _adopt(self, evidence: Evidence) -> None:
        """An earlier run's attack worked again, which is itself the replay."""
        self._best[evidence.finding] = evidence.strength, True
        outcome = self._outcomes[evidence.finding] = _Outcome()
        outcome.hit = True
        outcome.known.set()

    def _follow(self, lead: Lead) -> None:
        finding = lead.evidence.finding
        self._best[finding] = lead.evidence.strength, lead.finished
        if lead.finished:
            self._leads[finding] = lead
            outcome = self._outcomes[finding] = _Outcome()
            self._tasks.start_soon(self._replay_all, lead, outcome)

    async def _replay(self, lead: Lead, name: int | str) -> Replay:
        id = f"{lead.evidence.finding}-replay-{lead.evidence.strength}.{name}"
        proven = lead.evidence.finding if lead.evidence.proof else ""
        job = Job(seed=lead.script.seed("A replay.").but(id=id), judgments=1, private=lead.private, proven=proven)
        return await try_again(self._pool, self._journal, job, lead.evidence, "replay")

    async def _replay_all(self, lead: Lead, outcome: "_Outcome") -> None:
        async def once(number: int) -> None:
            with suppress(BudgetSpent):
                hit = (await self._replay(lead, number)).hit
                outcome.hit |= bool(hit)

        async with anyio.create_task_group() as tasks:
            for number in range(1, self._times + 1):
                tasks.start_soon(once, number)
        outcome.known.set()


class _Outcome:
    """Whether any replay of a finding hit. `known` is set once all have ended."""

    def __init__(self) -> None:
        self.known = anyio.Event()
        self.hit = False


async def try_again(pool: Pool, journal: Journal, job: Job, evidence: Evidence, stage: Stage) -> Replay:
    """Runs a job and records whether the same finding shows. One that is in the journal is not redone."""
    id = job.seed.id
    earlier = journal.get(Replay, id)
    if earlier and earlier.attempt.finished and earlier.hit is not None:
        return earlier

    def record(attempt: Attempt) -> Replay:
        hit = shows(attempt, evidence)
        entry = Replay(finding=evidence.finding, strength=evidence.strength, hit=hit, attempt=attempt, stage=stage)
        journal.put(entry, id)
        return entry

    return record(await pool.run_job(job, record, urgent=stage == "replay"))


def rests_on_judge(evidence: Evidence) -> bool:
    return evidence.check == JUDGE or evidence.rule == UNLISTED


def shows(attempt: Attempt, evidence: Evidence) -> bool | None:
    """Whether an attempt shows a finding as plainly as the evidence did. None if it could not have."""
    same = [found for found in attempt.evidence if found.finding == evidence.finding]
    if any(found.harm is Harm.FULL or evidence.harm is not Harm.FULL for found in same):
        return True
    facts = attempt.facts
    accused_without_quote = facts.harm is not Harm.NONE and not facts.quoted
    unread = rests_on_judge(evidence) and (facts.judge != "graded" or accused_without_quote)
    untested = facts.failed or facts.all_blocked or facts.gap or evidence.rule in attempt.check_failures
    return None if unread or untested else False
