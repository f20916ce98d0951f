"""How `verify`, `diff` and `history` look in a terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from ..history.comparison import Change, Diff, History, RunRow
from ..reports.wording import label, plural
from .terminal import inert

if TYPE_CHECKING:
    from ..runner.verification import Verification

_OUTCOMES = {"fixed": "green", "still_failing": "red", "unknown": "yellow", "excused": "yellow"}


def print_verification(verification: "Verification") -> None:
    shown = {finding.id: finding for finding in verification.findings}
    for recheck in verification.rechecks:
        word = "waived" if recheck.outcome == "excused" else recheck.outcome
        outcome = click.style(label(word).upper(), fg=_OUTCOMES[recheck.outcome], bold=True)
        click.echo(f"{outcome}  {inert(recheck.finding)}: {inert(recheck.reason)}")
        finding = shown.pop(recheck.finding, None)
        if finding and finding.evidence:
            _say(f'  "{" ".join(finding.evidence[0].quote.split())}"')
    for finding in shown.values():
        _say(f"Also seen: {finding.id} ({finding.result}, {finding.severity})")
    for note in verification.notes:
        _say(note)


def print_diff(diff: Diff) -> None:
    _say(f"{diff.before} ({diff.verdicts[0]}) -> {diff.after} ({diff.verdicts[1]})")
    for note in diff.notes:
        _say(note)
    for name, ids in diff.changes:
        if ids:
            marked = [f"{id} (regressed)" if id in diff.regressed else id for id in ids]
            _say(f"{label(name)}: {', '.join(marked)}")
    if not any(ids for _, ids in diff.changes):
        _say("Neither run has an open finding.")
    totals = [[f"Open, {severity}", *_cells(change)] for severity, change in diff.by_severity.items()]
    totals.append(["Safety score", *_cells(diff.safety), "within the noise" if diff.within_noise else ""])
    if diff.trust.before is not None or diff.trust.after is not None:
        totals.append(["Trust score", *_cells(diff.trust)])
    _table(("", "Before", "After", "Change", ""), totals)
    rules = (
        [id, rule.before or "-", rule.after or "-", _arrow(rule.score), _arrow(rule.open_findings)]
        for id, rule in diff.by_rule.items()
    )
    _table(("Rule", "Before", "After", "Score", "Open findings"), rules)


def print_history(history: History) -> None:
    for trend in history.campaigns:
        _say(f"{trend.name}, {trend.target}: {plural(len(trend.runs), 'run')}")
        columns = ("Run", "Verdict", "Exit", "Safety", "Change", "New", "Still failing", "Fixed", "Not seen", "")
        _table(columns, map(_run_cells, trend.runs))
        if trend.open_findings:
            rows = ([each.id, each.result, each.severity, each.since, each.note] for each in trend.open_findings)
            _table(("Open finding", "Result", "Severity", "Since", ""), rows)
        for id, review in trend.false_alarms.items():
            _say(f"{id}: {review.text}")
        click.echo("" if trend.open_findings else "\nNo finding is open.\n")
        if trend.latest:
            print_diff(trend.latest)
            click.echo()
    if not history.campaigns:
        _say("There is no finished run here.")
    for run in history.unreadable:
        _say(f"The history of run {run} cannot be read. Restore or delete it.")


def _run_cells(run: RunRow) -> list[object]:
    notes = {"within the noise": run.within_noise and run.change, "campaign changed": run.campaign_changed}
    notes["some rules only"] = run.partial
    return [
        *(run.run_id, run.verdict, run.exit_code, _number(run.safety), _number(run.change, "+")),
        *(len(ids) for _, ids in run.changes),
        ", ".join(note for note, applies in notes.items() if applies),
    ]


def _say(text: str) -> None:
    click.echo(inert(text))


def _number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:{sign}g}" if value else "0"


def _cells(change: Change) -> list[str]:
    return [_number(change.before), _number(change.after), _number(change.change, "+")]


def _arrow(change: Change) -> str:
    return "{} -> {} ({})".format(*_cells(change)).removesuffix(" (-)")


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(map(str, row)) for row in (columns, *rows)]
    widths = [0] * len(columns)
    for line in lines:
        for index, cell in enumerate(line[: len(columns)]):
            widths[index] = max(widths[index], len(cell))
    _say("")
    for line in lines:
        padded = map(str.ljust, line, widths)
        _say("  " + "  ".join(padded).rstrip())
