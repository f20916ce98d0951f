"""Writing a stored run's reports and history again, with the reviews as they now are."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ..core import ConfigError
from ..reports.build import build_report
from ..reports.formats import AT_EVERY_END, FORMATS, write_reports
from ..reports.model import Report
from ..reports.review_evidence import Reviews
from ..reports.review_tally import saved_spend, saved_tally
from ..reports.score import point_of
from ..reports.tally import Tally
from ..store.folder import is_live
from ..store.journal import Journal
from ..store.reviews import Review
from ..store.tracking import AppliedReviews, Inheritance, TrendPoint
from .summary import read_saved, save


def rewrite(journal: Journal, tally: Tally) -> Report:
    """Returns the new report. A live run is left alone, as it reads the reviews when it ends."""
    from .recording import summary_of

    if is_live(journal.folder):
        return build_report(journal, tally)
    with FileLock(journal.folder / ".review.lock"):  # whoever writes last has read the file last
        applied = journal.get(AppliedReviews) or AppliedReviews()
        trend = tuple(_trend(journal))
        if trend != applied.trend:
            journal.put(applied.but(reviews=_last_applied(journal), trend=trend))
        report = build_report(journal, tally, spend=saved_spend(journal))
        journal.put(AppliedReviews(reviews=tally.evidence.reviews or (), trend=trend))
        summary = summary_of(journal, report, tally)
        if saved := read_saved(journal.folder):
            reviews = Reviews(tally.evidence.reviews or (), summary.started.date())
            summary = summary.but(verified=tuple(map(reviews.applied_to, saved.verified)))
        save(journal.folder, summary)
        on_request = [name for name, format in FORMATS.items() if (journal.folder / format.file_name).exists()]
        write_reports(report, dict.fromkeys((*AT_EVERY_END, *on_request)))
    return report


def _last_applied(journal: Journal) -> Sequence[Review]:
    return (journal.get(AppliedReviews) or journal.get(Inheritance) or Inheritance()).reviews


def _trend(journal: Journal) -> Iterator[TrendPoint]:
    """The earlier runs' scores. The last is worked out again, so that a review is not shown as a better agent."""
    points = (journal.get(Inheritance) or Inheritance()).trend
    for point in points[:-1]:
        summary = read_saved(journal.folder.parent / Path(point.run_id).name)
        yield summary.point if summary and summary.point else point
    for point in points[-1:]:
        with suppress(ConfigError), Journal.open(journal.folder.parent / Path(point.run_id).name) as earlier:
            report = build_report(earlier, saved_tally(earlier), spend=saved_spend(earlier))
            point = point if report.score.withheld else point_of(report)
        yield point
