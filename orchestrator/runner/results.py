"""Where attempts go as they finish: the journal, attempts.jsonl and the running tally."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from ..calls.log import CallLog
from ..core import Attempt, Halt, Record, Result
from ..grading.lost_turns import carried_over
from ..reports.attempt_lines import FILE_NAME, encode_line
from ..reports.review_tally import save_tally
from ..reports.tally import Tally
from ..store.journal import Journal


class Results:
    """The attempts of a run, saved and counted as they finish."""

    def __init__(self, journal: Journal, emit: Callable[[Record], None]) -> None:
        self._journal = journal
        self._emit = emit
        self._unfinished: dict[str, Attempt] = {}
        self._file = (journal.folder / FILE_NAME).open("wb", buffering=0)
        self.tally = Tally()
        self.finished: set[str] = set()
        self._counts_all = False  # not until the journal's attempts have been taken up

    def reload(self, *, retry_errors: bool = False, keep_lost_turns: bool = False) -> Iterator[Attempt]:
        """Takes up the attempts that the journal already has, and yields those that need no more work.

        With `keep_lost_turns`, an attempt that is run again still has its turns that may have acted.
        """
        retried = []
        for attempt in self._journal.all(Attempt):
            if not attempt.finished:
                self._unfinished[attempt.id] = attempt
            elif retry_errors and attempt.result is Result.ERROR and not attempt.evidence:
                retried.append(attempt.but(finished=False))
            else:
                self._count(attempt)
                yield attempt
        for attempt in retried:
            call_log = CallLog(self._journal, attempt.id)
            call_log.erase(keep=carried_over(call_log.turns) if keep_lost_turns else ())
            self.save(attempt)
        self._counts_all = True

    def save(self, attempt: Attempt) -> None:
        self._journal.put(attempt, attempt.id)
        if attempt.finished:
            self._unfinished.pop(attempt.id, None)
            self._count(attempt)
            self._emit(attempt)
        else:
            self._unfinished[attempt.id] = attempt

    def revise(self, attempts: Sequence[Attempt]) -> None:
        """Gives finished attempts other results. A tally cannot forget, so all are counted again."""
        if not attempts:
            return
        for attempt in attempts:
            self._journal.put(attempt, attempt.id)
            self._emit(attempt)
        self.tally = Tally()
        self._file.seek(0)
        self._file.truncate()
        for attempt in self._journal.all(Attempt):
            if attempt.finished:
                self._count(attempt)

    def close(self) -> None:
        """An attempt that was cut off after it found evidence is reported as it stands."""
        for attempt in self._unfinished.values():
            with suppress(Halt):
                self._count(attempt)
        self._file.close()
        if self._counts_all and not self._unfinished:
            with suppress(Halt):
                save_tally(self._journal, self.tally)

    def _count(self, attempt: Attempt) -> None:
        self.finished.add(attempt.id)
        self.tally.add(attempt)
        try:
            self._file.write(encode_line(attempt))
        except OSError as error:
            fix = "Free some space, then resume the run."
            raise Halt(f"{FILE_NAME} cannot be written: {error.strerror}. The journal is intact.", fix=fix) from error
