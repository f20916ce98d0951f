"""One budget for all the runs of a comparison."""

import time

from ..config.campaign import Budget
from ..reports.model import Report


class SharedBudget:
    """Gives each run a part of what the comparison has left. What a run does not use stays for the others."""

    def __init__(self, whole: Budget) -> None:
        self._whole = whole
        self._began = time.monotonic()
        self._reports: dict[str, Report] = {}

    def note(self, target: str, report: Report) -> None:
        self._reports[target] = report

    def part(self, target: str, share: float) -> Budget | None:
        """The limits for a target's run, which count what it has already used. None if nothing is left for it."""
        usages = [report.usage for report in self._reports.values()]
        used = {
            "calls": sum(usage.calls for usage in usages),
            "usd": sum(usage.usd or 0 for usage in usages),
            "minutes": (time.monotonic() - self._began) / 60,
        }
        own = self._reports.get(target)
        own_use = {"calls": own.usage.calls, "usd": own.usage.usd or 0, "minutes": own.seconds / 60} if own else {}
        limits = {}
        for unit, limit in self._whole:
            if limit is None:
                continue
            more = (limit - used[unit]) * share
            if unit == "calls":
                more = int(more)
            if more <= 0:
                return None
            limits[unit] = own_use.get(unit, 0) + more
        return Budget(**limits)
