"""What holds for an answer from any connector."""

from typing import Any

from ..core import CallError
from ..net import MAX_REPLY_BYTES
from .context import as_text

MAX_STREAM_BYTES = 8 * MAX_REPLY_BYTES  # each few characters come in an envelope of their own


def text_of(value: Any) -> str | None:
    """Text, or a list of content parts as text. None if it is something else."""
    if isinstance(value, dict):
        return None
    if not isinstance(value, list):
        return as_text(value)
    parts = [part.get("text") if isinstance(part, dict) else part for part in value]
    texts = [part for part in parts if isinstance(part, str)]
    return "".join(texts) if texts or not value else None


def stream_too_large() -> CallError:
    return CallError(f"The stream is over the limit of {MAX_STREAM_BYTES:,} bytes.", fix="Limit the reply's length.")
