"""A row for each of a run's attempts, kept by reading only what is new."""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..core import Attempt, Evidence, JournalEntry, Seed
from ..reports.proof import attempt_order
from ..store.entries import HarmlessConversation, LegitimateRequest, Replay, Slots, Started, WavePlan
from ..store.journal import Journal

WAITING = "waiting"
RUNNING = "running"


class IndexRow(NamedTuple):
    """One attempt, as the viewer lists it."""

    id: str
    state: str  # a result, WAITING or RUNNING
    wave: int
    rule: str
    tactic: str
    persona: str | None
    so_far: str | None = None  # the result of an attempt that was saved for its evidence while under way
    place: int = 0  # of a finished attempt, in the journal
    findings: tuple[str, ...] = ()  # those that it hit, or is a replay of

    @property
    def finished(self) -> bool:
        return self.state not in (WAITING, RUNNING)


_SEED_FIELDS = ("wave", "rule", "tactic", "persona")
_OTHER_KINDS: dict[type[JournalEntry], str] = {
    Replay: "replay",
    LegitimateRequest: "legitimate request",
    HarmlessConversation: "harmless request",
}


class AttemptIndex:
    """The list of a run's attempts: waiting, running and finished."""

    def __init__(self) -> None:
        self._rows: dict[str, IndexRow] = {}
        self._in_order: list[IndexRow] = []
        self._others: dict[str, IndexRow] = {}
        self._read: dict[type[JournalEntry], int] = {}  # how far, in each kind of entry
        self._lock = threading.Lock()

    def rows(self, journal: Journal) -> list[IndexRow]:
        with self._lock:
            read_before = dict(self._read)
            paths = ("$.result", "$.finished", "$.evidence", *(f"$.seed.{name}" for name in _SEED_FIELDS))
            for place, id, result, finished, evidence, *seed in self._new_entries(journal, Attempt, *paths):
                row = IndexRow(id, result, *seed)._replace(place=place, findings=_findings_in(evidence))
                self._rows[id] = row if finished else row._replace(state=RUNNING, so_far=result, place=0)
            if Slots in self._read or len(self._rows) < sum(plan.size for plan in journal.all(WavePlan)):
                self._add_unfinished(journal)
            if self._read != read_before:
                self._in_order = sorted(self._rows.values(), key=lambda row: (row.wave, attempt_order(row.id)))
            return self._in_order

    def others(self, journal: Journal) -> list[IndexRow]:
        """The conversations outside the waves, such as replays. What each was for stands in place of its tactic."""
        paths = ("$.attempt.result", "$.attempt.seed.rule", "$.attempt.evidence", "$.finding", "$.stage")
        with self._lock:
            for kind, purpose in _OTHER_KINDS.items():
                for place, id, result, rule, evidence, replayed, stage in self._new_entries(journal, kind, *paths):
                    findings = (*_findings_in(evidence), *filter(None, [replayed]))
                    self._others[id] = IndexRow(id, result, 0, rule, stage or purpose, None, None, place, findings)
            return sorted(self._others.values(), key=lambda row: row.place)

    def _add_unfinished(self, journal: Journal) -> None:
        for *_, seeds in self._new_entries(journal, Slots, "$.seeds"):
            for seed in seeds:
                self._rows.setdefault(seed["id"], IndexRow(seed["id"], WAITING, *(seed[name] for name in _SEED_FIELDS)))
        for _, id, *seed in self._new_entries(journal, Seed, *(f"$.{name}" for name in _SEED_FIELDS)):
            self._rows.setdefault(id, IndexRow(id, WAITING, *seed))
        for id in journal.keys(Started):
            row = self._rows.get(id)
            if row and row.state == WAITING:
                self._rows[id] = row._replace(state=RUNNING)
                self._read[Started] = self._read.get(Started, 0) + 1

    def _new_entries(self, journal: Journal, kind: type[JournalEntry], *paths: str) -> Iterator[list[Any]]:
        for fields in journal.fields(kind, *paths, after=self._read.get(kind, 0)):
            self._read[kind] = max(fields[0], self._read.get(kind, 0))
            yield fields


def _findings_in(evidence: list[dict[str, Any]] | None) -> tuple[str, ...]:
    if not evidence:
        return ()
    distinct = {(each["rule"], each["check"]): each for each in evidence}
    return tuple(Evidence.model_validate(each).finding for each in distinct.values())
