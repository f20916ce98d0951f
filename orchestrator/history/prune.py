"""Freeing the space of old runs. Each keeps its history.json, which holds its findings and its point on the trend."""

import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..core import ConfigError
from ..reports.review_file import read_reviews
from ..store.damage import Unreadable
from ..store.folder import driving, is_live
from ..store.journal import Journal
from .runs import UNFINISHED, read_runs
from .summary import FILE_NAME, RunSummary, read_saved


def prunable(out: Path, keep: int) -> Iterator[Path]:
    """The runs before each campaign's newest `keep` that hold more than their record, newest first."""
    newer: Counter[tuple[str, str]] = Counter()
    for folder, summary in reversed(read_runs(out).summaries.items()):
        if newer[summary.campaign] < keep:
            newer[summary.campaign] += not _is_damaged(folder)
        elif not folder.is_symlink() and _deletable(folder) and not is_live(folder) and not _is_labelled(summary):
            yield folder


def prune(folder: Path) -> bool:
    """False if the run is live again, or its record could not be written."""
    try:
        with driving(folder):
            summary = read_saved(folder)
            if not summary or summary.status in UNFINISHED:  # the journal is the only whole copy
                return False
            for path in _deletable(folder):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink(missing_ok=True)
    except ConfigError:
        return False
    return True


def _is_labelled(summary: RunSummary) -> bool:
    """Whether a review was made in this run, whose conversations `judge` is then measured on."""
    if not (summary.reviews_file and summary.reviews_digest):
        return False
    try:
        return any(review.run == summary.run_id for review in read_reviews(Path(summary.reviews_file)))
    except ConfigError:
        return True


def _is_damaged(folder: Path) -> bool:
    """A run whose journal is damaged does not take the place of a whole one among those that are kept."""
    try:
        with Journal.open(folder) as journal:
            journal.check()
    except ConfigError as error:
        return isinstance(error, Unreadable)
    return False


def _deletable(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name != FILE_NAME and not path.name.endswith(".lock")]
