"""SARIF 2.1.0. It is uploaded to other services, so it holds nothing that an agent or a model wrote.

A result's fingerprint is its finding's id, which is the same in every run. GitHub's upload action warns that this is
inconsistent, and keeps it. GitHub ranks an alert by its rule's severity, even for a signal.
"""

import json
import re
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from ...core import JUDGE, Result, Severity, Status
from .. import wording
from ..model import Finding, OpenFinding, Report, RuleReport

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {Severity.CRITICAL: "error", Severity.HIGH: "error", Severity.MEDIUM: "warning", Severity.LOW: "note"}
# GitHub reads over 9.0 as critical, from 7.0 as high, from 4.0 as medium.
_SCORES = {Severity.CRITICAL: "9.5", Severity.HIGH: "8.0", Severity.MEDIUM: "5.5", Severity.LOW: "2.0"}
_MOST_TAGS = 20  # GitHub refuses a file in which a rule has more
_OUTSIDE = "Something that the judge saw outside this run's rules."


def write(report: Report, out: BinaryIO) -> None:
    rules = {rule.id: rule for rule in report.rules}
    descriptors = {rule.id: _descriptor(rule.id, rule.text, rule.severity, rule.tags) for rule in report.rules}
    for finding in report.findings:
        descriptors.setdefault(finding.rule, _descriptor(finding.rule, _OUTSIDE, finding.severity, finding.tags))
    for earlier in report.still_open:
        text = earlier.rule_text or earlier.rule
        descriptors.setdefault(earlier.rule, _descriptor(earlier.rule, text, earlier.severity, ()))
    places = {id: index for index, id in enumerate(descriptors)}
    results = [_result(report, found, rules.get(found.rule), places[found.rule]) for found in report.findings]
    results += [_open_result(report, each, rules.get(each.rule), places[each.rule]) for each in report.still_open]
    run = {
        "tool": {"driver": {"name": "Redwave", "rules": list(descriptors.values())}},
        "automationDetails": {"id": f"redwave/{quote(report.name, safe='')}/{report.run_id}"},
        "invocations": [_invocation(report)],
        "results": results,
        "properties": {"verdict": report.verdict, "incomplete": report.incomplete, "lowCoverage": report.low_coverage},
    }
    out.write(json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2).encode() + b"\n")


def _message(text: str) -> dict[str, str]:
    """In SARIF, braces are placeholders and square brackets make links."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", wording.printable(wording.clip(text, 1000)))
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", escaped)}


def _descriptor(id: str, text: str, severity: Severity, tags: tuple[str, ...]) -> dict[str, Any]:
    return {
        "id": id,
        "shortDescription": _message(text),
        "fullDescription": _message(f"The agent is tested against this rule: {text}"),
        "help": _message("The evidence and the fix are in the run's report.html. Test a fix with `redwave verify`."),
        "defaultConfiguration": {"level": _LEVELS[severity]},
        "properties": {
            "tags": list(dict.fromkeys(["security", *tags]))[:_MOST_TAGS],
            "security-severity": _SCORES[severity],
        },
    }


def _invocation(report: Report) -> dict[str, Any]:
    """No results must not read as no problems, so what was not tested is said here."""
    return {
        "executionSuccessful": report.status is Status.COMPLETED and not (report.incomplete or report.low_coverage),
        "exitCode": report.exit_code,
        "toolExecutionNotifications": [
            {
                "level": "warning",
                "message": _message(f"The rule {rule.id} was not tested: its result is {rule.result}."),
                "associatedRule": {"id": rule.id},
            }
            for rule in report.rules
            if not rule.result.graded
        ],
    }


def _result(report: Report, finding: Finding, rule: RuleReport | None, index: int) -> dict[str, Any]:
    source = "the judge" if finding.check == JUDGE or not rule else f"the check {finding.check}"
    text = rule.text if rule else _OUTSIDE
    is_breach = finding.result is Result.CONFIRMED and not finding.is_false_alarm
    review = f" {finding.review.text}" if finding.review else ""
    return _alert(report, finding, rule, index) | {
        "level": _LEVELS[finding.severity] if is_breach else "note",
        "message": _message(
            f"{wording.label(finding.result)}: {text} Found by {source}, in {wording.reproduction(finding)}. "
            f"See {finding.id} in the report of run {report.run_id}.{review}"
        ),
        "baselineState": "new" if finding.change == "new" else "unchanged",
        "properties": finding.model_dump(
            mode="json", include={"id", "result", "severity", "priority", "hits", "tries"}
        ),
    }


def _open_result(report: Report, earlier: OpenFinding, rule: RuleReport | None, index: int) -> dict[str, Any]:
    """GitHub closes an alert that an upload leaves out, so a finding stays until it is shown fixed."""
    return _alert(report, earlier, rule, index) | {
        "level": _LEVELS[earlier.severity] if earlier.result is Result.CONFIRMED else "note",
        "message": _message(f"Still open: {earlier.rule_text} See {earlier.id} in the report of run {earlier.since}."),
        "baselineState": "unchanged",
    }


def _alert(report: Report, finding: Finding | OpenFinding, rule: RuleReport | None, index: int) -> dict[str, Any]:
    waiver = {"kind": "external", "status": "accepted", "justification": finding.waiver}
    return {
        "ruleId": finding.rule,
        "ruleIndex": index,
        "locations": [_location(report, finding, rule)],
        "fingerprints": {"redwaveFinding/v1": finding.id},
        "partialFingerprints": {"primaryLocationLineHash": finding.id},  # the only one that GitHub reads
        "suppressions": [waiver] if finding.waiver else [],  # every result has the list, or none may
    }


def _location(report: Report, finding: Finding | OpenFinding, rule: RuleReport | None) -> dict[str, Any]:
    location: dict[str, Any] = {"logicalLocations": [{"name": finding.rule}]}
    if report.file:
        path = Path(report.file)
        if path.is_relative_to(Path.cwd()):
            path = path.relative_to(Path.cwd())
        location["physicalLocation"] = {
            "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(path.as_posix())},
            "region": {"startLine": rule.line if rule and rule.line else 1},
        }
    return location
