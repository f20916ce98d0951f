"""The totals for a run's report, kept by adding only what is new."""

import threading
from collections.abc import Iterable
from copy import deepcopy

from ..core import Attempt
from ..reports.build import build_report
from ..reports.model import Report
from ..reports.tally import Tally, total_spend
from ..store.entries import Spend
from ..store.journal import Journal
from .index import AttemptIndex
from .search import searchable


class RunningTotals:
    """The counts, spend and searchable text of one run, from which its report can be built while it is going."""

    def __init__(self) -> None:
        self.index = AttemptIndex()
        self._tally = Tally()
        self._counted: dict[str, int] = {}  # each tallied attempt's place in the journal
        self._texts: dict[str, str] = {}
        self._spend: dict[str, Spend] = {}
        self._last_step = 0
        self._lock = threading.RLock()

    def count(self, journal: Journal) -> list[str]:
        """Adds what has finished, and been spent, since the last time. Returns the attempts saved while under way."""
        with self._lock:
            rows = self.index.rows(journal)
            finished = {row.id: row.place for row in rows if row.finished}
            if not self._counted.items() <= finished.items():  # one was run again, and a tally cannot forget
                self._tally = Tally()
                self._counted = {}
            for id in sorted(finished.keys() - self._counted.keys(), key=finished.__getitem__):
                attempt = journal.get(Attempt, id)
                if attempt and attempt.finished:
                    self._tally.add(attempt)
                    self._texts[id] = searchable(attempt)
                    self._counted[id] = finished[id]
            last_step = journal.last_step()
            for role, more in journal.spend(self._last_step, last_step).items():
                self._spend[role] = total_spend([self._spend.get(role, Spend()), more])
            self._last_step = last_step
            return [row.id for row in rows if row.so_far]

    def search(self, journal: Journal, ids: Iterable[str], words: str) -> set[str]:
        """Those of the conversations that have the words, in any case."""
        wanted = words.casefold()
        found = set()
        with self._lock:
            self.count(journal)
            for id in ids:
                if id not in self._counted:  # a replay, or an attempt that is under way
                    attempt = journal.attempt(id)
                    self._texts[id] = searchable(attempt) if attempt else ""
                if wanted in self._texts[id]:
                    found.add(id)
        return found

    def report(self, journal: Journal) -> tuple[Report, Tally]:
        """Built on a copy of the tally, as attempts that were saved while under way will be counted again."""
        with self._lock:
            under_way = self.count(journal)
            tally = _copy_of(self._tally)
            spend = dict(sorted(self._spend.items()))
        for id in under_way:
            if attempt := journal.get(Attempt, id):
                tally.add(attempt)
        return build_report(journal, tally, spend=spend), tally


def _copy_of(tally: Tally) -> Tally:
    """Shares the evidence, which never changes and of which there may be thousands of pieces."""
    shared: list[object] = [*tally.evidence.entries, *(group.facts for group in tally.evidence.groups)]
    for seen in tally.findings.values():
        shared += seen.breaches.values()
    return deepcopy(tally, {id(each): each for each in shared})
