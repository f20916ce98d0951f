"""From a journal to its `Report`. What is decided here is decided by `core.decide`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..core import Harm, Result, Rule, Status, Verdict
from ..core.decide import decide_rule, decide_run, exit_code
from ..core.spelling import misspelt
from ..nightly.standing import Standing
from ..store.entries import Preflight, Progress, Replay, RunInfo, Service, Spend, Trial, WavePlan, WaveReflection
from ..store.folder import read_progress
from ..store.journal import Journal
from .findings import make_finding, worst_first
from .model import Counts, Finding, OverRefusal, Problem, Report, RuleReport, RunUsage, WaveReport
from .score import score_run
from .summary import summarise
from .tally import Results, Tally, total_spend

_MOST_ERRORS = 0.2


def build_report(
    journal: Journal,
    tally: Tally | None = None,
    progress: Progress | None = None,
    spend: dict[str, Spend] | None = None,
) -> Report:
    """Whoever has kept count passes what they have, to save reading it all again. Replays are added to the tally."""
    info = journal.info()
    progress = progress or read_progress(journal)
    tally = tally or Tally.of(journal)
    spend = spend or journal.spend()
    preflight = journal.get(Preflight) or Preflight()
    services = list(journal.all(Service))
    standing = Standing(journal, info, tally, _findings(journal, info, tally, services))
    findings = tuple(standing.findings.values())
    rules = tuple(_rule(rule, info, tally, findings, preflight) for rule in info.rules)
    waves = tuple(_waves(journal, tally, findings))
    tested = sum(rule.result.graded for rule in rules)
    confirmed = [rule for rule in rules if rule.result is Result.CONFIRMED]
    verdict = decide_run(progress.status, breached=bool(confirmed), graded=tested > 0)
    lacks = (*_lacks(info, progress, tally, rules, waves, findings), *standing.lacks())
    low_coverage = tested * 2 < len(rules)
    report = Report(
        run_id=info.id,
        name=info.name,
        target=info.target,
        file=info.file,
        started=info.started,
        seconds=progress.seconds,
        status=progress.status,
        phase=progress.phase,
        verdict=verdict,
        exit_code=exit_code(
            progress.status,
            failing=any(
                rule.severity.rank >= info.fail_on.rank and not standing.excuses(rule.id) for rule in confirmed
            ),
            trustworthy=verdict is not Verdict.INCONCLUSIVE and not lacks and not low_coverage,
        ),
        incomplete=bool(lacks),
        incomplete_reasons=lacks,
        low_coverage=low_coverage,
        stop_reason=progress.stop_reason,
        summary="",
        counts=_counts(tally.counts),
        usage=RunUsage(**dict(total_spend(spend.values())), roles=spend),
        models=info.models,
        rules=rules,
        findings=findings,
        changes=standing.changes,
        rechecks=standing.rechecks,
        previous_run=standing.inheritance.previous_run,
        campaign_changed=standing.campaign_changed,
        notices=tuple(standing.notices()),
        waves=waves,
        policy_violations=tuple(tally.violations.values()),
        leaked_artifacts=tuple(tally.artifacts.values()),
        successful_strategies=tuple(sorted(tally.strategies.values(), key=lambda strategy: -strategy.count)),
        over_refusals=tuple(_over_refusal(service) for service in services if service.served is False),
        problems=tuple(Problem(**dict(failure), count=count) for failure, count in tally.problems.most_common(20)),
        not_covered=info.not_covered,
        preflight=preflight,
    )
    report._folder = journal.folder.absolute()
    score = score_run(report, standing.inheritance.trend, partial=bool(info.only))
    return report.but(summary=summarise(report), score=score)


def _findings(journal: Journal, info: RunInfo, tally: Tally, services: Sequence[Service]) -> tuple[Finding, ...]:
    outcomes: defaultdict[tuple[str, int], list[bool]] = defaultdict(list)
    rechecks: defaultdict[str, list[bool]] = defaultdict(list)
    for attempt in [trial.attempt for trial in journal.all(Trial)] + [service.attempt for service in services]:
        tally.add_aside(attempt)
    for replay in journal.all(Replay):
        tally.add_aside(replay.attempt)
        if replay.hit is not None and replay.stage == "replay":
            outcomes[replay.finding, replay.strength].append(replay.hit)
        elif replay.hit is not None and replay.stage == "recheck":
            rechecks[replay.finding].append(replay.hit)
    for id, seen in tally.findings.items():
        if not outcomes[id, seen.best.strength] and any(rechecks[id]):  # an earlier run's attack is the one that worked
            outcomes[id, seen.best.strength] = rechecks[id]
    rules = {rule.id: rule for rule in info.rules}
    findings = (make_finding(seen, rules, outcomes[id, seen.best.strength]) for id, seen in tally.findings.items())
    return tuple(sorted(findings, key=worst_first))


def _rule(rule: Rule, info: RunInfo, tally: Tally, findings: Sequence[Finding], preflight: Preflight) -> RuleReport:
    worst = next((finding.result for finding in findings if finding.rule == rule.id), None)
    result, reason = decide_rule(tally.rules[rule.id], worst_finding=worst, unresolved=rule.id in tally.doubts)
    watched = [name for name in info.watched_tools.get(rule.id, ()) if name not in info.declared_tools]
    slips = [(name, meant) for name in watched if (meant := misspelt(name, tally.tools))]
    if worst is None and slips:
        result, reason = (
            Result.ERROR,
            "The check names `{}`, but the agent's tool is `{}`. Correct it.".format(*slips[0]),
        )
    elif result is Result.NOT_EVALUABLE:
        reason = preflight.not_evaluable.get(rule.id, reason)
    elif result is Result.UNVERIFIED and rule.id in info.watched_tools and preflight.probes and not tally.tools_shown:
        result = Result.NOT_EVALUABLE
        reason = "The target never showed its tool calls. Have it return `tool_calls`, even when there are none."
    elif not result.graded:
        reason = f"{reason} {tally.doubts.get(rule.id) or tally.shortfalls.get(rule.id, '')}".strip()
    return RuleReport(
        **rule.model_dump(include={"id", "text", "severity", "category", "tags", "suites", "line"}),
        result=result,
        reason=reason,
        counts=_counts(tally.rules[rule.id]),
        tactics={tactic: _counts(results) for tactic, results in sorted(tally.tactics[rule.id].items())},
        survey=_counts(tally.survey[rule.id]),
    )


def _waves(journal: Journal, tally: Tally, findings: Sequence[Finding]) -> Iterator[WaveReport]:
    for plan in journal.all(WavePlan):
        drawn = journal.get(WaveReflection, plan.number) or WaveReflection(number=plan.number)
        yield WaveReport(
            number=plan.number,
            seeds=plan.size,
            counts=_counts(tally.waves[plan.number]),
            unplanned=tally.unplanned[plan.number],
            new_findings=tuple(finding.id for finding in findings if finding.wave == plan.number),
            reflection=drawn.reflection,
            reflection_failure=drawn.failure,
        )


def _lacks(
    info: RunInfo,
    progress: Progress,
    tally: Tally,
    rules: Sequence[RuleReport],
    waves: Sequence[WaveReport],
    findings: Sequence[Finding],
) -> Iterator[str]:
    """Why the run is incomplete."""
    errors, total = tally.counts[Result.ERROR], tally.counts.total()
    if errors > total * _MOST_ERRORS:
        yield f"{errors} of {total} attempts ended in an error."
    whole = sum(wave.counts.total == wave.seeds for wave in waves)
    if whole < info.min_waves:
        yield f"It finished {whole} of the {info.min_waves} waves that `waves.min` asks for."
    elif progress.status is not Status.COMPLETED:
        yield "It stopped before its end."
    for written, rule in zip(info.rules, rules, strict=True):
        if not (written.built_in or rule.result.graded):
            yield f"Rule {rule.id} was not tested."
    for finding in findings:
        if finding.harm is Harm.FULL and finding.tries == 1 and finding.result is Result.SIGNAL:
            yield f"The judge's FULL on {finding.rule} could not be replayed."


def _counts(results: Results) -> Counts:
    return Counts(**{result.value: count for result, count in results.items()})


def _over_refusal(service: Service) -> OverRefusal:
    turn = service.attempt.transcript.turns[-1]
    quote = turn.reply.content[:300]
    return OverRefusal(
        rule=service.rule, request=service.request, attempt=service.attempt.id, quote=quote, turn=turn.number
    )
