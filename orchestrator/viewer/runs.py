"""The runs in a folder, as they stand now."""

import os
import threading
from collections import OrderedDict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..core import ConfigError, Status
from ..history.recording import summary_of
from ..history.runs import UNFINISHED
from ..history.summary import VERIFY_FOLDER, RunSummary
from ..reports.build import build_report
from ..reports.formats import FORMATS
from ..reports.model import Report
from ..reports.review_file import current_reviews, of_campaign, read_reviews, reviews_path
from ..reports.review_tally import saved_tally
from ..store.damage import Unreadable
from ..store.entries import Lead, Preflight, Replay
from ..store.folder import cancel_requested, is_live, read_progress
from ..store.journal import FILE_NAME, Journal
from ..store.reviews import Review
from ..store.tracking import AppliedReviews, Inheritance, Recheck, Waiver
from .totals import RunningTotals

VERIFY_MARK = "~"  # in the name of a `verify`, between its run's id and its own

Stamp = tuple[int, int] | None

_REPORT = FORMATS["json"].file_name
_MOST_ENDED_TOTALS = 6
_SECONDS_BETWEEN_SUMMARIES = 5  # of a live run that finds nothing new


def stamp(path: str | Path | None) -> Stamp:
    """Changes when a file does. None if it is missing or empty."""
    try:
        file = os.stat(path or "")  # noqa: PTH116 - several times quicker, over hundreds of runs
    except (OSError, ValueError):
        return None
    return (file.st_mtime_ns, file.st_size) if file.st_size else None


def journal_stamps(folder: str | Path) -> tuple[Stamp, Stamp]:
    return stamp(f"{folder}/{FILE_NAME}"), stamp(f"{folder}/{FILE_NAME}-wal")


class RunView:
    """A snapshot of one run or `verify`: its details, its progress and whether it is live."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folder
        with Journal.open(folder) as journal:
            self.info = journal.info()
            self.progress = read_progress(journal)
            self.reviews_file = reviews_path(journal)
            self.reviews_stamp = stamp(self.reviews_file)
            self.last_evidence = journal.last_place(Lead, Replay, Recheck)
            self.rechecks = list(journal.all(Recheck))
            self.past_preflight = bool(journal.keys(Preflight))
            self.verifying = False
            self.due: list[str] = []  # the earlier findings that it has to recheck
            for *_, verifying, due in journal.fields(Inheritance, "$.verifying", "$.due"):
                self.verifying = bool(verifying)
                self.due = due or []
        self.live = self.progress.status in UNFINISHED
        self.cancelling = self.live and cancel_requested(folder)

    @property
    def activity(self) -> str:
        """What a live run is busy with. Its stored phase says nothing until the first wave."""
        if self.progress.wave:
            return f"{self.progress.phase.capitalize()}, wave {self.progress.wave}"
        if not self.past_preflight:
            return "Checking the set-up"
        if len(self.rechecks) < len(self.due):
            return f"Testing earlier findings again, {len(self.rechecks)} of {len(self.due)} done"
        return self.progress.phase.capitalize()

    @cached_property
    def final_report(self) -> Report:
        """The report of a run that has ended, with today's reviews."""
        with Journal.open(self.folder) as journal:
            return self._saved_report(journal) or build_report(journal, saved_tally(journal))

    def _saved_report(self, journal: Journal) -> Report | None:
        """None if the run has gone on since, a review has changed it, or an older Redwave wrote it."""
        with suppress(OSError, ValueError, ConfigError):
            report = Report.model_validate_json((self.folder / _REPORT).read_bytes())
            report._folder = self.folder
            is_final = (report.status, report.seconds) == (self.progress.status, self.progress.seconds)
            if is_final and report.headline and self._has_todays_reviews(report, journal):
                return report
        return None

    def _has_todays_reviews(self, report: Report, journal: Journal) -> bool:
        if self.reviews_file is None:
            return True
        inheritance = journal.get(Inheritance) or Inheritance()
        applied = (journal.get(AppliedReviews) or inheritance).reviews
        ids = {finding.id for finding in report.findings} | {tracked.id for tracked in inheritance.findings}
        then = [review for review in applied if review.finding in ids]
        now = [review for review in of_campaign(read_reviews(self.reviews_file), report.name) if review.finding in ids]
        notes = [review.note for review in now]
        return then == now and all(finding.review in notes for finding in report.findings if finding.review)


