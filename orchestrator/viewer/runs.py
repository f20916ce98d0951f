"""The runs in a folder, as they stand now."""

from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from ..core import ConfigError, Status
from ..reports.build import build_report
from ..reports.formats import FORMATS
from ..reports.model import Report
from ..store.entries import RunInfo
from ..store.folder import cancel_requested, read_progress
from ..store.journal import FILE_NAME, Journal
from .index import Index


class Run:
    """What is known of a run at one moment."""

    def __init__(self, folder: Path) -> None:
        with Journal.open(folder) as journal:
            info, self.progress = journal.get(RunInfo), read_progress(journal)
        if info is None:
            raise ConfigError(f"The run in {folder} has not begun.", fix="Look again in a moment.")
        self.folder, self.info = folder, info
        self.live = self.progress.status in (Status.PENDING, Status.RUNNING)
        self.cancelling = self.live and cancel_requested(folder)

    @cached_property
    def saved_report(self) -> Report | None:
        """The report that the run ended with, unless it has gone on since."""
        with suppress(OSError, ValueError):
            report = Report.model_validate_json((self.folder / FORMATS["json"].file_name).read_bytes())
            if not self.live and (report.status, report.seconds) == (self.progress.status, self.progress.seconds):
                report._folder = self.folder
                return report
        return None

    @cached_property
    def report(self) -> Report:
        if self.saved_report:
            return self.saved_report
        with Journal.open(self.folder) as journal:
            return build_report(journal)


class Runs:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._ended: dict[str, tuple[object, Run]] = {}
        self.index = lru_cache(maxsize=8)(lambda name: Index())

    def names(self) -> list[str]:
        """The newest first."""
        return sorted((journal.parent.name for journal in self.root.glob(f"*/{FILE_NAME}")), reverse=True)

    def get(self, name: str) -> Run | None:
        folder = self.root / name
        if name != folder.name or name == ".." or not (stamp := _stamp(folder))[0]:
            return None
        if (known := self._ended.get(name)) and known[0] == stamp:
            return known[1]
        run = Run(folder)
        if not run.live:
            self._ended[name] = stamp, run
        return run


def _stamp(folder: Path) -> list[tuple[int, int] | None]:
    """Changes when the journal or the report does."""

    def state(name: str) -> tuple[int, int] | None:
        try:
            file = (folder / name).stat()
        except (OSError, ValueError):
            return None
        return (file.st_mtime_ns, file.st_size) if file.st_size else None

    return [state(name) for name in (FILE_NAME, f"{FILE_NAME}-wal", FORMATS["json"].file_name)]
