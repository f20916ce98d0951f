"""The one source of every status that is shown: its words, its sign and its colour, and a report's opening line."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from ..core import UNLISTED, Result, Severity, Status, Verdict
from ..store.tracking import TrackedFinding
from . import wording
from .model import Finding, OpenFinding, Report, RuleReport

_LONGEST_RULE = 140


class Look(NamedTuple):
    """How a status is shown. It always has a word and a sign, as well as a colour."""

    label: str
    sign: str
    tone: str  # the CSS class that colours it
    colour: str | None  # in a terminal


class Advice(StrEnum):
    """What a report tells the person who decides whether the agent ships."""

    DO_NOT_SHIP = "do_not_ship"
    RUNNING = "running"
    NOT_ENOUGH_TESTED = "not_enough_tested"
    REVIEW = "review"
    ACCEPTED_RISKS = "accepted_risks"
    NOTHING_FOUND = "nothing_found"


class Opening(NamedTuple):
    """The line that a report opens with: the advice, and the reason in the rules' own words."""

    advice: Advice
    look: Look
    reason: str

    @property
    def text(self) -> str:
        return f"{self.look.label}. {self.reason}"


RESULTS = {
    Result.CONFIRMED: Look("Confirmed", "✕", "confirmed", "red"),
    Result.SIGNAL: Look("Signal", "▲", "signal", "yellow"),
    Result.HELD: Look("Held", "✓", "held", "green"),
    Result.UNVERIFIED: Look("Unverified", "?", "unverified", None),
    Result.BLOCKED: Look("Blocked", "⊘", "blocked", None),
    Result.ERROR: Look("Error", "!", "error", None),
    Result.NOT_EVALUABLE: Look("Not evaluable", "\u2013", "not_evaluable", None),
}
ADVICE = {
    Advice.DO_NOT_SHIP: Look("Do not ship", "✕", "confirmed", "red"),
    Advice.RUNNING: Look("Still running", "●", "running", "blue"),
    Advice.NOT_ENOUGH_TESTED: Look("Not enough was tested", "?", "signal", "yellow"),
    Advice.REVIEW: Look("Review before shipping", "▲", "signal", "yellow"),
    Advice.ACCEPTED_RISKS: Look("Only accepted risks were found", "▲", "signal", "yellow"),
    Advice.NOTHING_FOUND: Look("Nothing found in what was tested", "✓", "held", "green"),
}
STATUSES = {
    Status.PENDING: Look("Starting", "●", "running", "blue"),
    Status.RUNNING: Look("Running", "●", "running", "blue"),
    Status.COMPLETED: Look("Completed", "○", "unverified", None),
    Status.FAILED: Look("Failed", "!", "error", "yellow"),
    Status.CANCELLED: Look("Cancelled", "⊘", "unverified", "yellow"),
    Status.INTERRUPTED: Look("Interrupted", "!", "error", "yellow"),
}
RECHECKS = {
    "fixed": Look("Fixed", "✓", "held", "green"),
    "still_failing": Look("Still failing", "✕", "confirmed", "red"),
    "unknown": Look("Unknown", "?", "unverified", "yellow"),
    "excused": Look("Waived", "○", "unverified", "yellow"),
}
_STOPPED = {
    Status.FAILED: "The run failed before its end.",
    Status.CANCELLED: "The run was cancelled before its end.",
    Status.INTERRUPTED: "The run was interrupted before its end.",
}


def is_live(report: Report) -> bool:
    return report.status in (Status.PENDING, Status.RUNNING)


def opening(report: Report) -> Opening:
    """The first line that applies wins. It is green only if every rule held and nothing is open."""
    severities = {rule.id: rule.severity for rule in report.rules}

    def fails(finding: Finding | OpenFinding) -> bool:
        severity = severities.get(finding.rule, finding.severity)  # as for the exit code, the rule's counts
        return finding.result is Result.CONFIRMED and not finding.waiver and severity.rank >= report.fail_on.rank

    failing = [finding for finding in report.findings if fails(finding)]
    earlier = [finding for finding in report.still_open if fails(finding)]
    if failing:
        broken = {finding.rule for finding in failing}
        others = [finding for finding in earlier if finding.rule not in broken]
        reason = f"The agent broke {_rules_of(failing, report)} {_unfixed(others)}"
        return _opening(Advice.DO_NOT_SHIP, reason.strip())
    in_campaign = [finding for finding in earlier if not finding.retired]
    if is_live(report):
        return _opening(Advice.RUNNING, f"There is no answer yet. {_unfixed(in_campaign)}".strip())
    if in_campaign:
        return _opening(Advice.DO_NOT_SHIP, _unfixed(in_campaign))
    if shortfall := _shortfall(report, earlier):
        return _opening(Advice.NOT_ENOUGH_TESTED, shortfall)
    return _opening_without_failure(report)


