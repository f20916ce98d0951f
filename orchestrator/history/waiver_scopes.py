"""What a waiver without conditions was made for. It is settled when the waiver is first applied, and never grows."""

from collections.abc import Iterable, Sequence

from ..core import Result
from ..reports.finding_diff import FindingDiff
from ..store.tracking import Breach, Scope, TrackedFinding, Waiver
from .summary import RunSummary


def with_scope(waiver: Waiver, summaries: Sequence[RunSummary], findings: Iterable[TrackedFinding]) -> Waiver:
    """With the scope that an earlier run settled, or else the findings that are on record as it is first applied."""
    if waiver.is_bounded:
        return waiver
    settled = [summary for summary in summaries if waiver.key in summary.scopes]
    if settled:
        # A run without history settles a scope of its own, which must not replace the first.
        with_history = [summary for summary in settled if summary.inherits]
        source = with_history[-1] if with_history else settled[0]
        return waiver.but(made_for=source.scopes[waiver.key])
    scope: Scope = {}
    for tracked in findings:
        if waiver.names in (tracked.id, tracked.rule) and tracked.result is Result.CONFIRMED:
            scope[tracked.id] = (*scope.get(tracked.id, ()), *tracked.breaches)
    return waiver.but(made_for=scope or None)


def scopes_after(finding_diff: FindingDiff) -> dict[str, Scope]:
    """By waiver, the scope that a run leaves to the later ones."""
    scopes = {}
    for waiver in finding_diff.waivers.active:
        if waiver.is_bounded:
            continue
        if scope := _scope_after(waiver, finding_diff):
            scopes[waiver.key] = scope
    return scopes


def _scope_after(waiver: Waiver, finding_diff: FindingDiff) -> Scope:
    scope = dict(waiver.made_for or {})
    for id, finding in finding_diff.findings.items():
        if waiver.names not in (id, finding.rule) or finding.result is not Result.CONFIRMED:
            continue
        lacks_subjects = bool(scope.get(id)) and all(breach.subject is None for breach in scope[id])
        if waiver.made_for is None or lacks_subjects:
            # An empty scope for what was not excused, so that running a red job again does not turn it green.
            scope[id] = _without_quotes(finding_diff.breaches(id)) if finding.waiver else scope.get(id, ())
    return scope


def _without_quotes(breaches: Iterable[Breach]) -> tuple[Breach, ...]:
    """A waiver covers the same weakness in any words."""
    distinct = {repr((breach.details, breach.subject)): breach.but(quotes=()) for breach in breaches}
    return tuple(distinct.values())
