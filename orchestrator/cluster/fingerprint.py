"""What a worker and a run must have in common for the one to serve the other."""

import inspect
import json
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from ..config import Campaign
from ..core import Halt
from ..loading import read_text
from .codec import Cipher

# Keys that no conversation depends on, so that they can change without restarting the workers.
_COORDINATORS_OWN = {
    *("waves", "concurrency", "replays", "minimise", "budget", "memory", "history", "preflight", "fail_on"),
    *("temporal", "notify", "waivers", "baseline", "fresh_data"),
}
_EACH_MACHINES_OWN = ("target", "models", "identities")  # where `${NAME}` may differ from machine to machine
_PREFIX = "redwave"


class WorkerFingerprint(NamedTuple):
    """What a worker must share with a run. All but the version are keyed tags, so Temporal may see it."""

    version: str
    key: str
    name: str
    content: str

    @classmethod
    def of(cls, campaign: Campaign, cipher: Cipher) -> "WorkerFingerprint":
        return cls(version("redwave"), cipher.tag("key"), cipher.tag(campaign.name), cipher.tag(_content(campaign)))

    def __str__(self) -> str:
        return " ".join((_PREFIX, *self))

    def queue(self, base_queue: str) -> str:
        """Each fingerprint has its own task queue, so no worker is handed a job that it cannot run."""
        return f"{base_queue}-{self.version}-{self.content}"

    def no_worker(self, identities: Iterable[str], waited: str, file: str) -> Halt:
        """Why no worker answered, given the identities of those that were lately on the base queue."""
        others = []
        for identity in identities:
            match identity.split():
                case [prefix, release, key, name, content, *_] if prefix == _PREFIX:
                    others.append(WorkerFingerprint(release, key, name, content))
        same_name = [other for other in others if other.name == self.name]
        cause = ""
        fix = f"Start one with `redwave worker {file}`."
        if self in others:
            cause = " The last one has stopped."
        elif versions := sorted({other.version for other in same_name} - {self.version}):
            cause = f" A worker has Redwave {', '.join(versions)}, and this is {self.version}."
            fix = "Install the same version on both."
        elif same_name:
            cause = " A worker was started with another version of the campaign file, or of a file that it names."
            fix = "Give the workers the same files, and restart them."
        elif any(other.key != self.key for other in others):
            cause = " A worker there has another encryption key."
            fix = "Give the run and the workers the same key."
        elif others:
            cause = " The workers there serve other campaigns."
        return Halt(f"No worker for this campaign answered {waited}.{cause}", fix=f"{fix} Then resume the run.")


def _content(campaign: Campaign) -> str:
    """The campaign as it was written, with every file that it names. Where those files are does not matter."""
    document = campaign.document
    ignored = _COORDINATORS_OWN.union(_EACH_MACHINES_OWN)
    written = {key: value for key, value in document.written.items() if key in _EACH_MACHINES_OWN}
    settings = {key: _plain(value) for key, value in campaign if key not in ignored}
    files = [list(_files(getattr(campaign, key))) for key in _EACH_MACHINES_OWN]
    tools = _plain(campaign.target.tools) if campaign.target else None  # they may come from a file
    return json.dumps([written, settings, files, tools], sort_keys=True, default=_label)


def _plain(value: object) -> object:
    if isinstance(value, BaseModel | dict):
        return {str(key): _plain(item) for key, item in dict(value).items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, str | int | float | None):
        return value
    return list(_files(value)) or _label(value)


def _files(value: object) -> Iterator[str]:
    """The text of the files behind a value. Certificates and installed packages are each machine's own."""
    if isinstance(value, BaseModel | dict):
        for key, item in sorted(dict(value).items()):
            if key != "tls":
                yield from _files(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _files(item)
    elif isinstance(value, Path):
        for path in sorted(value.glob("*.md")) if value.is_dir() else [value]:
            yield f"{path.name}\n{read_text(path)}"
    else:
        module = getattr(value, "__module__", None) or ""
        if module.startswith("_redwave_"):  # named as `file.py:name`
            source = Path(sys.modules[module].__file__ or "")
            yield f"{_label(value)}\n{read_text(source)}"


def _label(value: object) -> str:
    return value.__qualname__ if inspect.isroutine(value) or inspect.isclass(value) else type(value).__qualname__
