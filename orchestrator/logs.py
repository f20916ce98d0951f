"""Logs, handed to the standard `redwave` logger. The host decides whether and where they are shown."""

import logging
from typing import Any

_logger = logging.getLogger("redwave")
_logger.addHandler(logging.NullHandler())


class _Log:
    """What every user sees is a sentence. Details for `-v` are structured."""

    info, warning = _logger.info, _logger.warning

    def debug(self, event: str, **fields: Any) -> None:
        if _logger.isEnabledFor(logging.DEBUG):
            import structlog  # slow to load

            renderer = structlog.processors.LogfmtRenderer(key_order=["event"], bool_as_flag=False)
            structlog.wrap_logger(_logger, [renderer], structlog.stdlib.BoundLogger).debug(event, **fields)


log = _Log()
