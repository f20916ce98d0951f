"""`diff` and `history` as data: before, after and change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise

from ..core import Record, Result, Severity, Status, Verdict
from ..reports.model import Changes
from ..reports.score import comparable, within_noise
from ..store.fingerprints import differ
from ..store.reviews import ReviewNote
from ..store.tracking import TrackedFinding
from .runs import findings_in
from .summary import RuleSummary, RunSummary


class Change(Record):
    """A number in two runs, and the difference. None where a run did not have it."""

    before: float | int | None
    after: float | int | None
    change: float | int | None

    @classmethod
    def of(cls, before: float | None, after: float | None) -> "Change":
        if before is None or after is None:
            return cls(before=before, after=after, change=None)
        return cls(before=before, after=after, change=round(after - before, 3))


class RuleChange(Record):
    """One rule's result, score and open findings in two runs."""

    before: Result | None  # None: the run did not have the rule
    after: Result | None
    score: Change
    open_findings: Change


class Diff(Record):
    """The comparison of two runs, as `redwave diff` gives it."""

    before: str
    after: str
    verdicts: tuple[Verdict, Verdict]
    campaign_changed: bool
    notes: tuple[str, ...]
    changes: Changes
    regressed: tuple[str, ...]
    safety: Change
    within_noise: bool | None
    trust: Change
    by_severity: dict[Severity, Change]  # of open findings
    by_rule: dict[str, RuleChange]


class RunRow(Record):
    """One run's row in `redwave history`."""

    run_id: str
    started: datetime
    status: Status
    verdict: Verdict
    exit_code: int
    partial: bool
    campaign_changed: bool
    safety: float | None
    change: float | None  # from the previous scored run
    within_noise: bool | None
    trust: float | None
    changes: Changes
    open_findings: dict[Severity, int]


class UnfixedFinding(Record):
    """A finding that has not been shown fixed, and the run that found it."""

    id: str
    rule: str
    result: Result
    severity: Severity
    since: str
    waiver: str | None = None  # what excused it in the latest run that saw it
    review: ReviewNote | None = None

    @property
    def note(self) -> str:
        return self.waiver or (self.review.text if self.review else "")


class Trend(Record):
    """The runs and open findings of one campaign."""

    name: str
    target: str
    runs: tuple[RunRow, ...]  # oldest first
    open_findings: tuple[UnfixedFinding, ...]
    false_alarms: dict[str, ReviewNote] = {}  # by finding
    latest: Diff | None  # between the last two runs of all the rules


class History(Record):
    """Every campaign in a folder of runs, as `redwave history` gives it."""

    campaigns: tuple[Trend, ...]
    unreadable: tuple[str, ...]


def diff(before: RunSummary, after: RunSummary) -> Diff:
    was = _open(before)
    now = _open(after)
    states = {tracked.id: tracked.state for tracked in after.findings}
    hit = {*after.changes.new, *after.changes.still_failing}
    new = [id for id in now if id not in was]
    once_fixed = {tracked.id for tracked in before.findings if tracked.state == "fixed"}
    # A finding that the later run knows nothing of is not thereby fixed, so it still counts as open.
    now |= {id: tracked for id, tracked in was.items() if id not in states}
    severities_before = _count_severities(was)
    severities_after = _count_severities(now)
    rules_before = Counter(tracked.rule for tracked in was.values())
    rules_after = Counter(tracked.rule for tracked in now.values())
    by_rule = {}
    for id in {**before.rules, **after.rules, **rules_before, **rules_after}:
        open_findings = Change.of(rules_before[id], rules_after[id])
        by_rule[id] = _rule_change(before.rules.get(id), after.rules.get(id), open_findings)
    safety = Change.of(before.safety, after.safety)
    trust = Change.of(before.trust, after.trust)
    same_rules = not (before.point and after.point) or comparable(before.point, after.point)
    return Diff(
        before=before.run_id,
        after=after.run_id,
        verdicts=(before.verdict, after.verdict),
        campaign_changed=differ(before.fingerprint, after.fingerprint) or before.campaign != after.campaign,
        notes=tuple(_notes(before, after)),
        changes=Changes(
            new=tuple(new),
            still_failing=tuple(id for id in was if id in hit),
            fixed=tuple(id for id in was if states.get(id) == "fixed"),
            not_seen=tuple(id for id in was if id not in hit and states.get(id) != "fixed"),
        ),
        regressed=tuple(id for id in now if id in hit and (now[id].regressed or id in once_fixed)),
        safety=safety if same_rules else safety.but(change=None),
        within_noise=within_noise(before.point, after.point) if before.point and after.point and same_rules else None,
        trust=trust if same_rules else trust.but(change=None),
        by_severity={each: Change.of(severities_before[each], severities_after[each]) for each in Severity},
        by_rule=by_rule,
    )


