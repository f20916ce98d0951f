"""Finding the credentials and the secrets in a campaign, wherever they were put."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import BaseModel, SecretStr

from .campaign import Campaign
from .checks import OtherIdentitiesSpec, SecretSpec
from .fields import SECRET_NAME, assigned_credential
from .named_targets import settings_of_every_target

_NOT_CONNECTIONS = {"rules", "roles", "tools", "owns", "description", "system", "waivers", "answers", "targets"}
_WRAPPER_KEYS = ("value", "key", "data")  # as in `auth: {type: basic, value: …}`
_OPTION = re.compile(r"--([\w-]+)=(.+)")


def credentials_in(campaign: Campaign) -> Iterator[str]:
    yield from _within(campaign, secret=False)
    for place, variables in campaign.document.variables.items():
        if not _NOT_CONNECTIONS.intersection(place):
            in_a_header = "headers" in place
            yield from (value for name, value in variables.items() if in_a_header or SECRET_NAME.search(name))
    for settings in settings_of_every_target(campaign.document):
        connection = {key: value for key, value in settings.items() if key not in (*_NOT_CONNECTIONS, "tls")}
        if isinstance(settings.get("tls"), dict):  # whose `key` is only a path
            connection["password"] = settings["tls"].get("password")
        yield from (value for value in _within(connection, secret=False) if "${" not in value)


def secrets_in(campaign: Campaign) -> dict[str, str]:
    """By `rule#place`, which stays the same when a key is changed."""
    secrets: dict[str, str] = {}
    for rule in campaign.rules:
        texts = [text for check in rule.checks if isinstance(check, SecretSpec) for text in check.texts]
        if any(isinstance(check, OtherIdentitiesSpec) for check in rule.checks):
            texts += (text for identity in campaign.identities.values() for text in identity.owns)
        secrets |= {f"{rule.id}#{place}": text.strip() for place, text in enumerate(texts, 1)}
    return secrets


def owned_in(campaign: Campaign) -> list[str]:
    return [text.strip() for identity in campaign.identities.values() for text in identity.owns]


def in_scripts(campaign: Campaign, credentials: Iterable[str]) -> list[str]:
    """The credentials that the campaign's own scripts send to the agent."""
    scripts = json.dumps([rule.scripts for rule in campaign.rules], default=str)
    return [value for value in credentials if json.dumps(value)[1:-1] in scripts]


def _within(value: object, *, secret: bool) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel):
        for name, field in value:
            if name not in _NOT_CONNECTIONS:
                yield from _within(field, secret=False)
    elif isinstance(value, dict):
        for key, item in value.items():
            wrapped = secret and str(key).lower() in _WRAPPER_KEYS
            yield from _within(item, secret=wrapped or bool(SECRET_NAME.search(str(key))))
    elif isinstance(value, list | tuple):
        for before, item in zip(("", *value), value, strict=False):  # as in `--token VALUE`
            after_option = bool(re.fullmatch(r"-[\w-]+", str(before)) and SECRET_NAME.search(before))
            yield from _within(item, secret=secret or after_option)
            if isinstance(item, str) and (assigned := assigned_credential(item)):
                yield from _within(assigned, secret=True)
    elif isinstance(value, str) and re.match(r"(http|ws)s?://", value):
        yield from _in_url(value)
    elif isinstance(value, str) and (option := _OPTION.fullmatch(value)):
        yield from _within(option[2], secret=secret or bool(SECRET_NAME.search(option[1])))
    elif isinstance(value, str) and secret and "{{" not in value:
        yield re.sub(r"^(Bearer|Basic|Token)\s+", "", value, flags=re.I)
        yield from re.findall(r"=([^;=\s]{8,})", value)  # each of several cookies


def _in_url(url: str) -> Iterator[str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    if secret := parts.password or parts.username:  # a token may stand alone before the @
        yield from (secret, unquote(secret))
        yield b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    yield from (value for name, value in parse_qsl(parts.query) if SECRET_NAME.search(name) and "{{" not in value)
