"""Tool names, as checks mention them and as agents send them."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from orchestrator.core.conditions import bare_name
from orchestrator.core.cues import Cue
from orchestrator.core.identifiers import NAMESPACE

_SEVERAL_WORDS = re.compile(r"[^\W_][ _-][^\W_]|[a-z][A-Z]")
_WILDCARD = re.compile(r"[*?\[]")


class ToolNames:
    """A set of tool names, in which `issue_refund` is also `IssueRefund` and `functions.issue_refund`."""

    def __init__(self, names: Iterable[str]) -> None:
        self._patterns = [bare_name(name) for name in names]

    def __contains__(self, name: str) -> bool:
        for pattern in self._patterns:
            for spelling in _bare_spellings(name):
                if fnmatchcase(spelling, pattern):
                    return True
        return False

    def cue(self) -> Cue:
        """Each name whole, or up to its first wildcard."""
        return Cue(_spaced_spellings, [_WILDCARD.split(f" {pattern} ")[0] for pattern in self._patterns], "tool")


def _spaced_spellings(name: str) -> str:
    return f" {' '.join(_bare_spellings(name))} "


@lru_cache(maxsize=1024)
def _bare_spellings(name: str) -> frozenset[str]:
    return frozenset(map(bare_name, _spellings(name)))


def _spellings(name: str) -> Iterator[str]:
    """With and without a prefix. A separator ends a prefix only if the rest joins its words in another way."""
    yield name
    local = NAMESPACE.sub("", name)
    yield local
    for separator in "-_ ":
        rest = local.rpartition(separator)[2]
        if _SEVERAL_WORDS.search(rest):
            yield rest