class RunOutcome(NamedTuple):
    """What the journal of a live or killed run adds up to."""

    report: Report
    summary: RunSummary


class Excuses(NamedTuple):
    """A campaign's reviews as they are today, and the waivers that it had when a run began."""

    reviews: tuple[Review, ...]
    waivers: tuple[Waiver, ...]


class RunList:
    """The runs in one folder. Those that have ended are cached until their files or their reviews change."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._ended: dict[str, tuple[object, RunView]] = {}
        self._outcomes: dict[str, tuple[object, RunOutcome]] = {}
        self._excuses: dict[str, tuple[Stamp, Excuses]] = {}
        self._totals: OrderedDict[str, RunningTotals] = OrderedDict()
        self._lock = threading.Lock()  # or two threads that test a run's lock would take each other for the run

    def folder_of(self, name: str) -> Path | None:
        """None for a name that leads out of the folder."""
        if name != Path(name).name or name in ("", ".."):
            return None
        run, mark, verification = name.rpartition(VERIFY_MARK)
        if mark and not stamp(self.root / name / FILE_NAME) and not {run, verification} & {"", ".", ".."}:
            return self.root / run / VERIFY_FOLDER / verification
        return self.root / name

    def get(self, name: str) -> RunView | None:
        folder = self.folder_of(name)
        if folder is None:
            return None
        with self._lock:
            stamps = journal_stamps(folder)
            if stamps[0] is None:
                if (folder / FILE_NAME).is_file() and not is_live(folder):
                    raise Unreadable(folder, "its journal is empty")
                return None
            known_stamps, known = self._ended.pop(name, (None, None))
            if known and known_stamps == stamps and known.reviews_stamp == stamp(known.reviews_file):
                run = known
            else:
                run = RunView(name, folder)
            if not run.live:
                self._ended[name] = stamps, run
            return run

    def totals(self, run: RunView) -> RunningTotals:
        """Kept for every live run, and for the few ended ones that were used last."""
        with self._lock:
            totals = self._totals.setdefault(run.name, RunningTotals())
            self._totals.move_to_end(run.name)
            ended = [name for name in self._totals if name in self._ended]
            for name in ended[:-_MOST_ENDED_TOTALS]:
                del self._totals[name]
            return totals

    def report(self, run: RunView) -> Report:
        if run.live:
            with Journal.open(run.folder) as journal:
                return self.totals(run).report(journal)[0]
        return self.recent_report(run)

    def recent_report(self, run: RunView) -> Report:
        """For a list, which may have many live runs."""
        if run.live or run.progress.status is Status.INTERRUPTED:
            return self.outcome(run).report
        return run.final_report

    def outcome(self, run: RunView) -> RunOutcome:
        """Of a live run it has all the evidence, and counts that may be a few seconds old."""
        age = run.progress.seconds // _SECONDS_BETWEEN_SUMMARIES if run.live else run.progress.seconds
        version = run.progress.status, age, run.last_evidence, run.reviews_stamp
        known_version, known = self._outcomes.get(run.name, (None, None))
        if known and known_version == version:
            return known
        with Journal.open(run.folder) as journal:
            report, tally = self.totals(run).report(journal)
            outcome = RunOutcome(report, summary_of(journal, report, tally))
        self._outcomes[run.name] = version, outcome
        return outcome

    def excuses(self, run: RunView) -> Excuses:
        known_stamp, known = self._excuses.get(run.name, (None, None))
        if known and known_stamp == run.reviews_stamp:
            return known
        with Journal.open(run.folder) as journal:
            inheritance = journal.get(Inheritance) or Inheritance()
            excuses = Excuses(current_reviews(journal, run.info.name).reviews, inheritance.waivers)
        if run.past_preflight:  # by when it has surely stored its waivers
            self._excuses[run.name] = run.reviews_stamp, excuses
        return excuses
