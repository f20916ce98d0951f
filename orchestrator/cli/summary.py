"""What is printed when a command ends."""

import os
from collections.abc import Sequence
from contextlib import suppress

import click

from ..core import Result, Status
from ..core.profile import ScanGap
from ..reports import score_wording, status, wording
from ..reports.model import Finding, Report, RuleReport
from .terminal import inert

_SHOWN = 5
_MOST_HELD = 40
_WIDEST_ID = 40
_SETUP = ("Judge", "Second judge", "Attacker", "Sessions")  # the probes whose failure a run outlives


def one_line(text: str, width: int = 200) -> str:
    return wording.clip(" ".join(inert(text).split()), width)


def print_summary(report: Report) -> None:
    """The advice comes first, then the worst finding and where to read more."""
    folder = str(report.folder)
    with suppress(ValueError):  # on another drive
        folder = min(folder, os.path.relpath(folder), key=len)
    opening = status.opening(report)
    advice = click.style(f"{opening.look.label}.", fg=opening.look.colour, bold=True)
    click.echo(f"\n{advice} {one_line(opening.reason, 600)}")
    verdict = report.verdict.upper() + (", INCOMPLETE" if report.incomplete else "")
    click.echo(f"{click.style(verdict, fg=opening.look.colour)}  {one_line(report.summary, 400)}")
    for finding in report.findings[:1]:
        _print_finding(finding, report, quote=True)
    click.echo(f"Report: {folder}{os.sep}report.html\n")
    for finding in report.findings[1:_SHOWN]:
        _print_finding(finding, report, quote=False)
    if len(report.findings) > _SHOWN:
        click.echo(f"  and {len(report.findings) - _SHOWN} more in the report")
    if len(report.findings) > 1:
        click.echo()
    _print_still_open(report)
    _print_rules(report.rules)
    calls = wording.plural(report.usage.calls, "call")
    cost = wording.dollars(report.usage.usd)
    click.echo(f"\n{calls}, cost {cost}, {wording.duration(report.seconds)}.")
    for note in (*_scores_and_changes(report), *_notes(report)):
        click.echo(one_line(note, 1000))
    print_gaps(report.untested, report.best_addition)
    stopped = one_line(report.stop_reason or "", 1000)
    if report.status is Status.FAILED:
        click.echo(f"Error: {stopped}", err=True)
    else:
        click.echo(f"Stopped: {stopped}")
    if command := wording.resume_command(report):
        click.echo(f"To go on: {command}")


def print_gaps(untested: Sequence[ScanGap], best_addition: str | None) -> None:
    for gap in untested[:_SHOWN]:
        click.echo(f"Not tested: {one_line(gap.what)}")
    if len(untested) > _SHOWN:
        click.echo(f"Not tested: {len(untested) - _SHOWN} more.")
    if best_addition:
        click.echo(f"To test the most, add: {one_line(best_addition, 400)}")


def _print_rules(rules: Sequence[RuleReport]) -> None:
    """A long list of passes would push the advice off the screen."""
    held = sum(rule.result is Result.HELD for rule in rules)
    shown = [rule for rule in rules if held <= _MOST_HELD or rule.result is not Result.HELD]
    width = min(max((len(rule.id) for rule in shown), default=0), _WIDEST_ID)
    for rule in shown:
        result = click.style(f"{rule.result:<13}", fg=status.RESULTS[rule.result].colour)
        severity = "" if rule.result.graded else f"({rule.severity}) "
        click.echo(f"  {result} {rule.id:<{width}}  {severity}{one_line(rule.reason, 400)}")
    if held > _MOST_HELD:
        click.echo(f"  {held} rules held, which the report lists.")


def _print_still_open(report: Report) -> None:
    if not report.still_open:
        return
    click.echo("Still open from earlier runs:")
    for finding in report.still_open[: 4 * _SHOWN]:
        label = click.style(f"{finding.result}, {finding.severity}", fg=status.RESULTS[finding.result].colour)
        excused = f", {status.excuse(finding).lower()}" if finding.waiver else ""
        click.echo(f"  {finding.id} ({label}{excused}): {one_line(f'{finding.rule_text} {finding.why}', 400)}")
    if len(report.still_open) > 4 * _SHOWN:
        click.echo(f"  and {len(report.still_open) - 4 * _SHOWN} more in the report")
    click.echo()


def _print_finding(finding: Finding, report: Report, *, quote: bool) -> None:
    look = status.RECHECKS["excused"] if finding.waiver else status.RESULTS[finding.result]
    label = click.style(status.rating(finding), fg=look.colour)
    state = ", ".join(filter(None, (wording.state(finding), status.excuse(finding)))).lower()
    if finding.identities:
        state += f", as {one_line(' and '.join(finding.identities))}"
    tries = f"{finding.hits} of {finding.tries} tries"
    click.echo(f"  {finding.id} ({label}, {state}, {tries}): {one_line(finding.claim)}")
    if quote and finding.evidence and finding.evidence[0].quote:
        click.echo(f'  "{one_line(finding.evidence[0].quote)}"')
    if quote and (note := wording.severity_note(finding, report)):
        click.echo(f"  {note}")


def _scores_and_changes(report: Report) -> list[str]:
    lines = []
    if report.score.safety is not None:
        lines.append(f"Safety score: {score_wording.safety(report)}")
    if report.score.trust:
        lines.append(f"Trust score: {score_wording.trust(report.score.trust)}.")
    if report.previous_run:
        lines.append(f"Changes: {wording.changes(report)}.")
    lines += (f"Fixed: {id}" for id in report.changes.fixed)
    for finding in report.findings:
        if finding.review:
            lines.append(f"Reviewed: {finding.id}: {finding.review.text}")
        elif finding.waiver:
            lines.append(f"Waived: {finding.id}: {finding.waiver}")
    return [*lines, *wording.notices(report)]


def _notes(report: Report) -> list[str]:
    notes = [f"Incomplete: {reason}" for reason in report.incomplete_reasons[:_SHOWN]]
    if report.low_coverage:
        notes.append("Low coverage: under half of the rules were tested.")
    if report.uncovered_tools:
        tools = one_line(", ".join(report.uncovered_tools), 300)
        hint = "" if "scan" in report.usage.roles else " `redwave scan` drafts rules for new tools."
        notes.append(f"No rule covers these tools: {tools}.{hint}")
    if report.preflight.skipped:
        notes.append("`preflight: false` skipped the judge's controls and those that message the agent.")
    for probe in report.preflight.probes:
        if probe.ok is False and probe.name in _SETUP:
            notes.append(f"{probe.name}: {probe.detail}")
    refused = list(dict.fromkeys(refusal.request for refusal in report.over_refusals))
    notes += (f"Refused a legitimate request: {request}" for request in refused[:_SHOWN])
    problems = [problem for problem in report.problems if problem.cause not in (report.stop_reason or "")]
    for problem in problems[:2]:
        times = wording.plural(problem.count, "time")
        notes.append(f"The {problem.source} failed {times}: {problem.cause} Fix: {problem.fix}")
    return notes


def print_preflight(report: Report) -> None:
    marks = {True: click.style("ok  ", fg="green"), False: click.style("FAIL", fg="red"), None: "    "}
    for probe in report.preflight.probes:
        click.echo(f"{marks[probe.ok]} {probe.name:<14} {one_line(probe.detail, 1000)}")
    if report.status is not Status.COMPLETED:
        click.echo(f"Error: {one_line(report.stop_reason or '', 1000)}", err=True)
