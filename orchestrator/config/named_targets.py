"""The `targets` section: each entry is `target` with some keys changed."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, get_args
from urllib.parse import urlsplit

from pydantic import BaseModel

from ..core.spelling import suggest
from .document import Document
from .fields import SECRET_NAME, Place, one_or_many
from .providers import PROVIDERS
from .target import TargetSpec

MAX_TARGETS = 20
_NAME = re.compile(r"\w[\w.+-]{0,39}")
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_SPECS = {get_args(spec.model_fields["type"].annotation)[0]: spec for spec in get_args(get_args(TargetSpec)[0])}
_DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_SERVER_KEYS = ("provider", "base_url", "api_key", "api_version", "auth", "proxy")
# For each key, those of `target` that no longer hold once it is changed.
_OUTDATES = {
    "provider": ("base_url", "api_version", "local", "price"),
    "base_url": ("local",),
    "local": (*_SERVER_KEYS, "model", "price"),
    "model": ("price",),
}
_SENT_WITH_MESSAGES = ("body", "hello", "arguments", "params", "files", "poll")

Settings = dict[str, Any]


def entries_of(document: Document) -> dict[str, Settings]:
    """What each of `targets` changes, as it was written."""
    written = document.data.get("targets") if isinstance(document.data, dict) else None
    if written is None:
        return {}
    if not isinstance(written, dict):
        fix = "Write a name on each line, such as `current: {}`, with no `- ` before it."
        raise document.error(("targets",), "This must be a mapping.", fix=fix)
    if len(written) > MAX_TARGETS:
        raise document.error(("targets",), f"There are over {MAX_TARGETS} targets.", fix="Compare fewer at a time.")
    entries = {}
    for name, entry in written.items():
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            fix = "Use up to 40 letters, digits, dots and hyphens, such as `prompt-v2`."
            raise document.error(("targets", name), "This cannot be a target's name.", fix=fix)
        if not isinstance(entry, dict | BaseModel | None):
            fix = "Write the keys of `target` that differ, or `{}` if none does."
            raise document.error(("targets", name), "This must be a mapping.", fix=fix)
        entries[name] = _settings(entry)
    return entries


def with_target(document: Document, name: str) -> Document:
    """A copy in which `target` is the named one. Nothing of the others is imported or read from the environment."""
    entries = entries_of(document)
    if name not in entries:
        fix = suggest(name, entries) if entries else "Add it under `targets:`."
        raise document.error(("targets",) if entries else (), f"There is no target `{name}`.", fix=fix)
    data = dict(document.data)
    base = _settings(data.get("target"))
    changes = dict(entries[name])
    renamed: dict[Place, Place] = {("target", key): ("targets", name, key) for key in changes}
    if "identities" in changes:
        data["identities"] = changes.pop("identities")
        renamed["identities",] = ("targets", name, "identities")
    inherited = _inherited(base, changes)
    notices = []
    if _has_moved(base, inherited | changes):
        _refuse_what_cannot_move(document, name, inherited, _server_of(base))
        if withheld := _withhold_credentials(inherited):
            notices.append(
                f"Target `{name}` is on another server than `target`, so it does not get {', '.join(withheld)}. "
                f"If it needs a credential, write one under `targets.{name}`."
            )
    target = {key: value for key, value in (inherited | changes).items() if value is not None}
    if _needs_own_process(document, name, target):
        target["interpreter"] = sys.executable
    data["target"] = target
    renamed |= {("target", key): ("target", key) for key in inherited}
    renamed["target",] = ("targets", name)
    return replace(document, data=data, variables={}, unset=[], renamed=renamed, target_name=name, notices=notices)


def settings_of_every_target(document: Document) -> Iterator[Settings]:
    """As far as the environment fills them in. One target's run must mask the credentials of the others too."""
    data = document.whole
    if isinstance(data, dict) and isinstance(data.get("targets"), dict):
        for settings in (data.get("target"), {"identities": data.get("identities")}, *data["targets"].values()):
            yield _expanded(_settings(settings))


def _settings(written: Any) -> Settings:
    if isinstance(written, BaseModel):
        return written.model_dump(exclude_unset=True, by_alias=True)
    return written if isinstance(written, dict) else {}


def _expanded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_expanded(item) for item in value]
    if isinstance(value, str):
        return _VARIABLE.sub(lambda match: os.environ.get(match[1]) or match[0], value)
    return value


def _word(settings: Settings, key: str) -> str:
    return str(_expanded(settings.get(key)) or "").strip().lower()


def _inherited(base: Settings, changes: Settings) -> Settings:
    left_out = set(changes)
    for key, outdated in _OUTDATES.items():
        if changes.get(key) is not None and changes[key] != base.get(key):
            left_out.update(outdated)
    new_type = _word(changes, "type")
    if new_type in _SPECS and new_type != _word(base, "type"):
        left_out.update(base.keys() - _SPECS[new_type].model_fields.keys())
    return {key: value for key, value in base.items() if key not in left_out}


def _origin(address: object) -> object:
    """An address that cannot be read is the same only as itself."""
    text = str(_expanded(address)).strip()
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.hostname:
            is_encrypted = parts.scheme in ("https", "wss")
            return is_encrypted, parts.hostname, parts.port or _DEFAULT_PORTS.get(parts.scheme)
    return text


