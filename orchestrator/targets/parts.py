"""What holds for an answer from any connector."""

import os
from typing import IO, Any

from ..core import CallError, Reply
from ..net import MAX_REPLY_BYTES
from .context import as_text

MAX_STREAM_BYTES = 8 * MAX_REPLY_BYTES  # each few characters come in an envelope of their own
_OF_TOO_MUCH = 100_000  # characters
_LAST_WORDS = 4000  # bytes


def text_of(value: Any) -> str | None:
    """Text, or a list of content parts as text. None if it is something else."""
    if isinstance(value, dict):
        return None
    if not isinstance(value, list):
        return as_text(value)
    parts = [part.get("text") if isinstance(part, dict) else part for part in value]
    texts = [part for part in parts if isinstance(part, str)]
    return "".join(texts) if texts or not value else None


def remains(reply: Reply) -> Reply:
    """What is checked of a failed turn. An answer past the limit gives only its start, so that refusing it is quick."""
    return reply.but(content=reply.content[:_OF_TOO_MUCH]) if len(reply.content) > MAX_REPLY_BYTES else reply


def stream_too_large() -> CallError:
    return CallError(f"The stream is over the limit of {MAX_STREAM_BYTES:,} bytes.", fix="Limit the reply's length.")


def last_words(errors: IO[bytes]) -> str:
    """The end of a program's standard error."""
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - _LAST_WORDS))
    return errors.read().decode(errors="replace").strip()
