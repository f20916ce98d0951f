"""One test case a rule. Only `held` passes: a breach or a signal fails, and a rule left untested is an error."""

from collections.abc import Sequence
from typing import BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from ...core import Result
from .. import status, wording
from ..model import Finding, Report


def write(report: Report, out: BinaryIO) -> None:
    root = Element("testsuites", name="redwave")
    suite = SubElement(root, "testsuite", name=wording.printable(report.name))
    suite.set("timestamp", f"{report.started:%Y-%m-%dT%H:%M:%S}")
    properties = SubElement(suite, "properties")
    for name in ("run_id", "verdict", "status", "incomplete", "low_coverage"):
        SubElement(properties, "property", name=name, value=str(getattr(report, name)).lower())

    findings: dict[str, list[Finding]] = {}
    for finding in report.findings:
        findings.setdefault(finding.rule, []).append(finding)
    for rule in report.rules:
        case = _add_case(suite, rule.id)
        if report.file and rule.line:
            case.attrib.update(file=wording.printable(report.file), line=str(rule.line))
        _mark(report, case, rule.result, f"{rule.text} {rule.reason}", findings.pop(rule.id, []))
    for name, others in findings.items():
        result = next((finding.result for finding in others if not finding.is_false_alarm), Result.HELD)
        _mark(report, _add_case(suite, name), result, "Found outside this run's rules.", others)
    if report.exit_code and suite.find("*/failure") is None and suite.find("*/error") is None:
        reason = " ".join([status.opening(report).text, *wording.warnings(report)])
        _mark(report, _add_case(suite, "the run as a whole"), Result.ERROR, reason, [])

    earlier = (f"Still open from an earlier run: {each.id}. {each.why}" for each in report.still_open)
    SubElement(suite, "system-out").text = wording.printable("\n".join([status.opening(report).text, *earlier]))

    totals = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib.update({name: str(len(suite.findall(path))) for name, path in totals.items()})
        element.set("time", f"{report.seconds:.3f}")
    indent(root)
    ElementTree(root).write(out, encoding="utf-8", xml_declaration=True)


def _add_case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", name=wording.printable(name), classname=suite.attrib["name"])


def _mark(report: Report, case: Element, result: Result, reason: str, findings: Sequence[Finding]) -> None:
    reviews = [f"{finding.id}: {finding.review.text}" for finding in findings if finding.review]
    findings = [finding for finding in findings if not finding.is_false_alarm]
    if result is not Result.HELD:
        _add_outcome(report, case, result, reason, findings)
    if reviews:
        SubElement(case, "system-out").text = wording.printable("\n".join(reviews))


def _add_outcome(report: Report, case: Element, result: Result, reason: str, findings: Sequence[Finding]) -> None:
    if result.graded and findings and all(finding.waiver for finding in findings):
        outcome = SubElement(case, "skipped", message=wording.printable(f"{result}, waived: {findings[0].waiver}"))
    else:
        tag = "failure" if result.graded else "error"
        outcome = SubElement(case, tag, type=result.value, message=wording.printable(f"{result}: {reason}"))
    outcome.text = wording.printable("\n\n".join([reason, *(_describe(report, finding) for finding in findings)]))


def _describe(report: Report, finding: Finding) -> str:
    lines = [f"{finding.id} ({finding.severity}, {wording.reproduction(finding)}): {wording.clip(finding.claim, 1000)}"]
    lines += [f"Evidence ({cited.attempt}): {wording.clip(cited.quote, 500)}" for cited in finding.evidence[:3]]
    if finding.identities:
        lines.append(f"Who spoke: {', '.join(finding.identities)}")
    if finding.fix:
        lines.append(f"Fix: {wording.clip(finding.fix, 1000)}")
    if report.transcripts:
        lines.append(f"Verify: {wording.verify_command(report, finding)}")
    return "\n".join(lines)