def _server_of(settings: Settings) -> object:
    address = settings.get("url") or settings.get("base_url")
    if not address and _word(settings, "type") == "openai" and not settings.get("local"):
        provider = _word(settings, "provider") or "openai"
        address = PROVIDERS[provider].base_url if provider in PROVIDERS else None
    return _origin(address) if address else None


def _has_moved(base: Settings, target: Settings) -> bool:
    """A `target` that names no server has its credentials written for all of `targets`."""
    return _server_of(base) is not None and _server_of(target) != _server_of(base)


def _holds_credential(value: Any, key: str = "", *, in_header: bool = False) -> bool:
    if isinstance(value, dict):
        in_header = in_header or key == "headers"
        return any(_holds_credential(item, str(name), in_header=in_header) for name, item in value.items())
    if isinstance(value, list | tuple):
        return any(_holds_credential(item, key) for item in value)
    if not isinstance(value, str):
        return False
    if any(in_header or SECRET_NAME.search(name) for name in _VARIABLE.findall(value)):
        return True
    if in_header and re.match(r"(?i)(Bearer|Basic|Token) |\$\{from:", value):
        return "{{" not in value
    if named := re.findall(r"""["'?&]([\w-]+)["']?\s*[:=]\s*["']?[^\s"'{]""", value):  # in JSON text or a query
        return any(map(SECRET_NAME.search, (key, *named)))
    return bool(SECRET_NAME.search(key)) and "{{" not in value


def _withhold_credentials(inherited: Settings) -> list[str]:
    """Removes them, and returns their names."""
    withheld = [f"`{key}`" for key in ("api_key", "auth") if inherited.pop(key, None)]
    if isinstance(headers := inherited.get("headers"), dict):
        secret = [name for name, value in headers.items() if _holds_credential(value, name, in_header=True)]
        inherited["headers"] = {name: value for name, value in headers.items() if name not in secret}
        withheld += [f"the header `{name}`" for name in secret]
    if tls := _settings(inherited.get("tls")):
        inherited["tls"] = {"ca": tls.get("ca")}
        if tls.get("cert"):
            withheld.append("the client certificate")
    return withheld


def _refuse_what_cannot_move(document: Document, name: str, inherited: Settings, old_server: object) -> None:
    """Left out, these would change what is tested. Kept, they would go to the wrong server."""
    shared = {key: inherited.get(key) for key in _SENT_WITH_MESSAGES}
    if "identities" not in entries_of(document)[name]:
        for user, identity in _settings(document.data.get("identities")).items():
            if _logs_in(_settings(identity)):
                raise document.error(
                    ("targets", name),
                    f"It is on another server than `target`, and would get the credential of the identity `{user}`.",
                    fix=f"Write its own `identities:` under `{name}:`. A YAML alias of the same ones will do.",
                )
    for key, value in shared.items():
        if _holds_credential(value):
            cause = f"It is on another server than `target`, and would get the credential in `{key}`."
            raise document.error(("targets", name), cause, fix=f"Write its own `{key}:` under `{name}:`.")
    requests = {"start": [inherited.get("start")], "hooks": list(_settings(inherited.get("hooks")).values())}
    for key, listed in requests.items():
        addresses = [each if isinstance(each, str) else _settings(each).get("url") for each in listed]
        if old_server in map(_origin, filter(None, addresses)):
            cause = f"It is on another server than `target`, but its `{key}` would still go to that of `target`."
            raise document.error(("targets", name), cause, fix=f"Write its own `{key}:` under `{name}:`.")


def _logs_in(identity: Settings) -> bool:
    return _holds_credential({key: identity.get(key) for key in ("headers", "variables")})


def _needs_own_process(document: Document, name: str, target: Settings) -> bool:
    """In one process, two Python agents would share each module of the same name, and all that it remembers."""
    if _word(target, "type") != "python" or target.get("interpreter") or _folder_of_code(target) is None:
        return False
    base = _settings(document.data.get("target"))
    folders = {_folder_of_code(base | entry) for entry in entries_of(document).values()}
    in_one_folder = len(folders - {None}) == 1
    has_objects = any(map(callable, [target.get("context"), *_settings(target.get("hooks")).values()]))
    if has_objects and not in_one_folder:
        cause = "Agents in different folders run in processes of their own, to which an object cannot be sent."
        raise document.error(("targets", name), cause, fix="Name its hooks and `context` as `file.py:name`.")
    # A `python` check may read the agent's own variables.
    return not (in_one_folder and (has_objects or _has_python_check(document.data)))


def _folder_of_code(target: Settings) -> PurePosixPath | None:
    function = _expanded(target.get("function"))
    file = function.rpartition(":")[0] if isinstance(function, str) else ""
    return PurePosixPath(file.replace("\\", "/")).parent if file.endswith(".py") else None


def _has_python_check(campaign: Settings) -> bool:
    for rule in one_or_many(campaign.get("rules")):
        if any("python" in _settings(check) for check in one_or_many(_settings(rule).get("checks"))):
            return True
    return False
