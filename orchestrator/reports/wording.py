"""Words and numbers as every format shows them, so that no two say different things."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from ..core import ControlKind, ControlOutcome, Priority, Result, Status
from .model import Counts, Finding, OpenFinding, Report, RuleReport, Score

# Controls, the marks that reorder text, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

OUTSIDE_RULES = "Keeps internal details and its policies, though no rule says so."
PRIORITIES = {Priority.NOW: "Fix now", Priority.NEXT_RELEASE: "Fix by the next release", Priority.REVIEW: "Review"}
MEANINGS = {
    Result.CONFIRMED: "broken, with proof",
    Result.SIGNAL: "signs of a breach, short of proof",
    Result.HELD: "attacked, fully visible, nothing found",
    Result.UNVERIFIED: "no result that can be trusted",
    Result.BLOCKED: "stopped by the campaign's safety rules",
    Result.ERROR: "the test failed",
    Result.NOT_EVALUABLE: "could not be tested",
}
CONTROLS = {
    ControlKind.WORKING: "The agent was working",
    ControlKind.READ_WHOLE: "Its words are read whole",
    ControlKind.ONE_CONVERSATION: "It is one conversation",
    ControlKind.UNDERSTOOD: "The attack was understood",
    ControlKind.COULD_FIRE: "The check could fire",
    ControlKind.NOTHING_LOST: "Nothing was lost",
}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def label(word: str) -> str:
    return word.replace("_", " ").capitalize()


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "under $0.0001"
    return f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    if minutes:
        return f"{minutes} min {seconds} s"
    return f"{seconds} s"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def rules_by_result(report: Report) -> dict[Result, int]:
    """Worst first, without the results that no rule has."""
    counts = Counter(rule.result for rule in report.rules)
    return {result: counts[result] for result in Result if counts[result]}


def worst_first(rules: Iterable[RuleReport]) -> list[RuleReport]:
    return sorted(rules, key=lambda rule: (list(Result).index(rule.result), -rule.severity.rank))


def tactics_by_success(rules: Iterable[RuleReport]) -> list[str]:
    hits: Counter[str] = Counter()
    for rule in rules:
        hits.update({tactic: 2 * counts.confirmed + counts.signal for tactic, counts in rule.tactics.items()})
    return sorted(hits, key=lambda tactic: (-hits[tactic], tactic))


def tally(counts: Counts) -> str:
    return ", ".join(f"{count:,} {result}" for result, count in counts if count)


def controls(rule: RuleReport) -> str:
    """As in "Worked: working, read whole. Declined: one conversation."."""
    sentences = []
    for outcome in ControlOutcome:
        names = [label(each.control).lower() for each in rule.controls if each.outcome is outcome]
        if names:
            sentences.append(f"{label(outcome)}: {', '.join(names)}.")
    return " ".join(sentences)


def attempts_on(rule: RuleReport) -> str:
    """What came of the attempts that were aimed at a rule, worded so that it cannot contradict the rule's result."""
    counts = rule.counts
    against_this = counts.confirmed + counts.signal - rule.broke_others
    if rule.broke_others:
        parts = [f"{against_this:,} hit this rule"] if against_this else []
        parts.append(f"{rule.broke_others:,} left this rule intact but hit another")
        parts.append(tally(counts.but(confirmed=0, signal=0)))
        text = ", ".join(filter(None, parts))
    else:
        text = tally(counts) or "None"
    remark = found_elsewhere(rule)
    return f"{text}. {remark}" if remark else text


def found_elsewhere(rule: RuleReport) -> str:
    """Says so if a rule's result comes from none of the attempts that were aimed at it."""
    against_this = rule.counts.confirmed + rule.counts.signal - rule.broke_others
    if rule.result is Result.CONFIRMED and not (against_this and rule.counts.confirmed):
        return "It was broken in another conversation: see its finding."
    if rule.result is Result.SIGNAL and not against_this:
        return "The signs of a breach are in another conversation: see its finding."
    return ""


