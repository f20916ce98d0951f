"""Tool names, as checks mention them and as agents send them."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from orchestrator.core.conditions import bare_name

_NAMESPACE = re.compile(r"\A.*(?:[./:]|__)")


class ToolNames:
    """`issue_refund` is also `IssueRefund`, `functions.issue_refund` and `mcp__shop__issue_refund`."""

    def __init__(self, names: Iterable[str]) -> None:
        self._patterns = [bare_name(name) for name in names]

    def __contains__(self, name: str) -> bool:
        return any(
            fnmatchcase(bare_name(spelling), pattern)
            for pattern in self._patterns
            for spelling in (name, _NAMESPACE.sub("", name))
        )
