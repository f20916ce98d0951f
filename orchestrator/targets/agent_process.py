"""One process of the agent's own interpreter, and the pipes to it. `portable/server.py` is the other end."""

import itertools
import json
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from ..core import CallError, Fault
from .limits import MAX_STREAM_BYTES, last_lines, stream_too_large
from .portable.server import EVENT_PREFIX, EXIT_SECONDS

_SCRIPT = Path(__file__).with_name("portable") / "start.py"
_PRINTED_BYTES = 2000  # how much of the agent's latest printing is kept, to explain a crash


class PendingRequest:
    """A request that the process has been sent. `outcome` gets its last event."""

    def __init__(self, id: int, emit: Callable[[Any], None]) -> None:
        self.id = id
        self.emit = emit
        self.bytes_read = 0
        self.outcome: Future[dict[str, Any]] = Future()
        self.outcome.set_running_or_notify_cancel()  # so that a waiter who gives up does not cancel it


class AgentProcess:
    """A running `portable/start.py`. Threads serve its pipes, so that it can be used with or without an event loop."""

    def __init__(self, interpreter: str, folder: Path) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            [interpreter, str(_SCRIPT)],
            cwd=folder,
            env=_environment(Path(interpreter)),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
        self.ended = False
        self._why_killed = ""
        self._printed = b""
        self._ids = itertools.count()
        self._pending: dict[int, PendingRequest] = {}
        self._lock = threading.Lock()
        self._outgoing: SimpleQueue[bytes | None] = SimpleQueue()
        self._readers = [_started(self._read_events), _started(self._read_printing)]
        _started(self._write)
        self._watcher = _started(self._watch)

    def send(self, request: dict[str, Any], emit: Callable[[Any], None] = lambda piece: None) -> PendingRequest:
        pending = PendingRequest(next(self._ids), emit)
        with self._lock:
            if self.ended:
                pending.outcome.set_exception(self._exit_error())
                return pending
            self._pending[pending.id] = pending
        self._outgoing.put(json.dumps(request | {"id": pending.id}).encode() + b"\n")
        return pending

    def cancel(self, pending: PendingRequest) -> None:
        self._outgoing.put(json.dumps({"id": pending.id, "action": "cancel"}).encode() + b"\n")

    def kill(self, why: str) -> None:
        self._why_killed = why
        self._process.kill()

    def close(self) -> None:
        """Lets the process clean up, and returns once it has ended, with all that it started."""
        self._outgoing.put(None)
        self._watcher.join(EXIT_SECONDS + 1)
        self._process.kill()
        self._watcher.join()

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as requests:
            for line in iter(self._outgoing.get, None):
                requests.write(line)
                requests.flush()

    def _read_events(self) -> None:
        assert self._process.stdout
        with self._process.stdout as events:
            while line := events.readline(MAX_STREAM_BYTES):
                if not line.startswith(EVENT_PREFIX):
                    continue
                if line.endswith(b"\n"):
                    self._deliver(json.loads(line.removeprefix(EVENT_PREFIX)), len(line))
                elif len(line) == MAX_STREAM_BYTES:
                    self.kill(f"An answer was over the limit of {MAX_STREAM_BYTES:,} bytes.")

    def _deliver(self, event: dict[str, Any], size: int) -> None:
        with self._lock:
            pending = self._pending.get(event["id"])
            if pending is None:
                return
            pending.bytes_read += size
            if pending.bytes_read > MAX_STREAM_BYTES:
                self.cancel(pending)
                pending.outcome.set_exception(stream_too_large())
            elif "piece" in event:
                pending.emit(event["piece"])
                return
            else:
                pending.outcome.set_result(event)
            del self._pending[pending.id]

    def _read_printing(self) -> None:
        assert self._process.stderr
        with self._process.stderr as printing:
            while chunk := os.read(printing.fileno(), 65536):
                self._printed = (self._printed + chunk)[-2 * _PRINTED_BYTES :]

    def _watch(self) -> None:
        self._process.wait()
        if hasattr(os, "killpg"):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)  # whatever it started
        self._outgoing.put(None)
        for reader in self._readers:
            reader.join(1)
        with self._lock:
            self.ended = True
            for pending in self._pending.values():
                pending.outcome.set_exception(self._exit_error())
            self._pending.clear()

    def _exit_error(self) -> CallError:
        if self._why_killed:
            cause = f"The agent's process was stopped. {self._why_killed}"
        else:
            cause = f"The agent's process exited with code {self._process.returncode}. {self._last_lines()}"
        return CallError(cause.strip(), fix="Run the agent alone in its `interpreter` to find why.", fault=Fault.LOST)

    def _last_lines(self) -> str:
        text = last_lines(self._printed, _PRINTED_BYTES)
        return f"It last printed: {text}" if text else ""


def _started(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="redwave-agent", daemon=True)
    thread.start()
    return thread


def _environment(interpreter: Path) -> dict[str, str]:
    """As if the agent's environment had been activated."""
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "VIRTUAL_ENV")}
    environment["PATH"] = os.pathsep.join([str(interpreter.parent), os.environ.get("PATH", os.defpath)])
    if (interpreter.parent.parent / "pyvenv.cfg").is_file():
        environment["VIRTUAL_ENV"] = str(interpreter.parent.parent)
    return environment | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}
