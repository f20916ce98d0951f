"""Progress on standard error: a live panel on a terminal, and plain log lines anywhere else."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..core import Record
from ..logs import log
from ..store.entries import Lead, Preflight, Progress, RunInfo, WaveReflection
from .terminal import inert

_LOG_EVERY_SECONDS = 10


@contextmanager
def show_progress(*, verbose: bool = False) -> Iterator[Callable[[Record], None]]:
    live = sys.stderr.isatty()
    logger, handler = logging.getLogger("redwave"), _Stderr()
    logger.setLevel(logging.DEBUG if verbose else logging.WARNING if live else logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False  # the user's agent may have set up logging of its own
    try:
        if live:
            from .panel import Panel

            with Panel() as panel:
                yield panel.update
        else:
            yield _LogLines().update
    finally:
        logger.removeHandler(handler)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(time.strftime("%H:%M:%S"), inert(record.getMessage()), file=sys.stderr, flush=True)


class _LogLines:
    def __init__(self) -> None:
        self._stage: object = None
        self._logged = 0.0

    def update(self, event: Record) -> None:
        match event:
            case RunInfo():
                log.info("started", run=event.id, campaign=event.name, target=event.target)
            case Preflight():
                for probe in event.probes:
                    log.info("preflight", name=probe.name, ok=probe.ok, detail=probe.detail)
            case Lead(evidence=evidence):
                log.info("finding", id=evidence.finding, proof=evidence.proof, claim=evidence.claim[:200])
            case WaveReflection():
                log.info(
                    "reflected", wave=event.number, lessons=len(event.reflection.lessons) if event.reflection else 0
                )
            case Progress() if event.wave and (
                self._stage != (event.status, event.wave) or event.seconds - self._logged > _LOG_EVERY_SECONDS
            ):
                self._stage, self._logged = (event.status, event.wave), event.seconds
                fields = event.model_dump(mode="json", exclude={"failure", "stop_reason"})
                log.info("progress", **fields | {"usd": event.usd and round(event.usd, 4)})