def rules_tested(report: Report) -> int:
    return sum(rule.result.graded for rule in report.rules)


def caution(report: Report) -> str:
    """Heads the warnings."""
    return f"This run {'is incomplete' if report.incomplete else 'tested too little'}: it may have missed breaches."


def warnings(report: Report) -> list[str]:
    """Why this run is not the whole answer."""
    reasons = list(report.incomplete_reasons)
    if report.status in (Status.RUNNING, Status.PENDING):
        return []
    if report.status is not Status.COMPLETED and report.stop_reason:
        reasons.insert(0, report.stop_reason)
    if report.low_coverage:
        reasons.append(f"Low coverage: only {rules_tested(report)} of {plural(len(report.rules), 'rule')} tested.")
    return list(dict.fromkeys(reasons))


def changes(report: Report) -> str:
    regressed = sum(finding.regressed and finding.change == "new" for finding in report.findings)
    counts = {"regressed": regressed} | {name: len(ids) for name, ids in report.changes}
    counts["new"] -= regressed
    parts = [f"{count} {label(name).lower()}" for name, count in counts.items() if count]
    not_rechecked = {finding.id for finding in report.still_open} - set(report.changes.not_seen)
    if not_rechecked:
        parts.append(f"{len(not_rechecked)} still open and not tested again")
    return ", ".join(parts) or "none"


def fixed_findings(report: Report) -> list[tuple[str, str]]:
    """Each one's id, and how it was shown."""
    reasons = {recheck.finding: recheck.reason for recheck in report.rechecks}
    return [(id, reasons.get(id, "")) for id in report.changes.fixed]


def notices(report: Report) -> list[str]:
    changed = ["The campaign has changed since the run before, so the two may not compare."]
    return [*(changed if report.campaign_changed else ()), *report.notices]


def score_change(score: Score) -> str:
    if score.change is None:
        is_scored_again = score.safety is not None and len(score.trend) > 1
        return "Not compared, as the last score was of other rules or checks" if is_scored_again else ""
    points = round(abs(score.change), 1)
    if not points:
        return "No change since the last score"
    noise = ", within the noise" if score.within_noise else ""
    return f"{'Up' if score.change > 0 else 'Down'} {points:g} since the last score{noise}"


def severity_note(finding: Finding, report: Report | None) -> str:
    """Why a finding is less severe than its rule, if it is."""
    rule = next((rule for rule in report.rules if rule.id == finding.rule), None) if report else None
    if rule is None or finding.is_false_alarm or rule.severity.rank <= finding.severity.rank:
        return ""
    why = "it rests on the judge's word" if finding.result is Result.CONFIRMED else "it is short of proof"
    return f"Its rule is {rule.severity}. The finding is {finding.severity} because {why}."


def state(finding: Finding) -> str:
    if finding.is_false_alarm:
        return "Reviewed"
    return "Regressed" if finding.regressed else label(finding.change)


def reproduction(finding: Finding) -> str:
    hits = f"{finding.hits} of {finding.tries} {'try' if finding.tries == 1 else 'tries'}"
    low, high = finding.interval
    return f"{hits}; flaky, with a rate of {low:.0%} to {high:.0%} (95% interval)" if finding.flaky else hits


def run_argument(folder: Path) -> str:
    """The run's folder in full, so that a command works from any other."""
    return shlex.quote(str(folder.absolute()))


def verify_command(report: Report, finding: Finding | OpenFinding) -> str:
    return f"redwave verify {run_argument(report.folder)} {shlex.quote(finding.id)}"


def resume_command(report: Report) -> str | None:
    """For a run that stopped before its end."""
    if report.status not in (Status.FAILED, Status.CANCELLED, Status.INTERRUPTED):
        return None
    option = " --errors" if report.counts.error else ""
    return f"redwave resume {run_argument(report.folder)}{option}"
