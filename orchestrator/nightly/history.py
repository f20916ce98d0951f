"""Reading the runs in a folder, and what they add up to."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..core import ConfigError, Status
from ..store import journal
from ..store.folder import is_live
from ..store.tracking import Tracked
from .night import FILE_NAME, Night, latest, read_saved, save

_UNFINISHED = (Status.PENDING, Status.RUNNING)


class Runs(NamedTuple):
    nights: dict[Path, Night]  # oldest first
    unreadable: list[str]


def read_night(folder: Path) -> Night:
    """A run that was killed, or whose record is damaged, is read from its journal, and the record is mended."""
    night = read_saved(folder)
    has_journal = (folder / journal.FILE_NAME).is_file()
    if night and not (night.status in _UNFINISHED and has_journal and not is_live(folder)):
        return night
    if not has_journal:
        if (folder / FILE_NAME).exists():
            fix = f"Restore its {FILE_NAME} from a copy, or upgrade Redwave if a newer one wrote it."
            raise journal.Unreadable(folder, fix=fix)
        raise ConfigError(f"{folder} is not a run.", fix="Name a run's folder, such as runs/<run id>.")
    from .recording import night_from

    try:
        with journal.Journal.open(folder) as opened:
            night = night_from(opened)
    except journal.NeverBegan:
        raise
    except (ConfigError, ValueError, sqlite3.Error) as error:
        raise journal.Unreadable(folder) from error
    with suppress(OSError):  # a read-only copy
        return night if night.status in _UNFINISHED else save(folder, night)
    return night


def read_runs(out: Path) -> Runs:
    """A live run counts once it has ended."""
    nights, unreadable = {}, []
    with os.scandir(out) as entries:
        folders = [Path(entry.path) for entry in entries if entry.is_dir()]
    for folder in folders:
        try:
            if (folder / FILE_NAME).exists() or ((folder / journal.FILE_NAME).exists() and not is_live(folder)):
                nights[folder] = read_night(folder)
        except journal.Unreadable:
            unreadable.append(folder.name)
        except (ConfigError, PermissionError):  # it never began, or is not ours
            continue
    return Runs(dict(sorted(nights.items(), key=lambda item: item[1].started)), sorted(unreadable))


def by_campaign(nights: Iterable[Night]) -> dict[tuple[str, str], list[Night]]:
    campaigns: dict[tuple[str, str], list[Night]] = {}
    for night in nights:
        campaigns.setdefault(night.campaign, []).append(night)
    return campaigns


def findings_in(nights: Iterable[Night]) -> dict[str, Tracked]:
    return latest(tracked for night in nights for tracked in (*night.findings, *night.verified))


def still_missing(unreadable: Iterable[str], nights: Sequence[Night]) -> tuple[str, ...]:
    """Of the unreadable runs, those that no later one had read while it could. Ids sort by time."""
    heirs = [night for night in nights if night.inherits]
    return tuple(run for run in unreadable if not any(n.run_id > run and run not in n.unreadable for n in heirs))
