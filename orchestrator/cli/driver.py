"""What the command line does, and a library must not: signals, garbage collection and the exit."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

if TYPE_CHECKING:
    from ..reports.model import Report

Outcome = TypeVar("Outcome")

_FORCE_EXIT_AFTER_SECONDS = 3
_OPEN_FILES = 65_536


def tune_for_speed() -> None:
    """Imports and requests make many objects and little garbage, and each open conversation needs sockets."""
    gc.set_threshold(100_000, 20, 50)
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def drive(work: Coroutine[Any, Any, Outcome], cancel: Callable[[], bool] = lambda: False) -> Outcome:
    """On Ctrl-C or SIGTERM, `cancel` may take on ending the work in good order. If not, the work is interrupted."""
    import asyncio

    async def main() -> Outcome:
        loop = asyncio.get_running_loop()
        task = asyncio.current_task()
        assert task

        signal_times: list[float] = []

        def stop(*_: object) -> None:
            signal_times.append(loop.time())
            if signal_times[-1] - signal_times[0] > _FORCE_EXIT_AFTER_SECONDS:
                os._exit(130)  # something is blocking the loop; the journal is whole
            if not cancel():
                loop.call_soon_threadsafe(task.cancel)

        previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            return await work
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    # Not `asyncio.run`, which would wait for an agent's function that never returns.
    loop = asyncio.new_event_loop()
    try:
        return loop.run_until_complete(main())
    except asyncio.CancelledError:
        leave(130)
    finally:
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


def conclude(report: "Report") -> NoReturn:
    from .summary import print_summary

    print_summary(report)
    leave(report.exit_code)


def leave(code: int) -> NoReturn:
    """Exits without waiting for threads that are stuck in a user's code."""
    others = [thread for thread in threading.enumerate() if thread is not threading.main_thread() and not thread.daemon]
    if others:
        others[0].join(0.1)
    if any(thread.is_alive() for thread in others):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    gc.freeze()  # nothing is left that is worth the last collection
    raise click.exceptions.Exit(code)
