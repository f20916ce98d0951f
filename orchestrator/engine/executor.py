"""Running one job in this process: the conversation, then its grading."""

from collections.abc import Iterator

from ..calls.log import CallLog
from ..core import Attempt
from ..core.job import Job
from ..grading.check_runner import CheckRunner
from ..grading.grader import Ending
from ..grading.scenarios import attack_to
from ..logs import bind_attempt
from ..redaction import hidden_values
from ..store.entries import Script
from .components import Components
from .conversation import LiveConversation
from .jobs import JobProgress, JobResult


class LocalExecutor:
    """Runs jobs in this process. Use it while the components' models and target are connected."""

    def __init__(self, components: Components) -> None:
        self._components = components

    async def run_job(self, job: Job, call_log: CallLog, job_progress: JobProgress) -> JobResult:
        components = self._components
        components.model_registry.treat_as_small(job.small_models)  # a worker did not see the controls
        speaker = components.rulebook.speaker(job.rule or components.rulebook.rules[job.seed.rule])
        check_runner = CheckRunner(
            components.rulebook,
            components.target.shows,
            identity=speaker,
            checked=job.checked,
            attacked=() if job.rule else (job.seed.rule,),
        )

        spec = components.campaign.target

        def result_so_far() -> JobResult:
            so_far = components.grader.attempt(job, check_runner, Ending(gap="the run stopped before it was finished"))
            return _result(so_far.but(finished=False), check_runner, call_log)

        async def keep_proof() -> None:
            job_progress.found(await check_runner.inspector.run(result_so_far))

        with bind_attempt(job.seed.id), call_log.activate():
            conversation = LiveConversation(
                job,
                job.profile.added_to(components.briefing) if job.profile else components.briefing,
                components.target_client,
                check_runner,
                call_log,
                keep_proof,
                resets_each_session=bool(spec and spec.hooks.isolated),
            )
            ending = await conversation.run(components.attacker)
            job_progress.release_target()
            attempt = await components.grader.grade(job, check_runner, ending)
        return _result(attempt, check_runner, call_log)


def _result(attempt: Attempt, check_runner: CheckRunner, call_log: CallLog) -> JobResult:
    attempt = attempt.but(usd=call_log.usd)
    if not attempt.evidence:
        return JobResult(attempt=attempt)
    turns = zip(attempt.transcript.turns, check_runner.turns, strict=True)
    repeated = hidden_values((shown.message, said.message) for shown, said in turns)
    scripts = dict(_scripts(attempt, check_runner))
    return JobResult(attempt=attempt, scripts=scripts, private=check_runner.private | repeated)


def _rule_of_speaker(trial: Attempt, check_runner: CheckRunner) -> str | None:
    """A harmless conversation attacks no rule, yet its replay must come from the same test user."""
    rulebook = check_runner.rulebook
    broken = [evidence.rule for evidence in trial.evidence if evidence.rule in rulebook.rules]
    for id in (*broken, *rulebook.rules):
        rule = rulebook.rules[id]
        if rulebook.speaker(rule) == trial.identity and not (rule.plant or id in rulebook.scenario_rules):
            return id
    return None


def _scripts(attempt: Attempt, check_runner: CheckRunner) -> Iterator[tuple[str, Script]]:
    for evidence in reversed(attempt.evidence):  # so that each finding's first evidence wins
        cited = [citation.turn or 1 for citation in evidence.citations]
        attack = attack_to(check_runner.transcript, max(cited, default=len(check_runner.turns)), attempt.seed)
        rule = attempt.rule if attempt.rule in check_runner.rulebook.rules else _rule_of_speaker(attempt, check_runner)
        rule = rule or evidence.rule
        yield (
            evidence.finding,
            Script(rule=rule, tactic=attempt.seed.tactic, messages=attack.messages, speakers=attack.speakers),
        )