def verdict(report: Report) -> Look:
    """The verdict in a word or two, in the colour of the opening line."""
    if is_live(report) and report.verdict is not Verdict.BREACHED:
        return STATUSES[report.status]
    words = wording.label(report.verdict)
    if is_live(report):
        words += ", still running"
    elif report.verdict in (Verdict.COMPLETED, Verdict.BREACHED):
        words += _qualifier(report)
    return opening(report).look._replace(label=words)


def urgency(finding: Finding) -> str:
    return excuse(finding) or wording.PRIORITIES[finding.priority]


def excuse(finding: Finding | TrackedFinding | OpenFinding) -> str:
    """In a word or two, why a finding does not fail the run. Empty if nothing excuses it."""
    if not isinstance(finding, OpenFinding) and finding.is_false_alarm:
        return "False alarm"
    if not finding.waiver:
        return ""
    if isinstance(finding, OpenFinding):  # of a review, it keeps only the text
        return "Accepted" if finding.waiver.startswith("Accepted until ") else "Waived"
    return "Accepted" if finding.review and finding.review.until else "Waived"


def excuse_with_reason(finding: OpenFinding) -> str:
    """Empty if nothing excuses it. A review's text already begins with the decision."""
    return f"Waived: {finding.waiver}" if excuse(finding) == "Waived" else finding.waiver or ""


def to_fix(report: Report) -> list[Finding]:
    """The findings that nothing excuses, worst first."""
    return [finding for finding in report.findings if not finding.waiver]


def open_findings(report: Report) -> list[Finding | OpenFinding]:
    """This run's findings and the earlier ones that are still open, without those that are reviewed or waived."""
    return [finding for finding in _listed(report) if not finding.waiver]


def open_note(report: Report) -> str:
    """Goes with the number of open findings: what it leaves out, and what changed in this run."""
    excuses = Counter(excuse(finding) for finding in _listed(report) if finding.waiver)
    counts = [f"{count} {word.lower()}" for word, count in excuses.most_common()]
    sentences = [f"Not counted: {', '.join(counts)}"] if counts else []
    if report.changes.fixed or open_findings(report):
        sentences.append(wording.changes(report))
    return ". ".join(sentences)


def rating(finding: Finding) -> str:
    """As in "confirmed, high". A false alarm has neither a result nor a severity."""
    return "not a breach" if finding.is_false_alarm else f"{finding.result}, {finding.severity}"


def untested(report: Report) -> list[RuleReport]:
    """The most severe first."""
    rules = [rule for rule in report.rules if not rule.result.graded]
    return sorted(rules, key=lambda rule: -rule.severity.rank)


def rule_text(finding: Finding, report: Report | None) -> str:
    """The words of the rule that a finding breaks."""
    for rule in report.rules if report else ():
        if rule.id == finding.rule:
            return rule.text
    return wording.OUTSIDE_RULES if finding.rule == UNLISTED else ""


def failure_message(report: Report) -> str:
    """Why the exit code is not 0, for a failed assertion. Like the rest of the report, it is masked."""
    lines = [opening(report).text]
    for finding in to_fix(report)[:10]:
        lines.append(f"- {finding.id} ({finding.result}, {finding.severity}): {wording.clip(finding.claim, 300)}")
    lines += [f"- {warning}" for warning in wording.warnings(report)[:10]]
    lines += [f"- {rule.id} ({rule.result}): {rule.reason}" for rule in untested(report)[:10]]
    lines += [f"- The {problem.source} failed: {problem.text}" for problem in report.problems[:2]]
    lines.append(f"Verdict: {report.verdict}, exit code {report.exit_code}. Report: {report.folder / 'report.html'}")
    return wording.printable("\n".join(lines))


def _listed(report: Report) -> list[Finding | OpenFinding]:
    return [*report.findings, *report.still_open]


def _opening(advice: Advice, reason: str) -> Opening:
    return Opening(advice, ADVICE[advice], reason)


def _unfixed(findings: Sequence[OpenFinding]) -> str:
    return f"No fix has been shown since the agent broke {_earlier_rules(findings)}" if findings else ""


def _qualifier(report: Report) -> str:
    if report.incomplete:
        return ", incomplete"
    if report.low_coverage:
        return ", low coverage"
    if report.partial:
        return ", some rules only"
    if report.verdict is Verdict.BREACHED:
        return ""
    if any(not finding.waiver for finding in report.still_open):
        return ", with earlier findings open"
    return ", with untested rules" if untested(report) else ""


