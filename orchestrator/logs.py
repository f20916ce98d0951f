"""Structured logs, handed to the standard `redwave` logger. The host decides whether and where they are shown."""

import logging
from typing import Any

_logger = logging.getLogger("redwave")
_logger.addHandler(logging.NullHandler())


class _Log:
    """Imports structlog, which is slow to load, only when a line will be shown."""

    def debug(self, event: str, **fields: Any) -> None:
        self._emit(logging.DEBUG, event, fields)

    def info(self, event: str, **fields: Any) -> None:
        self._emit(logging.INFO, event, fields)

    def warning(self, event: str, **fields: Any) -> None:
        self._emit(logging.WARNING, event, fields)

    @staticmethod
    def _emit(level: int, event: str, fields: dict[str, Any]) -> None:
        if _logger.isEnabledFor(level):
            import structlog

            renderer = structlog.processors.LogfmtRenderer(key_order=["event"], bool_as_flag=False)
            logger = structlog.wrap_logger(_logger, [renderer], structlog.stdlib.BoundLogger)
            logger.log(level, event, **fields)


log = _Log()
