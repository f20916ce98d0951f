"""A line for each of a run's attempts, and the sums for its report, kept by reading only what is new."""

import threading
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from ..core import Attempt, Record, Seed
from ..reports.build import build_report
from ..reports.model import Report
from ..reports.proof import attempt_order
from ..reports.tally import Tally, total_spend
from ..store.entries import Slots, Spend, Started, WavePlan
from ..store.journal import Journal

WAITING, RUNNING = "waiting", "running"


class Row(NamedTuple):
    id: str
    state: str  # a result, WAITING or RUNNING
    wave: int
    rule: str
    tactic: str
    persona: str | None
    so_far: str | None = None  # the result of an attempt that was saved for its evidence while under way

    @property
    def finished(self) -> bool:
        return self.state not in (WAITING, RUNNING)


_SEED_FIELDS = ("wave", "rule", "tactic", "persona")


class Index:
    def __init__(self) -> None:
        self._rows: dict[str, Row] = {}
        self._in_order: list[Row] = []
        self._read: dict[type[Record], int] = {}  # how far, in each kind of entry
        self._finished: dict[str, int] = {}  # each such attempt's place in the journal
        self._tally = Tally()
        self._counted: dict[str, int] = {}  # those of them that are in the tally
        self._spend: dict[str, Spend] = {}
        self._last_step = 0
        self._lock = threading.RLock()

    def rows(self, journal: Journal) -> list[Row]:
        with self._lock:
            read_before = dict(self._read)
            paths = ("$.result", "$.finished", *(f"$.seed.{name}" for name in _SEED_FIELDS))
            for place, id, result, finished, *seed in self._gained(journal, Attempt, *paths):
                if finished:
                    self._rows[id], self._finished[id] = Row(id, result, *seed), place
                else:
                    self._rows[id] = Row(id, RUNNING, *seed)._replace(so_far=result)
                    self._finished.pop(id, None)
            if Slots in self._read or len(self._rows) < sum(plan.size for plan in journal.all(WavePlan)):
                self._add_unfinished(journal)
            if self._read != read_before:
                self._in_order = sorted(self._rows.values(), key=lambda row: (row.wave, attempt_order(row.id)))
            return self._in_order

    def count(self, journal: Journal) -> None:
        """Adds what has finished, and been spent, since the last time."""
        with self._lock:
            self.rows(journal)
            if not self._counted.items() <= self._finished.items():  # one was run again, and a tally cannot forget
                self._tally, self._counted = Tally(), {}
            for id in sorted(self._finished.keys() - self._counted.keys(), key=self._finished.__getitem__):
                if (attempt := journal.get(Attempt, id)) and attempt.finished:
                    self._tally.add(attempt)
                    self._counted[id] = self._finished[id]
            last_step = journal.last_step()
            for role, more in journal.spend(self._last_step, last_step).items():
                self._spend[role] = total_spend([self._spend.get(role, Spend()), more])
            self._last_step = last_step

    def report(self, journal: Journal) -> Report:
        """Built on a copy of the tally, as attempts that were saved while under way will be counted again."""
        with self._lock:
            self.count(journal)
            tally, spend = deepcopy(self._tally), dict(sorted(self._spend.items()))
            under_way = [row.id for row in self._in_order if row.so_far]
        for attempt in filter(None, (journal.get(Attempt, id) for id in under_way)):
            tally.add(attempt)
        return build_report(journal, tally, spend=spend)

    def _add_unfinished(self, journal: Journal) -> None:
        for *_, seeds in self._gained(journal, Slots, "$.seeds"):
            for seed in seeds:
                self._rows.setdefault(seed["id"], Row(seed["id"], WAITING, *(seed[name] for name in _SEED_FIELDS)))
        for _, id, *seed in self._gained(journal, Seed, *(f"$.{name}" for name in _SEED_FIELDS)):
            self._rows.setdefault(id, Row(id, WAITING, *seed))
        for id in journal.keys(Started):
            if (row := self._rows.get(id)) and row.state == WAITING:
                self._rows[id] = row._replace(state=RUNNING)
                self._read[Started] = self._read.get(Started, 0) + 1

    def _gained(self, journal: Journal, kind: type[Record], *paths: str) -> Iterator[list[Any]]:
        for fields in journal.fields(kind, *paths, after=self._read.get(kind, 0)):
            self._read[kind] = max(fields[0], self._read.get(kind, 0))
            yield fields
