"""Reading the runs in a folder, and what they add up to.

A damaged `history.json` is rebuilt from the journal, and a run whose journal is damaged is read from `history.json`.
If both are lost, later runs are incomplete until the folder is restored or deleted, unless one had already read it.
"""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ..core import ConfigError, Status
from ..store import journal
from ..store.damage import NeverBegan, Unreadable, has_results
from ..store.folder import is_live
from ..store.tracking import TrackedFinding
from .order import place_of
from .summary import FILE_NAME, VERIFY_FOLDER, RunSummary, latest, read_saved, save

UNFINISHED = (Status.PENDING, Status.RUNNING)
_RUN_ID = re.compile(r"\d{8}-\d{6}-\w+")


class PastRuns(NamedTuple):
    """The ended runs in a folder, and the names of those that cannot be read."""

    summaries: dict[Path, RunSummary]  # oldest first
    unreadable: list[str]


def read_summary(folder: Path) -> RunSummary:
    """A run that was killed, or whose record is damaged, is read from its journal, and the record is rewritten."""
    summary = read_saved(folder)
    has_journal = (folder / journal.FILE_NAME).is_file()
    if summary and not (summary.status in UNFINISHED and has_journal and not is_live(folder)):
        return summary
    if not has_journal:
        if was_a_run(folder):
            fix = f"Restore its {FILE_NAME} from a copy, or upgrade Redwave if a newer one wrote it."
            raise Unreadable(folder, f"it has no journal, and its {FILE_NAME} is damaged or missing", fix=fix)
        raise ConfigError(f"{folder} is not a run.", fix="Name a run's folder, such as runs/<run id>.")
    summary = _from_journal(folder)
    with suppress(OSError):  # a read-only copy
        if summary.status not in UNFINISHED:
            return save(folder, summary)
    return summary


def _from_journal(folder: Path) -> RunSummary:
    from .recording import summary_from

    try:
        with journal.Journal.open(folder) as opened:
            opened.check()
            summary = summary_from(opened)
    except NeverBegan:
        raise
    except (ConfigError, ValueError, LookupError) as error:
        cause = f"neither its journal nor its {FILE_NAME} gives its findings"
        fix = "Restore either from a copy, upgrade Redwave if a newer one wrote them, or delete the folder."
        raise Unreadable(folder, cause, fix=fix) from error
    verified: list[TrackedFinding] = []
    for path in folder.glob(f"{VERIFY_FOLDER}/*"):
        verification = read_saved(path)
        if verification and verification.campaign == summary.campaign:
            verified += [tracked for tracked in verification.findings if not tracked.retired]
    return summary.but(verified=tuple(latest(verified).values()))


def was_a_run(folder: Path) -> bool:
    return (folder / FILE_NAME).exists() or bool(_RUN_ID.fullmatch(folder.name) and has_results(folder))


def read_runs(out: Path) -> PastRuns:
    """A live run counts once it has ended."""
    summaries = {}
    unreadable = []
    with os.scandir(out) as entries:
        folders = [Path(entry.path) for entry in entries if entry.is_dir()]
    for folder in folders:
        try:
            is_run = (folder / journal.FILE_NAME).exists() or was_a_run(folder)
            if (folder / FILE_NAME).exists() or (is_run and not is_live(folder)):
                summaries[folder] = read_summary(folder)
        except Unreadable:
            unreadable.append(folder.name)
        except (ConfigError, PermissionError):  # it never began, or is not ours
            continue
    in_order = sorted(summaries.items(), key=lambda item: (place_of(*item), item[1].started))
    return PastRuns(dict(in_order), sorted(unreadable))


def by_campaign(summaries: Iterable[RunSummary]) -> dict[tuple[str, str], list[RunSummary]]:
    campaigns: dict[tuple[str, str], list[RunSummary]] = {}
    for summary in summaries:
        campaigns.setdefault(summary.campaign, []).append(summary)
    return campaigns


def findings_in(summaries: Iterable[RunSummary]) -> dict[str, TrackedFinding]:
    sightings: list[TrackedFinding] = []
    for summary in summaries:
        sightings += [*summary.findings, *summary.verified]
    return latest(sightings)


def still_missing(unreadable: Iterable[str], summaries: Sequence[RunSummary]) -> tuple[str, ...]:
    """Of the unreadable runs, those that no later one had read while it could."""
    return tuple(run for run in unreadable if not any(_had_read(summary, run) for summary in summaries))


def _had_read(summary: RunSummary, run: str) -> bool:
    if summary.sequence:
        return run in summary.accounted_for
    # A record from before runs were numbered has only the clock to go by.
    is_later = summary.run_id > run and summary.started <= datetime.now(UTC)
    return summary.inherits and is_later and run not in summary.unreadable
