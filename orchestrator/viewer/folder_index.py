"""The summary of every run in a folder, kept by reading only those that have changed."""

import os
import threading
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ..core import RedwaveError, Status
from ..history import summary as summaries
from ..history.order import place_of
from ..history.runs import UNFINISHED, was_a_run
from ..history.summary import VERIFY_FOLDER, RunSummary, read_saved
from ..store.damage import NeverBegan, Unreadable
from .runs import VERIFY_MARK, RunList, journal_stamps, stamp


class ListedRun(NamedTuple):
    """A run or a `verify`, as the lists know it without opening its journal."""

    name: str
    summary: RunSummary
    place: tuple[int, datetime]  # in the folder's history
    verifies: str | None  # the run that a `verify` belongs to
    pruned: bool

    @property
    def live(self) -> bool:
        return self.summary.status in UNFINISHED and not self.pruned

    @property
    def of_all_rules(self) -> bool:
        return not (self.verifies or self.summary.partial)

    @property
    def is_full(self) -> bool:
        """Whether it ran all the rules to its end."""
        return self.of_all_rules and self.summary.status is Status.COMPLETED


class Listing(NamedTuple):
    """The contents of a folder of runs."""

    runs: list[ListedRun]  # the newest first
    unreadable: dict[str, RedwaveError]
    version: int  # changes when a run begins, ends or is changed, and not as a live one goes on


class FolderIndex:
    """Lists a folder of runs. An ended run that has not changed costs only a look at its files' dates."""

    def __init__(self, runs: RunList) -> None:
        self._runs = runs
        self._saved: dict[str, tuple[object, ListedRun]] = {}
        self._lock = threading.Lock()

    def read(self) -> Listing:
        runs = []
        unreadable: dict[str, RedwaveError] = {}
        versions = []
        with self._lock:
            for name, path, verifies in self._folders():
                stamps = (*journal_stamps(path), stamp(f"{path}/{summaries.FILE_NAME}"))
                try:
                    listed = self._listed(name, verifies, stamps)
                except (NeverBegan, OSError):  # it is only now being made, or is not ours
                    continue
                except RedwaveError as error:
                    unreadable[name] = error
                    continue
                except (ValueError, LookupError):  # one run's odd records must not take every page with them
                    unreadable[name] = Unreadable(Path(path), "its records do not fit together")
                    continue
                if listed:
                    runs.append(listed)
                    versions.append((name, None if listed.live else stamps))
        runs.sort(key=lambda run: (run.place, run.summary.started), reverse=True)
        return Listing(runs, unreadable, hash((frozenset(versions), frozenset(unreadable))))

    def _folders(self) -> Iterator[tuple[str, str, str | None]]:
        """Each one's name in the viewer, its path, and the run that it verifies."""
        for run in _subfolders(str(self._runs.root)):
            yield run.name, run.path, None
            for verification in _subfolders(f"{run.path}/{VERIFY_FOLDER}"):
                yield f"{run.name}{VERIFY_MARK}{verification.name}", verification.path, run.name

    def _listed(self, name: str, verifies: str | None, stamps: tuple[object, ...]) -> ListedRun | None:
        known_stamps, known = self._saved.get(name, (None, None))
        if known and known_stamps == stamps:
            return known
        folder = self._runs.folder_of(name)
        if folder is None:
            return None
        pruned = stamps[0] is None
        saved = read_saved(folder)
        if saved and (pruned or saved.status not in UNFINISHED):
            listed = ListedRun(name, saved, place_of(folder, saved), verifies, pruned)
            self._saved[name] = stamps, listed
            return listed
        run = self._runs.get(name)
        if run is None:
            if was_a_run(folder):
                raise Unreadable(folder, f"it has no journal, and its {summaries.FILE_NAME} is damaged or missing")
            return None
        summary = self._runs.outcome(run).summary
        if saved:
            summary = summary.but(verified=saved.verified)
        return ListedRun(name, summary, place_of(folder, summary), verifies, pruned=False)


def _subfolders(path: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(path) as entries:
            return [entry for entry in entries if entry.is_dir()]
    except OSError:
        return []
