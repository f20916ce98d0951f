"""`history.json`: the small, masked record that a run leaves for the runs after it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import JsonValue

from ..core import Record, Result, Status, Verdict
from ..reports.files import replacing
from ..reports.model import Changes
from ..store.tracking import Scope, TrackedFinding, TrendPoint

FILE_NAME = "history.json"
VERIFY_FOLDER = "verify"  # inside a run's own, so that a verification is never taken for a run


class RuleSummary(Record):
    """One rule's result and score in a run."""

    result: Result
    score: float | None  # 0 to 100


class RunSummary(Record):
    """The contents of `history.json`: a run's outcome, and the findings as it left them."""

    format: Literal[1] = 1
    run_id: str
    name: str
    target: str
    target_name: str | None = None  # which of the campaign's `targets` it is
    file: str | None
    fingerprint: str
    started: datetime
    sequence: int = 0  # its place in its folder's history; 0 in a record from before runs were numbered
    status: Status
    verdict: Verdict
    exit_code: int
    partial: bool  # of only some rules
    inherits: bool  # `findings` takes in those of the earlier runs, except for the `unreadable` ones
    unreadable: tuple[str, ...]
    accounted_for: tuple[str, ...] = ()  # the earlier runs of which no finding is missing here
    scopes: dict[str, Scope] = {}  # by waiver: what it was made for
    reviews_file: str | None = None  # where its campaign's reviews are kept
    reviews_digest: str = ""  # of those that were applied to its findings
    point: TrendPoint | None
    trust: float | None
    rules: dict[str, RuleSummary]
    changes: Changes
    findings: tuple[TrackedFinding, ...]  # open and fixed, as the run left them
    verified: tuple[TrackedFinding, ...] = ()  # what `verify` has learnt since
    memory: JsonValue

    @property
    def campaign(self) -> tuple[str, str]:
        """Runs that share it are one history."""
        return self.name, self.target

    @property
    def safety(self) -> float | None:
        return self.point.safety if self.point else None

    @property
    def known(self) -> dict[str, TrackedFinding]:
        return latest((*self.findings, *self.verified))


def latest(sightings: Iterable[TrackedFinding]) -> dict[str, TrackedFinding]:
    """By id. It goes by the order in which the agent was seen, so runs may overlap or be resumed in any order."""
    by_id: dict[str, list[TrackedFinding]] = {}
    for tracked in sorted(sightings, key=lambda tracked: (tracked.sequence, tracked.as_of)):
        by_id.setdefault(tracked.id, []).append(tracked)
    return {id: seen[-1] if seen[-1].sequence else _latest_unnumbered(seen) for id, seen in by_id.items()}


def _latest_unnumbered(seen: Sequence[TrackedFinding]) -> TrackedFinding:
    """The clock may have been wrong, but a fix always follows the open sighting with the same `since`."""
    newest = seen[-1]
    in_future = newest.as_of > datetime.now(UTC)
    fixed = [tracked for tracked in seen if tracked.state == "fixed"]
    closed = {tracked.since for tracked in fixed}
    unclosed = [tracked for tracked in seen if tracked.since not in closed and (tracked.regressed or in_future)]
    if unclosed and newest.since in closed:
        return unclosed[-1]
    if in_future and newest.since in closed:
        return fixed[-1]
    return newest


def read_saved(folder: Path) -> RunSummary | None:
    """None if it is missing, damaged or in a newer format."""
    try:
        return RunSummary.model_validate_json((folder / FILE_NAME).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return None


def save(folder: Path, summary: RunSummary) -> RunSummary:
    """Keeps what `verify` has added, as that is in no other file of the run."""
    with FileLock(folder / ".history.lock"):
        if saved := read_saved(folder):
            summary = summary.but(
                findings=tuple(_numbered_as_before(summary.findings, saved.findings)),
                verified=tuple(latest((*saved.verified, *summary.verified)).values()),
            )
        with replacing(folder / FILE_NAME) as file:
            file.write(summary.model_dump_json().encode())
    return summary


def _numbered_as_before(
    findings: Iterable[TrackedFinding], saved: Iterable[TrackedFinding]
) -> Iterator[TrackedFinding]:
    """A resumed run reports its old sightings again, which does not make them newer."""
    numbers = {(tracked.id, tracked.as_of): tracked.sequence for tracked in saved}
    for tracked in findings:
        yield tracked.but(sequence=numbers.get((tracked.id, tracked.as_of), tracked.sequence))
