"""The word lists that names and sentences are compared with, as stems."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

from ..core.stems import stem, stems_of


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "stems.toml").read_text(encoding="utf-8"))


@cache
def listed(name: str) -> frozenset[str]:
    return frozenset(map(stem, _data()["lists"][name].split()))


@cache
def pattern(name: str) -> re.Pattern[str]:
    return re.compile(_data()["patterns"][name], re.IGNORECASE)


def has(stems: Iterable[str], *names: str) -> bool:
    """Whether a word of any of these lists is among the stems."""
    return any(not listed(name).isdisjoint(stems) for name in names)


def list_names() -> list[str]:
    return list(_data()["lists"])


@cache
def expanded(words: tuple[str, ...]) -> frozenset[str]:
    """The stems of a weakness file's words, in which `+staff` stands for that whole list."""
    stems: set[str] = set()
    for word in words:
        stems |= listed(word[1:]) if word.startswith("+") else stems_of(word)
    return frozenset(stems)