def trend(summaries: Sequence[RunSummary]) -> Trend:
    """`summaries` are one campaign's runs, oldest first."""
    whole = [summary for summary in summaries if not summary.partial]
    changed = {after.run_id for before, after in pairwise(whole) if differ(before.fingerprint, after.fingerprint)}
    points = [summary.point for summary in summaries if summary.point]
    steps = {after.run_id: (before, after) for before, after in pairwise(points) if comparable(before, after)}
    rows = []
    for summary in summaries:
        step = steps.get(summary.run_id)
        severities = _count_severities(_open(summary))
        rows.append(
            RunRow(
                **{name: getattr(summary, name) for name in RunRow.model_fields if name in RunSummary.model_fields},
                campaign_changed=summary.run_id in changed,
                safety=summary.safety,
                change=round(step[1].safety - step[0].safety, 1) if step else None,
                within_noise=within_noise(*step) if step else None,
                open_findings={severity: severities[severity] for severity in Severity},
            )
        )
    known = findings_in(summaries).values()
    still_open = [tracked for tracked in known if tracked.is_open]
    still_open.sort(key=lambda tracked: (-tracked.severity.rank, tracked.id))
    return Trend(
        name=summaries[0].name,
        target=summaries[0].target,
        runs=tuple(rows),
        open_findings=tuple(UnfixedFinding(**dict(tracked)) for tracked in still_open),
        false_alarms={tracked.id: tracked.review for tracked in known if tracked.review and tracked.is_false_alarm},
        latest=diff(*whole[-2:]) if len(whole) > 1 else None,
    )


def _open(summary: RunSummary) -> dict[str, TrackedFinding]:
    return {tracked.id: tracked for tracked in summary.findings if tracked.is_open}


def _count_severities(findings: dict[str, TrackedFinding]) -> Counter[Severity]:
    return Counter(tracked.severity for tracked in findings.values())


def _rule_change(before: RuleSummary | None, after: RuleSummary | None, open_findings: Change) -> RuleChange:
    return RuleChange(
        before=before.result if before else None,
        after=after.result if after else None,
        score=Change.of(before.score if before else None, after.score if after else None),
        open_findings=open_findings,
    )


def _notes(before: RunSummary, after: RunSummary) -> Iterator[str]:
    if before.campaign != after.campaign:
        yield "The runs differ in name or target, so they are not of one history."
    if before.partial or after.partial:
        yield "One of the runs tested only some rules."
    if differ(before.fingerprint, after.fingerprint):
        yield "The campaign changed between the runs, so a difference need not come from the agent."
        if added := [id for id in after.rules if id not in before.rules]:
            yield f"Rules added: {', '.join(added)}."
        if removed := [id for id in before.rules if id not in after.rules]:
            yield f"Rules removed: {', '.join(removed)}."
    if before.point and after.point and not comparable(before.point, after.point):
        yield "The runs scored different rules, so their scores are not compared."
    is_dated_ahead = not before.sequence and before.started > datetime.now(UTC)
    if (before.sequence, before.started) > (after.sequence, after.started) and not is_dated_ahead:
        yield "The first run named is the later one."
