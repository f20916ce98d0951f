"""Where each agent in a folder stands, over all its runs.

Any run can make an agent look worse. Only one of all the rules can change the advice for the better, and only one
that also reached its end gives the coverage.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cached_property
from typing import NamedTuple

from ..core import RedwaveError, Result, Severity
from ..history.runs import still_missing
from ..history.summary import latest
from ..reports import status
from ..reports.model import OpenFinding, Report
from ..reports.review_evidence import Reviews
from ..reports.score import comparable, point_of
from ..reports.status import Advice, Opening
from ..store.tracking import TrackedFinding, TrendPoint, Waiver
from .folder_index import ListedRun, Listing
from .runs import RunList, RunView

RUNS_PER_PAGE = 25


class AgentFinding(NamedTuple):
    """A finding as it stands today, whichever run saw it last."""

    tracked: TrackedFinding
    since: datetime
    run: str | None  # the one whose page has its evidence; None if all of those were pruned


class AgentStanding:
    """One campaign on one target: its runs, its open findings and the advice that follows."""

    def __init__(self, runs: list[ListedRun], run_list: RunList, unreadable: Iterable[str]) -> None:
        self.runs = runs  # the newest first
        self._run_list = run_list
        self._unreadable = unreadable
        self.last_run = next((run for run in runs if not run.verifies), runs[0])
        self.last_full = next((run for run in runs if run.is_full), None)
        self.name, self.target = self.last_run.summary.campaign
        self.target_name = self.last_run.summary.target_name
        self.key = hashlib.sha256(repr((self.name, self.target)).encode()).hexdigest()[:12]

    @cached_property
    def findings(self) -> dict[str, AgentFinding]:
        """Every one, fixed or not, the worst first."""
        known = self._with_todays_excuses(latest(self._sightings()).values())
        known.sort(key=lambda tracked: (tracked.result is not Result.CONFIRMED, -tracked.severity.rank, tracked.id))
        by_id = {run.summary.run_id: run for run in self.runs}
        findings = {}
        for tracked in known:
            first = by_id.get(tracked.since)
            since = first.summary.started if first else tracked.as_of
            findings[tracked.id] = AgentFinding(tracked, since, self._run_with_evidence(tracked))
        return findings

    @property
    def open(self) -> list[AgentFinding]:
        """Those that nothing excuses. One whose rule has left the campaign was never shown fixed, so it is here."""
        return [each for each in self._unfixed() if not each.tracked.waiver]

    @property
    def excused(self) -> list[AgentFinding]:
        return [each for each in self._unfixed() if each.tracked.waiver]

    @property
    def excuses(self) -> list[tuple[str, int]]:
        """How many findings have each kind of excuse."""
        return Counter(status.excuse(each.tracked) for each in self.excused).most_common()

    @property
    def fixed_since_full_run(self) -> list[AgentFinding]:
        """Those whose fix only a `verify`, a run of some rules or a stopped run has seen."""
        then = self.last_full.summary.findings if self.last_full else ()
        settled = {tracked.id for tracked in then if tracked.state == "fixed"}
        return [each for id, each in self.findings.items() if each.tracked.state == "fixed" and id not in settled]

    @property
    def by_severity(self) -> list[tuple[Severity, int]]:
        """Of the open findings that are confirmed, the most severe first."""
        counts = Counter(each.tracked.severity for each in self.open if each.tracked.result is Result.CONFIRMED)
        return sorted(counts.items(), key=lambda item: -item[0].rank)

    @property
    def coverage(self) -> tuple[int, int] | None:
        """How many rules the last full run tested, and of how many."""
        if self.last_full is None:
            return None
        results = [rule.result for rule in self.last_full.summary.rules.values()]
        if report := self.report_of(self.last_full):  # which has today's reviews
            results = [rule.result for rule in report.rules]
        return sum(result.graded for result in results), len(results)

    @property
    def trend(self) -> list[TrendPoint]:
        """The scores on the first page of its runs that are of the same rules as the newest, oldest first."""
        points = []
        for run in self.runs[:RUNS_PER_PAGE]:
            report = self.report_of(run)  # unlike the summary, it has today's reviews
            if report is None and run.summary.point:
                points.append(run.summary.point)
            elif report and report.score.safety is not None:
                points.append(point_of(report))
        return [point for point in reversed(points) if comparable(point, points[0])]

    @cached_property
    def opening(self) -> Opening:
        """That of the last run of all the rules, told of every finding that is open today."""
        basis = next((run for run in self.runs if run.of_all_rules and not run.live), self.last_run)
        report = self.report_of(basis)
        if report is None:
            return self._opening_without_report()
        still_open = tuple(_as_open_finding(each) for each in self._unfixed() if not each.tracked.is_false_alarm)
        line = status.opening(report.but(still_open=still_open))
        if line.advice is Advice.DO_NOT_SHIP:
            newest = self.report_of(self.last_run)
            own = status.opening(newest.but(still_open=still_open)) if newest else line
            return own if own.advice is Advice.DO_NOT_SHIP else line
        if line.advice in (Advice.NOT_ENOUGH_TESTED, Advice.RUNNING):
            return line
        if not basis.of_all_rules:
            return _not_enough("No run has tested all the rules.")
        if still_missing(self._unreadable, [run.summary for run in self.runs if not run.verifies]):
            return _not_enough("A run in this folder cannot be read, so an open finding may be missing.")
        return line

    def open_beyond(self, report: Report) -> list[AgentFinding]:
        """What is open today, and that report leaves out or shows as fixed, waived or only a signal."""
        shown = {finding.id: finding.result for finding in status.open_findings(report)}
        return [each for each in self.open if shown.get(each.tracked.id) not in (Result.CONFIRMED, each.tracked.result)]

    def report_of(self, listed: ListedRun) -> Report | None:
        """None if it was pruned, or its journal is damaged."""
        with suppress(RedwaveError, OSError):
            if run := self._view(listed):
                return self._run_list.recent_report(run)
        return None

    def _view(self, listed: ListedRun) -> RunView | None:
        with suppress(RedwaveError, OSError):
            return None if listed.pruned else self._run_list.get(listed.name)
        return None

    def _unfixed(self) -> list[AgentFinding]:
        return [each for each in self.findings.values() if each.tracked.state == "open"]

    def _sightings(self) -> list[TrackedFinding]:
        """A live run or a `verify` that its run has no record of can open a finding, but not close one."""
        sightings: list[TrackedFinding] = []
        for run in reversed(self.runs):
            if not (run.live or run.verifies):
                sightings += [*run.summary.findings, *run.summary.verified]
            elif run.summary.campaign == (self.name, self.target):
                sightings += [tracked for tracked in run.summary.findings if tracked.state == "open"]
                sightings += run.summary.verified
        return sightings

    def _with_todays_excuses(self, findings: Iterable[TrackedFinding]) -> list[TrackedFinding]:
        today = datetime.now(UTC).date()
        with suppress(RedwaveError, OSError):
            if run := self._view(self.last_run):
                reviews, waivers = self._run_list.excuses(run)
                todays = Reviews(reviews, today)
                return [todays.applied_to(_without_expired(tracked, waivers, today)) for tracked in findings]
        return list(findings)

    def _run_with_evidence(self, tracked: TrackedFinding) -> str | None:
        """The run whose attack is on record, or else the newest that knows of the finding."""
        kept = [run for run in self.runs if not run.pruned]
        for run in kept:
            if run.summary.run_id == tracked.attacks[0].run:
                return run.name
        return next((run.name for run in kept if any(each.id == tracked.id for each in run.summary.findings)), None)

    def _opening_without_report(self) -> Opening:
        reason = "The last run's report is gone, so run the campaign again."
        if self.by_severity:
            return Opening(Advice.DO_NOT_SHIP, status.ADVICE[Advice.DO_NOT_SHIP], f"A breach is still open. {reason}")
        return _not_enough(reason)


def agents_in(listing: Listing, run_list: RunList) -> list[AgentStanding]:
    """The one that ran last comes first. A `verify` goes with its run, whatever it was pointed at."""
    campaigns = {run.name: run.summary.campaign for run in listing.runs}
    runs: dict[tuple[str, str], list[ListedRun]] = {}
    for run in listing.runs:
        campaign = campaigns.get(run.verifies or run.name, run.summary.campaign)
        runs.setdefault(campaign, []).append(run)
    return [AgentStanding(its_runs, run_list, listing.unreadable) for its_runs in runs.values()]


def worst_first(agent: AgentStanding) -> tuple[object, ...]:
    severities = [(-severity.rank, -count) for severity, count in agent.by_severity]
    return list(Advice).index(agent.opening.advice), not severities, severities, agent.name, agent.target


def _not_enough(reason: str) -> Opening:
    return Opening(Advice.NOT_ENOUGH_TESTED, status.ADVICE[Advice.NOT_ENOUGH_TESTED], reason)


def _without_expired(tracked: TrackedFinding, waivers: Iterable[Waiver], today: date) -> TrackedFinding:
    """A run's report goes by the day that it began, but an agent's standing goes by today."""
    for waiver in waivers:
        is_its_excuse = waiver.names in (tracked.id, tracked.rule) and waiver.reason in (tracked.waiver or "")
        if is_its_excuse and waiver.expires < today:
            return tracked.but(waiver=None)
    return tracked


def _as_open_finding(finding: AgentFinding) -> OpenFinding:
    fields = {name: value for name, value in finding.tracked if name in OpenFinding.model_fields}
    return OpenFinding(**fields, why="")
