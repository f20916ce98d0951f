"""Playing conversations on Temporal workers. Importing this package does not import Temporal.

A job is one workflow with one activity, which Temporal retries on another worker if its own goes silent. The worker
and the coordinator write to each other by signalling that workflow, and read by following its history.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from ..core import Attempt
from ..engine.jobs import Executor
from ..engine.workbench import Workbench
from ..loading import require
from ..store.journal import Journal

# Opens the executor for a run. The callback gets attempts in which workers found proof while nobody drove the run.
Venue = Callable[[Journal, Callable[[Attempt], None]], AbstractAsyncContextManager[Executor]]


def venue_of(bench: Workbench) -> Venue:
    """Where a campaign's conversations are played: here, or on its workers. Sends nothing, and raises ConfigError."""
    if bench.campaign.temporal:
        require_temporal()
        from .coordinator import Coordinator

        return Coordinator(bench).open

    @asynccontextmanager
    async def here(*_: object) -> AsyncIterator[Executor]:
        async with bench.target.connect():
            yield bench

    return here


def require_temporal() -> None:
    for module in ("temporalio", "cryptography"):
        require(module, extra="temporal")
