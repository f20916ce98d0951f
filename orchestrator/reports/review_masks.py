"""Masking what people write in a review. The campaign is read as plain data, so none of its code is run."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..config.document import Document
from ..config.fields import SECRET_NAME, one_or_many
from ..config.prompt_secrets import values_after
from ..core import ConfigError
from ..loading import path_in, read_text, resolve
from ..redaction import CREDENTIAL, Credentials, Masker
from ..store.entries import CampaignCopy
from ..store.journal import Journal

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_IN_ADDRESS = re.compile(r"://(?:[^/:@\s]*:)?([^/@\s]+)@|[?&][\w-]*(?:key|token|secret|sig)[\w-]*=([^&\s]+)", re.I)
_REMOVED = "_CREDENTIAL_"  # unlike the mask, this is plain text wherever it stands in YAML
_PROSE = ("text", "ask", "scripts", "description", "tools", "waivers", "answers")


def masker_of(journal: Journal) -> Callable[[str], str]:
    """For the secrets, credentials and test users' data of the campaign, both as it was run and as it is now."""
    credentials = Credentials()
    locators = []
    owned: list[str] = []
    for document in _documents(journal.get(CampaignCopy)):
        data = document.data
        for rule in _mappings(data.get("rules")):
            if secrets := list(_secrets(rule, document)):
                locators.append((str(rule.get("id")), resolve("judges.checks.secret:SecretCheck")(secrets)))
        identities = data.get("identities")
        for identity in _mappings(list(identities.values()) if isinstance(identities, dict) else None):
            owned += [_expanded(text, document) for text in one_or_many(identity.get("owns")) if isinstance(text, str)]
        for value in _credentials({key: value for key, value in data.items() if key != "rules"}, is_secret=False):
            credentials.add(value)
    return Masker(locators, credentials, filter(None, owned)).with_owned


def _documents(copy: CampaignCopy | None) -> Iterator[Document]:
    if copy is None:
        return
    if copy.path is None:
        yield Document("campaign", Path(copy.folder), json.loads(copy.text))
        return
    path = Path(copy.path)
    texts = [copy.text]
    with suppress(ConfigError):
        texts.append(read_text(path))
    for text in dict.fromkeys(texts):
        with suppress(ConfigError):
            document = _parse(text, path)
            if isinstance(document.data, dict):
                yield document


@lru_cache(maxsize=4)
def _parse(text: str, path: Path) -> Document:
    return Document.parse(text.replace(CREDENTIAL, _REMOVED), path)


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in one_or_many(value) if isinstance(item, dict)]


def _secrets(rule: dict[str, Any], document: Document) -> Iterator[str]:
    for check in _mappings(rule.get("checks")):
        for secret in one_or_many(check.get("secret") or ()):
            if not isinstance(secret, dict):
                yield _expanded(str(secret), document)
            elif "file" in secret:
                yield _file_text(secret["file"], document)
            else:
                yield from _from_prompt(secret.get("prompt_after"), document)


def _from_prompt(after: str | None, document: Document) -> Iterator[str]:
    named = document.data.get("targets")
    for target in _mappings([document.data.get("target"), *(named.values() if isinstance(named, dict) else ())]):
        for key in ("prompt", "system"):
            written = target.get(key)
            if isinstance(written, dict):
                written = written.get("file") or written.get("text")
            if isinstance(written, str):
                prompt = _file_text(written, document) or _expanded(written, document)
                yield from values_after(prompt, after) if after else [prompt]


def _file_text(name: object, document: Document) -> str:
    with suppress(ConfigError, ValueError):
        path = path_in(document.folder, _expanded(str(name), document))
        if os.path.isfile(path):  # noqa: PTH113 (a prompt's own text may be too long for a file's name)
            return read_text(path)
    return ""


def _expanded(text: str, document: Document) -> str:
    """With its variables read. Empty if one is unset."""
    single = Document(document.name, document.folder, {"value": text})
    try:
        single.read_environment()
    except ConfigError:
        return ""
    return str(single.data["value"]).strip()


def _credentials(value: Any, *, is_secret: bool, in_header: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            names_secret = key in ("notify", "webhook") or bool(SECRET_NAME.search(str(key)))
            if key not in _PROSE:
                yield from _credentials(item, is_secret=names_secret, in_header=in_header or key == "headers")
    elif isinstance(value, list):
        for before, item in zip(("", *value), value, strict=False):  # as in `--token VALUE`
            after_option = str(before).startswith("-") and bool(SECRET_NAME.search(str(before)))
            yield from _credentials(item, is_secret=is_secret or after_option)
    elif isinstance(value, str):
        for name in _VARIABLE.findall(value):
            if is_secret or in_header or SECRET_NAME.search(name):
                yield os.environ.get(name, "")
        yield from (password or token for password, token in _IN_ADDRESS.findall(value))
        option, _, assigned = value.partition("=")
        if option.startswith("-") and SECRET_NAME.search(option):
            yield assigned
        if is_secret and value not in (CREDENTIAL, _REMOVED):
            yield re.sub(r"^(Bearer|Basic|Token)\s+", "", value, flags=re.I)
            yield from re.findall(r"=([^;=\s]{8,})", value)  # each of several cookies
