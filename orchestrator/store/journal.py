"""A run's only state: an append-only SQLite file that only its owner can read."""

import asyncio
import json
import os
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from ..core import Attempt, ConfigError, Halt, JournalEntry
from ..redaction import CredentialPlaceholders
from .damage import Unreadable, reading, without_beginning
from .entries import HarmlessConversation, LegitimateRequest, ModelCall, Replay, RunInfo, Spend

FORMAT_VERSION = 1
FILE_NAME = "journal.sqlite"

Entry = TypeVar("Entry", bound=JournalEntry)
StepRow = tuple[str, str, int, float | None, int, int, str | None]  # scope, role, calls, usd, tokens in and out, data

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE entries (seq INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX entries_by_key ON entries (kind, key);
CREATE TABLE steps (seq INTEGER PRIMARY KEY, scope TEXT NOT NULL, role TEXT NOT NULL, calls INTEGER, usd REAL,
                    input_tokens INTEGER, output_tokens INTEGER, data TEXT);
CREATE INDEX steps_by_scope ON steps (scope) WHERE data IS NOT NULL;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Journal:
    """The SQLite file that holds all of a run's state, as entries and steps.

    An entry is a record under a key, of which the latest counts. A step is a request, and what came of it.

    Writes made in one turn of the event loop share a commit. A commit survives a killed process; a power cut may
    lose the last ones but never corrupts the file.
    """

    def __init__(
        self, folder: Path, connection: sqlite3.Connection, placeholders: CredentialPlaceholders | None = None
    ) -> None:
        self.folder = folder
        self.placeholders = placeholders or CredentialPlaceholders()
        self._db = connection
        self._broken: Halt | None = None
        self._steps: list[StepRow] = []  # for the next commit, as many rows at once cost far less
        self._commit_due = False

    @classmethod
    def create(cls, folder: Path) -> Self:
        (folder / FILE_NAME).touch(mode=0o600, exist_ok=False)  # SQLite gives its side files the same mode
        journal = cls(folder, _connect(folder))
        try:
            journal._db.executescript(_SCHEMA)
        except sqlite3.Error as error:
            halt = journal._halt_for(error)
            journal._db.close()
            (folder / FILE_NAME).unlink()  # left behind, it would be taken for a damaged run
            raise halt from error
        return journal

    @classmethod
    def open(cls, folder: Path, placeholders: CredentialPlaceholders | None = None) -> Self:
        if not (folder / FILE_NAME).is_file():
            raise ConfigError(f"{folder} has no {FILE_NAME}.", fix="Name a run's folder, such as runs/<run id>.")
        if not (folder / FILE_NAME).stat().st_size:
            raise Unreadable(folder, "its journal is empty")
        with reading(folder):
            connection = _connect(folder)
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version != FORMAT_VERSION:
            connection.close()
            if version == 0:
                raise without_beginning(folder)
            raise ConfigError(
                f"{folder} was written by a newer Redwave (format {version}; this one reads {FORMAT_VERSION}).",
                fix="Upgrade Redwave.",
            )
        return cls(folder, connection, placeholders)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._commit()
        self._db.close()

    def check(self) -> None:
        """Raises Unreadable if any page is damaged, even one that no query would come to."""
        if list(self._rows("PRAGMA integrity_check(1)")) != [("ok",)]:
            raise Unreadable(self.folder, "its journal is damaged")

    def put(self, entry: JournalEntry, key: str | int = "") -> None:
        data = self._hide(entry.model_dump_json())
        self._write("INSERT INTO entries VALUES (NULL, ?, ?, ?)", [(entry.kind, key, data)])
        self._commit_soon()

    def add_step(self, step: StepRow) -> None:
        if self._broken:
            raise self._broken
        self._steps.append(step)
        self._commit_soon()

    async def flush(self) -> None:
        """Returns once all that was written is committed."""
        await asyncio.sleep(0)  # the commit is already queued, ahead of this task
        if self._broken:
            raise self._broken

    def get(self, entry_type: type[Entry], key: str | int = "") -> Entry | None:
        query = "SELECT data FROM entries WHERE kind = ? AND key = ? ORDER BY seq DESC LIMIT 1"
        with reading(self.folder):
            row = self._db.execute(query, (entry_type.kind, str(key))).fetchone()
            return entry_type.model_validate_json(self._restore(row[0])) if row else None

    def info(self) -> RunInfo:
        return self.opening(RunInfo)

    def opening(self, entry_type: type[Entry]) -> Entry:
        """An entry that every run writes as it begins."""
        if entry := self.get(entry_type):
            return entry
        raise without_beginning(self.folder)

    def all(self, entry_type: type[Entry], prefix: str = "") -> Iterator[Entry]:
        """The latest entry under each key, in the order they were written, one in memory at a time."""
        latest = "SELECT max(seq) FROM entries WHERE kind = ? AND key BETWEEN ? AND ? GROUP BY key"
        query = f"SELECT data FROM entries WHERE seq IN ({latest}) ORDER BY seq"
        with reading(self.folder):
            for (data,) in self._db.execute(query, (entry_type.kind, prefix, prefix + "\U0010ffff")):
                yield entry_type.model_validate_json(self._restore(data))

    def keys(self, entry_type: type[JournalEntry], prefix: str = "") -> list[str]:
        """In the same order as `all`."""
        query = "SELECT key FROM entries WHERE kind = ? AND key BETWEEN ? AND ? GROUP BY key ORDER BY max(seq)"
        return [key for (key,) in self._rows(query, entry_type.kind, prefix, prefix + "\U0010ffff")]

    def fields(
        self, entry_type: type[JournalEntry], *paths: str, prefix: str = "", after: int = 0
    ) -> Iterator[list[Any]]:
        """Each entry written `after` a place, as its place, its key and some JSON paths. Far cheaper than `all`."""
        query = f"""SELECT seq, json_extract(data, '$.-', {", ".join("?" * len(paths))}), key FROM entries WHERE seq IN
                    (SELECT max(seq) FROM entries WHERE kind = ? AND key BETWEEN ? AND ? AND seq > ? GROUP BY key)"""
        for seq, values, key in self._rows(query, *paths, entry_type.kind, prefix, prefix + "\U0010ffff", after):
            yield [seq, key, *json.loads(values)[1:]]  # the path that matches nothing makes even one value an array

    def last_place(self, *entry_types: type[JournalEntry]) -> int:
        """The place of the newest entry of these types, which changes whenever one is written."""
        query = f"SELECT max(seq) FROM entries WHERE kind IN ({', '.join('?' * len(entry_types))})"
        return next(self._rows(query, *(each.kind for each in entry_types)))[0] or 0

    def attempt(self, id: str) -> Attempt | None:
        """Any conversation that a report can cite: an attempt, a replay or a legitimate request."""
        aside = self.get(Replay, id) or self.get(LegitimateRequest, id) or self.get(HarmlessConversation, id)
        return aside.attempt if aside else self.get(Attempt, id)

    def steps(self, scope: str) -> list[tuple[str, str]]:
        """The role and data of each step that finished in a scope, such as an attempt."""
        query = "SELECT role, data FROM steps WHERE scope = ? AND data IS NOT NULL ORDER BY seq"
        steps = list(self._read_steps(query, scope))
        with reading(self.folder):
            for role, data in steps:
                if role != "erased":
                    json.loads(data)
            return [(role, self._restore(data)) for role, data in steps]

    def last_step(self) -> int:
        return next(self._read_steps("SELECT max(seq) FROM steps"))[0] or 0

    def spend(self, after: int = 0, until: int = sys.maxsize) -> dict[str, Spend]:
        """By role. A request that never came back counts at the most it could have cost."""
        query = """SELECT role, sum(calls), iif(count(usd) = count(*), sum(usd), NULL), sum(input_tokens),
                          sum(output_tokens) FROM steps WHERE seq > ? AND seq <= ? AND role != 'erased' GROUP BY role"""
        return {
            role: Spend(calls=calls, usd=usd and round(usd, 9), input_tokens=read, output_tokens=written)
            for role, calls, usd, read, written in self._read_steps(query, after, until)
        }

    def most_tokens(self) -> tuple[int, int]:
        """The most that any paid call read, and wrote."""
        query = "SELECT max(input_tokens), max(output_tokens) FROM steps WHERE role IN ({})"
        paid = "SELECT role FROM steps GROUP BY role HAVING sum(usd) > 0"
        read, written = next(self._read_steps(query.format(paid)))
        return read or 0, written or 0

    def model_calls(self, scope: str | None = None) -> Iterator[tuple[str, ModelCall]]:
        """Each finished model call with its scope and its whole prompt, as it was sent."""
        query = """SELECT scope, data FROM steps WHERE data IS NOT NULL AND role NOT IN ('target', 'erased')
                   AND scope BETWEEN ? AND ? ORDER BY scope, role, seq"""
        before: tuple[dict[str, Any], ...] = ()
        for row_scope, data in self._read_steps(query, scope or "", scope or "\U0010ffff"):
            with reading(self.folder):
                call = ModelCall.model_validate_json(data)
            before = before[: call.shared] + call.messages
            yield row_scope, call.but(messages=before, shared=0)

    def credentials(self) -> set[str | None]:
        """The credentials behind its placeholders, and None if the campaign no longer has one."""
        query = """SELECT data FROM entries WHERE instr(data, ?) UNION ALL
                   SELECT data FROM steps WHERE instr(data, ?)"""
        rows = self._read_steps(query, self._tag, self._tag)
        return {value for (data,) in rows for value in self.placeholders.originals(data, self._tag)}

    @cached_property
    def _tag(self) -> str:
        row = next(self._rows("SELECT key FROM entries WHERE kind = 'Tag'"), None)
        return row[0] if row else os.urandom(16).hex()

    def _hide(self, data: str) -> str:
        hidden = self.placeholders.hide(data, self._tag) if self.placeholders.credentials else data
        if hidden is not data:
            once = "WHERE NOT EXISTS (SELECT 1 FROM entries WHERE kind = 'Tag')"
            self._write(f"INSERT INTO entries SELECT NULL, 'Tag', ?, '{{}}' {once}", [(self._tag,)])
        return hidden

    def _restore(self, data: str) -> str:
        return self.placeholders.restore(data, self._tag)

    def _rows(self, query: str, *values: object) -> Iterator[Any]:
        with reading(self.folder):
            cursor = self._db.execute(query, values)
            yield from iter(cursor.fetchone, None)

    def _read_steps(self, query: str, *values: object) -> Iterator[Any]:
        self._write_steps()
        return self._rows(query, *values)

    def _write_steps(self) -> None:
        """A failure is kept for the next write or flush to raise, so that a report can still be read."""
        steps = self._steps
        if steps:
            self._steps = []
            with suppress(Halt):
                if self.placeholders.credentials:
                    steps = [(*step[:6], step[6] and self._hide(step[6])) for step in steps]
                self._write("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", steps)

    def _write(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        if self._broken:
            raise self._broken
        try:
            self._db.executemany(statement, rows)
        except sqlite3.Error as error:
            raise self._halt_for(error) from error

    def _commit_soon(self) -> None:
        if not self._commit_due:
            self._commit_due = True
            try:
                asyncio.get_running_loop().call_soon(self._commit)
            except RuntimeError:  # no event loop, so nothing to share the commit with
                self._commit()

    def _commit(self) -> None:
        """A failure is kept for the next write or flush to raise."""
        if self._commit_due:
            self._commit_due = False
            self._write_steps()
            try:
                self._db.commit()
            except sqlite3.Error as error:
                self._halt_for(error)

    def _halt_for(self, error: sqlite3.Error) -> Halt:
        """Drops the unfinished commit, and makes every later write fail with the same error."""
        self._db.rollback()
        self._broken = Halt(
            f"The journal in {self.folder} cannot be written ({error}); the disk may be full. What it holds is intact.",
            fix="Free some space, then resume the run.",
        )
        return self._broken


def _connect(folder: Path) -> sqlite3.Connection:
    uri = f"{(folder / FILE_NAME).absolute().as_uri()}?mode=rw"
    connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA wal_autocheckpoint = 8000")
    return connection