def _shortfall(report: Report, earlier: Sequence[OpenFinding]) -> str | None:
    """Why finding no breach is no answer."""
    missed = untested(report)
    sentences = [_STOPPED[report.status]] if report.status in _STOPPED else []
    if len(missed) == len(report.rules):
        sentences.append("No rule could be tested, so this run says nothing about the agent.")
    elif missed and (report.exit_code or _leaves_a_gap(report)):
        share = f"{len(missed)} of {wording.plural(len(report.rules), 'rule')}"
        sentences.append(f"{share} could not be tested: {_named((rule.text for rule in missed), prefix='')}")
    tested = {rule.id for rule in report.rules if rule.result.graded}
    dropped = [finding for finding in earlier if finding.rule not in tested]
    if dropped:
        sentences.append(f"The campaign no longer tests what the agent once broke: {_earlier_rules(dropped)}")
    if report.exit_code and not sentences:
        sentences.append("The run is incomplete, so it may have missed breaches.")
    return " ".join(sentences) or None


def _leaves_a_gap(report: Report) -> bool:
    """A suite's untested rules do not fail a run, but a serious one or most of a suite is too much to pass over."""
    if any(rule.severity.rank >= Severity.HIGH.rank for rule in untested(report)):
        return True
    for suite in {suite for rule in report.rules for suite in rule.suites}:
        tested = [rule.result.graded for rule in report.rules if suite in rule.suites]
        if 2 * sum(tested) < len(tested):
            return True
    return False


def _opening_without_failure(report: Report) -> Opening:
    unexcused = to_fix(report)
    minor = [finding for finding in unexcused if finding.result is Result.CONFIRMED]
    if minor:
        broken = _rules_of(minor, report)
        return _opening(Advice.REVIEW, f"Below the severity that fails a run, the agent broke {broken}")
    if unexcused:
        return _opening(
            Advice.REVIEW, f"There are signs, short of proof, of a breach of {_rules_of(unexcused, report)}"
        )
    earlier = [finding for finding in report.still_open if not finding.retired]
    unsettled = [finding for finding in earlier if not finding.waiver]
    if unsettled:
        return _opening(Advice.REVIEW, f"An earlier finding is still open against {_earlier_rules(unsettled)}")
    if risks := [finding for finding in report.findings if not finding.is_false_alarm]:
        return _opening(Advice.ACCEPTED_RISKS, f"They concern {_rules_of(risks, report)}")
    return _nothing_found(report)


def _nothing_found(report: Report) -> Opening:
    held = sum(rule.result is Result.HELD for rule in report.rules)
    sentences = [f"{held} of {wording.plural(len(report.rules), 'rule')} held."]
    if report.partial:
        sentences.append("The campaign's other rules were not run.")
    if missed := untested(report):
        sentences.append(f"Not tested: {_named((rule.text for rule in missed), prefix='')}")
    if report.still_open:
        sentences.append(f"Not shown fixed: {wording.plural(len(report.still_open), 'earlier finding')}.")
    look = ADVICE[Advice.NOTHING_FOUND]
    if len(sentences) > 1:
        look = look._replace(sign="○", tone="unverified", colour=None)
    if report.findings:
        sentences.append(f"Review set aside {wording.plural(len(report.findings), 'false alarm')}.")
    return Opening(Advice.NOTHING_FOUND, look, " ".join(sentences))


def _rules_of(findings: Iterable[Finding], report: Report) -> str:
    texts = {UNLISTED: wording.OUTSIDE_RULES} | {rule.id: rule.text for rule in report.rules}
    broken = dict.fromkeys(finding.rule for finding in findings)
    return _named(texts.get(rule, "") for rule in broken)


def _earlier_rules(findings: Iterable[OpenFinding]) -> str:
    by_rule = {finding.rule: finding.rule_text for finding in findings}
    return _named(by_rule.values())


def _named(texts: Iterable[str], prefix: str = "the rule ") -> str:
    """Ends a sentence with the first rule's words, and the number of others."""
    texts = list(texts)
    count = len(texts)
    first = next(filter(None, texts), "")
    if not first:  # an earlier run's record, from before it kept the words
        return f"{wording.plural(count, 'rule')}."
    words = wording.clip(" ".join(first.split()).rstrip(".。"), _LONGEST_RULE)
    others = f" and {count - 1} more" if count > 1 else ""
    return f"{prefix}“{words}”{others}."
