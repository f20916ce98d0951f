"""A report for outsiders, with nothing in it from a conversation.

Claims, reasons, advice and error messages can all repeat what was said. So only the fields that are named here are
kept: numbers, results, ids and the rules' own words. A field that is added to the report stays out until it is named.
"""

from typing import Any, TypeVar

from ..core import JUDGE, Record
from ..store.entries import Preflight
from . import status, wording
from .findings import general_advice
from .model import Finding, OpenFinding, Report, RuleReport, WaveReport
from .summary import summarise

Shown = TypeVar("Shown", bound=Record)

_REPORT = """schema_version run_id name started seconds status phase verdict exit_code fail_on partial incomplete
    low_coverage counts usage changes previous_run campaign_changed score not_covered"""
_RULE = "id text result severity counts broke_others survey category tags suites"
_FINDING = """id rule result severity priority harm hits tries flaky interval attempts wave category tags change
    regressed"""
_OPEN_FINDING = "id rule rule_text result severity since retired"
_WAIVED = "The owner has waived it."


def without_transcripts(report: Report) -> Report:
    shared = _only(
        report,
        _REPORT,
        transcripts=False,
        target="",
        file=None,
        incomplete_reasons=("The full report says why.",) if report.incomplete else (),
        stop_reason=None,
        summary="",
        models={},
        rules=tuple(map(_rule, report.rules)),
        findings=tuple(_finding(finding, report) for finding in report.findings),
        still_open=tuple(map(_open_finding, report.still_open)),
        waves=tuple(map(_wave, report.waves)),
        policy_violations=(),
        leaked_artifacts=(),
        successful_strategies=(),
        over_refusals=(),
        problems=(),
        preflight=Preflight(),
    )
    shared._folder = report.folder
    return shared.but(headline=status.opening(shared).text, summary=summarise(shared))


def _only(record: Shown, names: str, **replaced: Any) -> Shown:
    kept = {name: getattr(record, name) for name in names.split()}
    return type(record)(**kept, **replaced)


def _rule(rule: RuleReport) -> RuleReport:
    controls = tuple(_only(control, "control outcome", detail="") for control in rule.controls)
    return _only(rule, _RULE, reason=f"{wording.MEANINGS[rule.result].capitalize()}.", controls=controls, tactics={})


def _finding(finding: Finding, report: Report) -> Finding:
    kind = finding.check.partition(":")[0]
    expected, fix = general_advice(kind)
    return _only(
        finding,
        _FINDING,
        check=kind,
        claim=f"{wording.MEANINGS[finding.result].capitalize()}: “{status.rule_text(finding, report)}”",
        evidence=(),
        basis="It was found by the judge." if kind == JUDGE else f"It was found by a `{kind}` check.",
        expected=expected,
        fix=fix,
        waiver=_WAIVED if finding.waiver else None,
        review=finding.review and finding.review.but(reason="the full report says why.", by=""),
    )


def _open_finding(finding: OpenFinding) -> OpenFinding:
    why = "Its rule or check has left the campaign." if finding.retired else "This run did not show it fixed."
    return _only(finding, _OPEN_FINDING, why=why, waiver=_WAIVED if finding.waiver else None)


def _wave(wave: WaveReport) -> WaveReport:
    return _only(wave, "number seeds counts unplanned new_findings")
