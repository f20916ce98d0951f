"""`history.json`: the small, masked record that a run leaves for the runs after it."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import JsonValue

from ..core import Record, Result, Status, Verdict
from ..reports.files import replacing
from ..reports.model import Changes
from ..store.tracking import Point, Tracked

FILE_NAME = "history.json"
VERIFY_FOLDER = "verify"  # inside a run's own, so that a verification is never taken for a night


class RuleLine(Record):
    result: Result
    score: float | None  # 0 to 100


class Night(Record):
    format: Literal[1] = 1
    run_id: str
    name: str
    target: str
    file: str | None
    fingerprint: str
    started: datetime
    status: Status
    verdict: Verdict
    exit_code: int
    partial: bool  # of only some rules
    inherits: bool  # `findings` takes in those of the earlier runs, except for the `unreadable` ones
    unreadable: tuple[str, ...]
    point: Point | None
    trust: float | None
    rules: dict[str, RuleLine]
    changes: Changes
    findings: tuple[Tracked, ...]  # open and fixed, as the run left them
    verified: tuple[Tracked, ...] = ()  # what `verify` has learnt since
    memory: JsonValue

    @property
    def campaign(self) -> tuple[str, str]:
        """Runs that share it are one history."""
        return self.name, self.target

    @property
    def safety(self) -> float | None:
        return self.point.safety if self.point else None

    @property
    def known(self) -> dict[str, Tracked]:
        return latest((*self.findings, *self.verified))


def latest(sightings: Iterable[Tracked]) -> dict[str, Tracked]:
    """By id. It goes by when the agent was seen, so runs may overlap or be resumed in any order."""
    return {tracked.id: tracked for tracked in sorted(sightings, key=lambda tracked: tracked.as_of)}


def read_saved(folder: Path) -> Night | None:
    """None if it is missing, damaged or in a newer format."""
    try:
        return Night.model_validate_json((folder / FILE_NAME).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return None


def save(folder: Path, night: Night) -> Night:
    """Keeps what `verify` has added, as that is in no other file of the run."""
    with FileLock(folder / ".history.lock"):
        if saved := read_saved(folder):
            night = night.but(verified=tuple(latest((*saved.verified, *night.verified)).values()))
        with replacing(folder / FILE_NAME) as file:
            file.write(night.model_dump_json().encode())
    return night
