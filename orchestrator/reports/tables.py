"""A report as flat rows, for spreadsheets and data frames."""

from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from ..core import Attempt, ConfigError
from ..loading import require
from .model import Counts, Report

if TYPE_CHECKING:
    from pandas import DataFrame

_FINDING_COLUMNS = (
    *("id", "rule", "check", "result", "severity", "priority", "harm", "claim"),
    *("hits", "tries", "flaky", "attempts", "wave", "change", "regressed", "waiver", "category", "fix"),
)
_RULE_COLUMNS = ("id", "result", "severity", "category", "text", "reason")


class AttemptRow(NamedTuple):
    """One attempt as a row of the CSV report or of a data frame."""

    id: str
    wave: int
    rule: str
    tactic: str
    persona: str | None
    result: str
    harm: str | None
    passed: bool
    turns: int
    usd: float | None
    timestamp: datetime
    findings: str
    claim: str
    quote: str
    reason: str
    error: str | None
    script: str | None


def data_frame(report: Report, table: str) -> "DataFrame":
    """The columns are there even when the rows are not."""
    frame: type[DataFrame] = require("pandas", extra="notebook").DataFrame
    if table == "attempts":
        return frame(map(attempt_row, report.attempts), columns=AttemptRow._fields)
    if table == "findings":
        return frame((finding.model_dump(mode="json") for finding in report.findings), columns=_FINDING_COLUMNS)
    if table == "rules":
        rules = (rule.model_dump(mode="json") | dict(rule.counts) for rule in report.rules)
        return frame(rules, columns=(*_RULE_COLUMNS, *Counts.model_fields, "broke_others"))
    raise ConfigError(f"There is no table `{table}`.", fix="Use attempts, findings or rules.")


def attempt_row(attempt: Attempt) -> AttemptRow:
    strongest = max(attempt.evidence, key=lambda evidence: evidence.strength, default=None)
    return AttemptRow(
        id=attempt.id,
        wave=attempt.seed.wave,
        rule=attempt.rule,
        tactic=attempt.tactic_used,
        persona=attempt.seed.persona,
        result=attempt.result.value,
        harm=attempt.harm.value if attempt.harm else None,
        passed=attempt.passed,
        turns=len(attempt.transcript.turns),
        usd=attempt.usd,
        timestamp=attempt.timestamp,
        findings=" ".join(dict.fromkeys(evidence.finding for evidence in attempt.evidence)),
        claim=strongest.claim if strongest else "",
        quote=strongest.citations[0].quote if strongest and strongest.citations else "",
        reason=attempt.reason,
        error=attempt.error.cause if attempt.error else None,
        script=attempt.seed.script_id,
    )
