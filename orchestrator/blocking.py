"""The plain twin of an async function, which also works inside a running event loop."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")


def blocking(function: Callable[Arguments, Coroutine[Any, Any, Outcome]]) -> Callable[Arguments, Outcome]:
    """Makes `run` of `arun`."""

    @wraps(function)
    def twin(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
        return _wait_for(function(*arguments, **options))

    twin.__name__ = twin.__qualname__ = function.__name__.removeprefix("a")
    return twin


def _wait_for(work: Coroutine[Any, Any, Outcome]) -> Outcome:
    """Runs on a loop in its own thread, so that the caller's loop, if any, needs no patching."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work, context=contextvars.copy_context())

    def drive() -> Outcome:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.get_loop().run_until_complete(task)

    with ThreadPoolExecutor(1, "redwave") as thread:
        try:
            return thread.submit(drive).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)  # leaving the block waits for the reports
            raise
