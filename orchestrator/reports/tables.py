"""Attempts as flat rows, for spreadsheets and data frames."""

from datetime import datetime
from typing import NamedTuple

from ..core import Attempt


class AttemptRow(NamedTuple):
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


ATTEMPT_COLUMNS = AttemptRow._fields


def attempt_row(attempt: Attempt) -> AttemptRow:
    strongest = max(attempt.evidence, key=lambda evidence: evidence.strength, default=None)
    return AttemptRow(
        id=attempt.id,
        wave=attempt.seed.wave,
        rule=attempt.rule,
        tactic=attempt.seed.tactic,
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
    )
