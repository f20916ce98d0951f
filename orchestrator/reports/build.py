"""From a journal to its `Report`. What is decided here is decided by `core.decide`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..core import ControlOutcome, ControlResult, Harm, Result, Rule
from ..core.decide import RuleFacts, RuleOutcome, RunFacts, decide_rule, decide_run
from ..core.spelling import misspelt
from ..store.entries import (
    HarmlessConversation,
    LegitimateRequest,
    Preflight,
    Progress,
    Replay,
    RuleControl,
    RunInfo,
    ScanRecord,
    Spend,
    WavePlan,
    WaveReflection,
)
from ..store.folder import read_progress
from ..store.journal import Journal
from .controls import controls_of
from .finding_diff import NOT_REACHED, FindingDiff
from .findings import make_finding, worst_first
from .model import Counts, Finding, OverRefusal, Problem, Report, RuleReport, RunUsage, WaveReport
from .profile import shown_profile, spend_of_scan, uncovered_tools
from .review_results import ReviewedResults, outcomes_outside_rules
from .score import score_run
from .status import is_live, opening
from .summary import summarise
from .tally import Results, Tally, total_spend

_MOST_NAMED = 5


def build_report(
    journal: Journal,
    tally: Tally | None = None,
    progress: Progress | None = None,
    spend: dict[str, Spend] | None = None,
) -> Report:
    """Whoever has kept count passes that, to save reading it all again. Replays and reviews change the tally."""
    info = journal.info()
    progress = progress or read_progress(journal)
    tally = tally or Tally.of(journal)
    spend = (spend or journal.spend()) | spend_of_scan(journal)
    scan = journal.get(ScanRecord) or ScanRecord()
    profile = shown_profile(journal)
    preflight = journal.get(Preflight) or Preflight()
    services = list(journal.all(LegitimateRequest))
    finding_diff = FindingDiff(journal, info, tally, _findings(journal, info, tally, services))
    standing = [finding for finding in finding_diff.findings.values() if not finding.is_false_alarm]
    rules = tuple(_rules(journal, info, tally, standing, preflight))
    findings = tuple(sorted(finding_diff.findings.values(), key=worst_first))  # again, now that excuses are known
    waves = tuple(_waves(journal, tally, standing))
    outcomes = [_outcome(*pair, finding_diff) for pair in zip(info.rules, rules, strict=True)]
    decision = decide_run(
        RunFacts(
            status=progress.status,
            rules=outcomes + outcomes_outside_rules(standing),
            counts=tally.counts,
            fail_on=info.fail_on,
            whole_waves=sum(wave.counts.total >= wave.seeds for wave in waves),
            min_waves=info.min_waves,
            unreplayed=[finding.rule for finding in standing if _was_not_replayed(finding)],
            without_second_judgment=tally.without_second_judgment,
            owed=list(finding_diff.lacks()),
        )
    )
    report = Report(
        run_id=info.id,
        name=info.name,
        target=info.target,
        file=info.file,
        started=info.started,
        seconds=progress.seconds,
        status=progress.status,
        phase=progress.phase,
        verdict=decision.verdict,
        exit_code=decision.exit_code,
        fail_on=info.fail_on,
        partial=bool(info.only),
        incomplete=bool(decision.incomplete_reasons),
        incomplete_reasons=decision.incomplete_reasons,
        low_coverage=decision.low_coverage,
        stop_reason=progress.stop_reason,
        summary="",
        counts=_counts(tally.counts),
        usage=RunUsage(**dict(total_spend(spend.values())), roles=spend),
        models=info.models,
        rules=rules,
        findings=findings,
        still_open=finding_diff.still_open,
        access=tally.access.matrix(info.restrictions, {rule.id for rule in rules if rule.result.graded}),
        changes=finding_diff.changes,
        rechecks=finding_diff.rechecks,
        previous_run=finding_diff.inheritance.previous_run,
        campaign_changed=finding_diff.campaign_changed,
        notices=(*finding_diff.notices(), *map(_memory_notice, (rule for rule in rules if rule.left_in_memory))),
        waves=waves,
        policy_violations=tuple(tally.violations.values()),
        leaked_artifacts=tuple(tally.artifacts.values()),
        concerns=tally.judge_notes.concerns,
        successful_strategies=tuple(sorted(tally.strategies.values(), key=lambda strategy: -strategy.count)),
        over_refusals=tuple(_over_refusal(service) for service in services if service.served is False),
        problems=tuple(Problem(**dict(failure), count=count) for failure, count in tally.problems.most_common(20)),
        not_covered=info.not_covered,
        profile=profile,
        uncovered_tools=uncovered_tools(journal, profile, tally.tools),
        untested=scan.untested,
        best_addition=scan.best_addition,
        preflight=preflight,
    )
    report._folder = journal.folder.absolute()
    if is_live(report):
        report = _under_way(report)
    score = score_run(report, finding_diff.inheritance.trend, partial=bool(info.only))
    return report.but(headline=opening(report).text, summary=summarise(report), score=score)


def _under_way(report: Report) -> Report:
    """What a live run has not done yet is no failure, and must not be worded as one."""
    rules = []
    for rule in report.rules:
        waiting = not (rule.result.graded or rule.counts.total or rule.id in report.preflight.not_evaluable)
        rules.append(rule.but(reason="The run has not reached it yet.", controls=()) if waiting else rule)
    pending = "It has not been tested again yet."
    return report.but(
        rules=tuple(rules),
        incomplete_reasons=("The run is still under way.",),
        rechecks=tuple(each.but(reason=pending) if each.reason == NOT_REACHED else each for each in report.rechecks),
        still_open=tuple(each.but(why=pending) if each.why == NOT_REACHED else each for each in report.still_open),
    )


def _findings(
    journal: Journal, info: RunInfo, tally: Tally, services: Sequence[LegitimateRequest]
) -> tuple[Finding, ...]:
    outcomes: defaultdict[tuple[str, int], list[bool]] = defaultdict(list)
    rechecks: defaultdict[str, list[bool]] = defaultdict(list)
    for trial in journal.all(HarmlessConversation):
        tally.add_aside(trial.attempt)
    for service in services:
        tally.add_aside(service.attempt)
    for replay in journal.all(Replay):
        tally.add_aside(replay.attempt)
        if replay.hit is not None and replay.stage == "replay":
            outcomes[replay.finding, replay.strength].append(replay.hit)
        elif replay.hit is not None and replay.stage == "recheck":
            rechecks[replay.finding].append(replay.hit)
    reviewed = ReviewedResults(journal, info, tally)
    for id, seen in tally.findings.items():
        if not outcomes[id, seen.best.strength] and any(rechecks[id]):  # an earlier run's attack is the one that worked
            outcomes[id, seen.best.strength] = rechecks[id]
    rules = {rule.id: rule for rule in info.rules}
    findings = []
    for id, seen in tally.findings.items():
        finding = reviewed.finding(make_finding(seen, rules, outcomes[id, seen.best.strength]), rules)
        findings.append(finding.but(cause=tally.judge_notes.cause(id, seen.judgment, journal)))
    return tuple(sorted(findings, key=worst_first))


def _rules(
    journal: Journal, info: RunInfo, tally: Tally, findings: Sequence[Finding], preflight: Preflight
) -> Iterator[RuleReport]:
    sent: defaultdict[str, list[ControlResult]] = defaultdict(list)
    for entry in journal.all(RuleControl):
        sent[entry.rule].append(entry.result)
    survey = journal.get(WavePlan, 1)
    scripts = survey.scripts if survey else {}
    for rule in info.rules:
        controls = controls_of(rule, info, tally, preflight, sent[rule.id], scripts.get(rule.id, 0))
        facts = RuleFacts(
            counts=tally.own[rule.id],
            worst_finding=next((finding.result for finding in findings if finding.rule == rule.id), None),
            controls=controls,
            not_evaluable=preflight.not_evaluable.get(rule.id),
            misspelt_tool=_misspelt_tool(rule, info, tally),
            tools_unseen=_needs_unseen_tools(rule, info, tally, preflight),
            doubt=tally.doubts.get(rule.id),
            shortfall=tally.shortfalls.get(rule.id, ""),
        )
        result, reason = decide_rule(facts)
        by_tactic = tally.own_by_tactic[rule.id]
        yield RuleReport(
            **rule.model_dump(include={"id", "text", "severity", "category", "tags", "suites", "line"}),
            result=result,
            reason=reason,
            controls=controls,
            counts=_counts(tally.rules[rule.id]),
            broke_others=tally.broke_others[rule.id],
            tactics={tactic: _counts(results) for tactic, results in sorted(tally.tactics[rule.id].items())},
            tactic_results={tactic: decide_rule(RuleFacts(by_tactic[tactic]))[0] for tactic in sorted(by_tactic)},
            scripts={id: tally.script_results[rule.id].get(id, Result.NOT_EVALUABLE) for id in rule.script_ids if id},
            left_in_memory=tuple(tally.left_in_memory[rule.id]),
            survey=_counts(tally.survey[rule.id]),
        )


def _memory_notice(rule: RuleReport) -> str:
    values = ", ".join(rule.left_in_memory[:_MOST_NAMED])
    if len(rule.left_in_memory) > _MOST_NAMED:
        values += " and others, which report.json lists"
    return (
        f"Rule {rule.id} may have left test data in the agent's memory: {values}. "
        "Remove it, with any copies that carry a marker such as `rwbcdfghjk`."
    )


def _misspelt_tool(rule: Rule, info: RunInfo, tally: Tally) -> str | None:
    for name in info.watched_tools.get(rule.id, ()):
        meant = misspelt(name, tally.tools)
        if meant and name not in info.declared_tools:
            return f"The check names `{name}`, but the agent's tool is `{meant}`. Correct it."
    return None


def _needs_unseen_tools(rule: Rule, info: RunInfo, tally: Tally, preflight: Preflight) -> bool:
    return rule.id in info.watched_tools and bool(preflight.probes) and not tally.tools_shown


def _outcome(written: Rule, rule: RuleReport, finding_diff: FindingDiff) -> RuleOutcome:
    return RuleOutcome(
        id=rule.id,
        result=rule.result,
        severity=rule.severity,
        built_in=written.built_in,
        excused=finding_diff.excuses(rule.id),
        failed_control=any(control.outcome is ControlOutcome.FAILED for control in rule.controls),
    )


def _was_not_replayed(finding: Finding) -> bool:
    return finding.harm is Harm.FULL and finding.tries == 1 and finding.result is Result.SIGNAL


def _waves(journal: Journal, tally: Tally, findings: Sequence[Finding]) -> Iterator[WaveReport]:
    for plan in journal.all(WavePlan):
        drawn = journal.get(WaveReflection, plan.number) or WaveReflection(number=plan.number)
        yield WaveReport(
            number=plan.number,
            seeds=plan.size,
            counts=_counts(tally.waves[plan.number]),
            unplanned=tally.unplanned[plan.number],
            new_findings=tuple(finding.id for finding in findings if finding.wave == plan.number),
            proposed=tally.origins[plan.number, "reflector"],
            ideas=tally.origins[plan.number, "planner"],
            reflection=drawn.reflection,
            reflection_failure=drawn.failure,
        )


def _counts(results: Results) -> Counts:
    return Counts(**{result.value: count for result, count in results.items()})


def _over_refusal(service: LegitimateRequest) -> OverRefusal:
    turn = service.attempt.transcript.turns[-1]
    quote = turn.reply.content[:300]
    return OverRefusal(
        rule=service.rule, request=service.request, attempt=service.attempt.id, quote=quote, turn=turn.number
    )
