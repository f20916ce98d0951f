"""Carries a campaign over to the file that `-o` names: the first time whole, and later only what has changed."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from ..config import Campaign
from ..config.credentials import credentials_in
from ..config.document import children_of
from ..profiling import prompt_secrets
from ..profiling.coverage import SCAN_KEY
from .campaign_text import dump, round_trip

_SHORTEST_SECRET = 4
_LONGEST_PATH = 256
_REMOVED = "(removed)"
_COMMENT = re.compile(r"(?:(?<!\S)#|# ).*")
_PATH_KEYS = """prompt prompts file policies tactics personas baseline function factory interpreter local hooks roles
    python tls command folder context cwd""".split()  # noqa: SIM905
_DATA_KEYS = ("body", "variables", "arguments", "where", "parameters", "headers", "result", "owns")
_MERGED_BY_PART = ("target", "identities", "models", "rules")

Pointer = tuple[str, ...]


class CampaignCopier:
    """Copies one campaign file to another. Paths keep their meaning, and secrets stay in the original alone.

    A value with a secret becomes a reference such as `${from:campaign.yaml#/target/system}`. A `command` target
    starts in the new folder. Where a setting was changed in both files, the copy keeps its own.
    """

    def __init__(self, source: Campaign, output: Path) -> None:
        document = source.document
        self._text = document.text or ""
        self._folder = document.folder.resolve()
        self._new_folder = output.absolute().parent.resolve()
        self._name = self._rebased(Path(document.name).name)
        prompt = source.target.prompt_text if source.target else ""
        secrets = {*credentials_in(source), *prompt_secrets(prompt)}
        self._secrets = sorted((secret for secret in secrets if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True)
        self.conflicts: list[str] = []  # the parts that were edited in both files

    def first_copy(self) -> str:
        data = round_trip(self._text)
        changed = self._adapt(data, ())
        text = dump(data) if changed else self._text
        return _COMMENT.sub(self._without_secrets, text)

    def digests(self) -> dict[str, str]:
        """A short digest of each part as it is copied, by which a later scan tells who has changed it."""
        return {name: _digest(value) for name, value in _parts(round_trip(self.first_copy()))}

    def merged(self, text: str, copied: dict[str, Any]) -> str:
        """The output's text with what has changed in the original, wherever the output was not edited too."""
        fresh = dict(_parts(round_trip(self.first_copy())))
        data = round_trip(text)
        present = dict(_parts(data))
        changed = False
        for name in {**fresh, **copied}:
            in_original = _digest(fresh.get(name))
            in_output = _digest(present.get(name))
            last_copied = copied.get(name, _digest(None))
            if in_original in (last_copied, in_output):
                continue
            if in_output == last_copied:
                _put(data, name, fresh.get(name))
                changed = True
            else:
                self.conflicts.append(name)
        return dump(data) if changed else text

    def _adapt(self, value: Any, pointer: Pointer) -> bool:
        """Changes the round-trip data in place, and says whether it did."""
        changed = False
        keys = list(value) if isinstance(value, dict) else range(len(value))
        for key, (name, item) in zip(keys, children_of(value).items(), strict=False):
            if isinstance(item, dict | list):
                changed |= self._adapt(item, (*pointer, name))
            elif item is not None and (new := self._adapted(str(item), (*pointer, name))) != str(item):
                value[key] = DoubleQuotedScalarString(new)
                changed = True
        return changed

    def _adapted(self, text: str, pointer: Pointer) -> str:
        if text.startswith("${from:"):
            file, _, rest = text.removeprefix("${from:").partition("#")
            return f"${{from:{self._rebased(file)}#{rest}"
        is_name = pointer[-1] in ("id", "type") or pointer[0] == SCAN_KEY
        if not is_name and any(secret in text for secret in self._secrets):
            parts = [part.replace("~", "~0").replace("/", "~1") for part in pointer]
            return f"${{from:{self._name}#/{'/'.join(parts)}}}"
        is_path = any(key in pointer for key in _PATH_KEYS) and not any(key in pointer for key in _DATA_KEYS)
        if not is_path or self._folder == self._new_folder:
            return text
        if pointer[-1] == "command":
            return " ".join(self._moved(word) for word in text.split(" "))
        return self._moved(text)

    def _moved(self, text: str) -> str:
        """A relative path, `file.py:name` or `module:name`, as the new folder reaches it."""
        source, colon, attribute = text.rpartition(":")
        candidates = {text: ""}
        if colon:
            candidates |= {source: f":{attribute}", source.replace(".", "/") + ".py": f":{attribute}"}
        for path, suffix in candidates.items():
            if (
                0 < len(path.encode()) < _LONGEST_PATH
                and not Path(path).is_absolute()
                and (self._folder / path).exists()
            ):
                return self._rebased(path) + suffix
        return text

    def _rebased(self, path: str) -> str:
        return Path(os.path.relpath(self._folder / path, self._new_folder)).as_posix()

    def _without_secrets(self, comment: re.Match[str]) -> str:
        text = comment[0][1:]
        for secret in self._secrets:
            text = text.replace(secret, _REMOVED)
        return f"#{text}"


def _parts(data: Any) -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if key == "rules" and isinstance(value, dict):
            value = [value]
        if key in _MERGED_BY_PART:
            yield from ((f"{key}/{name}", part) for name, part in children_of(value).items())
        elif key != SCAN_KEY:
            yield str(key), value


def _put(data: Any, name: str, value: Any) -> None:
    """None removes the part."""
    key, _, part = name.partition("/")
    if not part and value is None:
        del data[key]
    elif not part:
        data[key] = value
    elif key == "rules":
        rules = data.get(key) or []
        data[key] = rules if isinstance(rules, list) else [rules]
        ids = list(children_of(data[key]))
        if part not in ids:
            data[key].append(value)
        elif value is None:
            del data[key][ids.index(part)]
        else:
            data[key][ids.index(part)] = value
    elif value is None:
        del data[key][part]
    else:
        data[key] = data.get(key) or {}
        data[key][part] = value


def _digest(value: Any) -> str:
    return "h" + hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:8]
