"""A run's progress, as one output that updates in place."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from ..core import Attempt, Record, Result, Status
from ..store.entries import Progress, RunInfo

_SECONDS_BETWEEN_UPDATES = 0.5


def with_live_progress(on_event: Callable[[Record], None] | None, out: Path) -> Callable[[Record], None] | None:
    """Outside a Jupyter kernel, `on_event` itself."""
    ipython = sys.modules.get("IPython")
    if not (ipython and hasattr(ipython.get_ipython(), "kernel")):
        return on_event
    output = _ProgressOutput(import_module("IPython.display").DisplayHandle(), out)

    def listen(event: Record) -> None:
        output.note(event)
        if on_event:
            on_event(event)

    return listen


class _ProgressOutput:
    def __init__(self, handle: Any, out: Path) -> None:
        self._handle = handle
        self._out = out
        self._info: RunInfo | None = None
        self._counts: Counter[Result] = Counter()
        self._drawn: float | None = None

    def note(self, event: Record) -> None:
        if isinstance(event, RunInfo):
            self._info = event
        elif isinstance(event, Attempt):
            self._counts[event.result] += 1
        elif isinstance(event, Progress) and self._info:
            due = self._drawn is None or time.monotonic() - self._drawn >= _SECONDS_BETWEEN_UPDATES
            if due or event.status is not Status.RUNNING:
                self._draw(self._info, event)

    def _draw(self, info: RunInfo, progress: Progress) -> None:
        from .display import fragment

        folder = (self._out / info.id).absolute().as_posix()
        counts = {result: self._counts[result] for result in Result}
        output = {
            "text/html": fragment("progress", name=info.name, folder=folder, progress=progress, counts=counts),
            "text/plain": f"{progress.status}: {progress.done} attempts in {folder}",
        }
        if self._drawn is None:
            self._handle.display(output, raw=True)
        else:
            self._handle.update(output, raw=True)
        self._drawn = time.monotonic()
