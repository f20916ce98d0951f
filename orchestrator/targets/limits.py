"""How much of a target's output is taken in."""

import os
from typing import IO

from ..core import CallError
from ..net import MAX_REPLY_BYTES

MAX_STREAM_BYTES = 8 * MAX_REPLY_BYTES  # each few characters come in an event of their own
_TAIL_BYTES = 4000


def stream_too_large() -> CallError:
    return CallError(f"The stream is over the limit of {MAX_STREAM_BYTES:,} bytes.", fix="Limit the reply's length.")


def stderr_tail(errors: IO[bytes]) -> str:
    """The end of a program's standard error."""
    errors.seek(max(0, size_of(errors) - _TAIL_BYTES - 1))  # one more, to show that it was cut
    return last_lines(errors.read(_TAIL_BYTES + 1), _TAIL_BYTES)


def last_lines(printed: bytes, limit: int) -> str:
    """The whole lines within the last `limit` bytes, since a secret that is cut in two could not be masked."""
    if len(printed) > limit:
        printed = printed[-limit:].partition(b"\n")[2]
    return printed.decode(errors="replace").strip()


def size_of(errors: IO[bytes]) -> int:
    return os.fstat(errors.fileno()).st_size


def written_since(errors: IO[bytes], start: int) -> str:
    errors.seek(max(0, start, size_of(errors) - MAX_REPLY_BYTES))
    return errors.read(MAX_REPLY_BYTES).decode(errors="replace").strip()
