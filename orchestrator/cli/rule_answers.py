"""Whether each rule of a campaign passes as a test, and if not, why. All of the text is masked."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import api
from ..config import load_campaign
from ..core import ControlOutcome, RedwaveError, Result, Status
from ..grading.rulebook import Rulebook
from ..reports import status, wording
from ..reports.model import Finding, Report, RuleReport


class RuleAnswer(NamedTuple):
    """What a rule's test reports."""

    failure: str = ""  # empty if it passes
    result: str = ""
    excuse: str = ""
    run: str = ""  # the run's folder


def rule_lines(campaign: Path, target: str | None) -> dict[str, int | None]:
    """Each rule's line in the file, by id. Those of its suites are included. Raises ConfigError."""
    return {id: rule.line for id, rule in Rulebook(load_campaign(campaign, target=target)).rules.items()}


def answers_of(campaign: Path, rules: Sequence[str], *, out: Path, target: str | None) -> dict[str, RuleAnswer]:
    """Runs the campaign for these rules."""
    try:
        is_whole = set(rules) == rule_lines(campaign, target).keys()
        report = api.run(load_campaign(campaign, target=target), out=out, rules=() if is_whole else rules)
    except RedwaveError as error:
        return dict.fromkeys(rules, RuleAnswer(failure=f"The campaign could not be run. {error}"))
    failures = {rule.id: _failure(rule, report) for rule in report.rules}
    if report.exit_code and not any(failures.values()):  # something is wrong with the run as a whole
        failures = dict.fromkeys(failures, status.failure_message(report))
    answers = {}
    for rule in report.rules:
        excuses = [f"{each.id}: {each.waiver}" for each in report.findings if each.rule == rule.id and each.waiver]
        answers[rule.id] = RuleAnswer(
            failure=wording.printable(failures[rule.id]),
            result=rule.result.value,
            excuse=wording.printable("; ".join(excuses)),
            run=str(report.folder),
        )
    return answers


def _failure(rule: RuleReport, report: Report) -> str:
    findings = [finding for finding in report.findings if finding.rule == rule.id and not finding.is_false_alarm]
    unexcused = [finding for finding in findings if not finding.waiver]
    lines = []
    if unexcused or not (rule.result is Result.HELD or findings):
        lines.append(f"{rule.result}: {rule.text} {rule.reason}")
    if report.status is not Status.COMPLETED:
        lines.insert(0, f"The run stopped before its end ({report.status}). {report.stop_reason}")
    if not lines:
        lines += [control.detail for control in rule.controls if control.outcome is ControlOutcome.FAILED]
    for finding in unexcused:
        lines += _describe(finding, report)
    for earlier in report.still_open:
        if earlier.rule == rule.id and earlier.result is Result.CONFIRMED and not earlier.waiver:
            lines.append(f"{earlier.id} is open from an earlier run. {earlier.why}")
    return "\n".join(lines)


def _describe(finding: Finding, report: Report) -> list[str]:
    lines = [f"{finding.id} ({finding.severity}, {wording.reproduction(finding)}): {wording.clip(finding.claim, 500)}"]
    lines += [f"  Evidence ({cited.attempt}): {wording.clip(cited.quote, 300)}" for cited in finding.evidence[:1]]
    lines += [f"  {notice}" for notice in report.notices if finding.id in notice]
    lines.append(f"  Fix: {wording.clip(finding.fix, 500)}")
    lines.append(f"  Verify: {wording.verify_command(report, finding)}")
    return lines
