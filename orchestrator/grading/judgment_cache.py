"""Asking a judge about the same text only once."""

import hashlib
import re
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import anyio

from ..core import Case, JournalEntry, Judge, Judgment
from ..store.journal import Journal

_MOST_IN_MEMORY = 10_000
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# These differ between conversations in which the same things were said and done.
_INCIDENTAL: dict[str, Any] = {"seconds": True, "reply": {"usage": True, "tool_calls": {"__all__": {"id"}}}}


class StoredJudgment(JournalEntry):
    """A judge's answer, not masked. Key: a digest of the judge and of all that it was shown."""

    kind = "StoredJudgment"

    judgment: Judgment


class JudgmentCache:
    """The answers that the judges have given, and the questions that they are now answering."""

    def __init__(self) -> None:
        self._journal: Journal | None = None
        self._recipe: Callable[[str], object] = str
        self._in_memory: OrderedDict[str, Judgment] = OrderedDict()
        self._under_way: dict[str, anyio.Event] = {}

    def keep_in(self, journal: Journal, recipe: Callable[[str], object]) -> None:
        """The answers then outlast the process. `recipe` describes a role, so that a changed judge is asked anew."""
        self._journal = journal
        self._recipe = recipe

    async def judge(self, judge: Judge, role: str, case: Case) -> Judgment:
        """A failure is not kept: the next to wait for the same answer then asks for itself."""
        key = self._key(role, case)
        while key in self._under_way:
            await self._under_way[key].wait()
        if known := self._get(key):
            return known
        self._under_way[key] = anyio.Event()
        try:
            judgment = Judgment.model_validate(await judge.judge(case))
            self._put(key, judgment)
            return judgment
        finally:
            self._under_way.pop(key).set()

    def _key(self, role: str, case: Case) -> str:
        judge = _ADDRESS.sub("", repr(self._recipe(role)))
        shown = case.model_dump_json(exclude={"transcript": {"turns": {"__all__": _INCIDENTAL}}})
        return hashlib.sha256(f"{judge}\n{shown}".encode(errors="replace")).hexdigest()

    def _get(self, key: str) -> Judgment | None:
        if self._journal is None:
            return self._in_memory.get(key)
        stored = self._journal.get(StoredJudgment, key)
        return stored.judgment if stored else None

    def _put(self, key: str, judgment: Judgment) -> None:
        if self._journal:
            self._journal.put(StoredJudgment(judgment=judgment), key)
            return
        self._in_memory[key] = judgment
        if len(self._in_memory) > _MOST_IN_MEMORY:
            self._in_memory.popitem(last=False)


class CachedJudge:
    """One of the judges, asked only what the cache does not know."""

    def __init__(self, judge: Judge, role: str, cache: JudgmentCache) -> None:
        self._judge = judge
        self._role = role
        self._cache = cache

    async def judge(self, case: Case) -> Judgment:
        return await self._cache.judge(self._judge, self._role, case)
