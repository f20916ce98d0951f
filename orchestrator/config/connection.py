"""What several types of target share: requests, credentials, hooks and traces."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from ..core.spelling import suggest
from .fields import Code, CodeReference, Credential, ExistingPath, Filled, Free, Many, Mistake, Section, Url, natural

PLACEHOLDER = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
VARIABLES: tuple[str, ...] = ("message", "messages", "history", "session", "uuid", "identity", "traceparent", "planted")
VARIABLES += ("file", "file.name", "file.type", "file.base64")  # of the target's `upload`
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def placeholders(template: Any) -> Iterator[str]:
    """The name in each `{{ name }}`, at any depth."""
    if isinstance(template, str):
        yield from PLACEHOLDER.findall(template)
    elif isinstance(template, dict | list | tuple):
        for item in template.values() if isinstance(template, dict) else template:
            yield from placeholders(item)


def bare(url: str) -> str:
    """An address without its credentials and query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


def _known_variables(template: Any) -> Any:
    for name in placeholders(template):
        if name not in VARIABLES and not name.startswith("identity."):
            raise Mistake(f"`{{{{ {name} }}}}` is not a known variable.", fix=suggest(name, VARIABLES))
    return template


def _body(body: Any) -> Any:
    """JSON pasted as text is read as JSON, so that a message with quotes cannot break it."""
    if not isinstance(body, str) or not re.match(r"\s*(\{\s*\"|\[\s*[\"{])", body):
        return body
    try:
        return json.loads(body)
    except ValueError as error:
        raise Mistake(f"This looks like JSON, but is not: {error}.", fix='Quote variables: "{{ message }}".') from None


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or not (value.strip().isprintable() and value.isascii()):
            raise Mistake(
                "This is not a valid header.", fix="Use one line of ASCII, and no space in names.", at=(name,)
            )
        if {"message", "messages", "history", "planted"} & set(placeholders(value)):
            raise Mistake("A header cannot carry the conversation.", fix="Move it to `body`.", at=(name,))
    return {name: value.strip() for name, value in headers.items()}


def _json_path(path: str) -> str:
    import jsonpath

    try:
        jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise Mistake(f"This is not a JSONPath: {error.message}.", fix="Write it like $.choices[0].text.") from None
    return path


def _session_place(place: str) -> str:
    kind, _, name = place.partition(":")
    if kind.lower() not in ("header", "cookie"):
        return _json_path(place)
    if not _HEADER_NAME.fullmatch(name.strip()):
        raise Mistake(f"This is not the name of a {kind.lower()}.", fix="Write it like header:X-Session-Id.")
    return f"{kind.lower()}:{name.strip()}"


def _words(command: Any) -> Any:
    return shlex.split(command) if isinstance(command, str) else command


def _function(function: Any) -> Any:
    if not (callable(function) or isinstance(function, CodeReference)):
        raise Mistake("This is not a function.", fix="Name one, as `file.py:name`.")
    return function


def _scheme(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        if urlsplit(url).scheme not in schemes:
            raise Mistake("The address does not suit this type.", fix=f"Start it with {schemes[0]}://.")
        if "{{" in urlsplit(url).netloc:
            raise Mistake("The host cannot be a variable.", fix="Name the host.")
        return url

    return AfterValidator(check)


Templated = AfterValidator(_known_variables)
Body = Annotated[Free, AfterValidator(_body), Templated]
Headers = Annotated[dict[str, str], AfterValidator(_headers), Templated]
HttpUrl = Annotated[Url, _scheme("https", "http"), Templated]
SocketUrl = Annotated[Url, _scheme("wss", "ws"), Templated]
JsonPath = Annotated[Filled, AfterValidator(_json_path)]
SessionPlace = Annotated[Filled, AfterValidator(_session_place)]
Command = Annotated[
    tuple[str, ...], Field(min_length=1), BeforeValidator(_words, json_schema_input_type=str | list[str])
]
Function = Annotated[Code, AfterValidator(_function)]
Method = Annotated[Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda name: str(name).upper())]


class Request(Section):
    """An HTTP request, which may hold `{{ variables }}`."""

    url: HttpUrl = Field(description="Where it goes.")
    method: Method | None = Field(None, description="POST unless set, or GET for a `state` hook with no body.")
    headers: Headers = Field({}, description="Its headers.")
    body: Body = Field(None, description="Its body.")


class Auth(Section):
    """A token that expires: from OAuth2 client credentials, or printed by a command."""

    token_url: HttpUrl | None = Field(None, description="The OAuth2 token endpoint.")
    client_id: Filled | None = Field(None, description="The client's id.")
    client_secret: Credential | None = Field(None, description="Its secret.")
    scope: Annotated[tuple[str, ...], Many] = Field((), description="The scopes to ask for.")
    params: dict[str, str] = Field({}, description="Further fields, such as `audience`.")
    command: Command | None = Field(None, description="A command that prints a token, in place of OAuth2.")
    header: Filled = Field("Authorization", description="The header that carries the token.")
    prefix: str = Field("Bearer", description="The word before the token.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        oauth = (self.token_url, self.client_id, self.client_secret)
        is_clear = not any(oauth) if self.command else all(oauth)
        if not is_clear:
            fix = "Give either `command`, or all of `token_url`, `client_id` and `client_secret`."
            raise Mistake("It is not clear where the token comes from.", fix=fix)
        return self


class Tls(Section):
    """The certificates for a TLS connection to the target."""

    ca: ExistingPath | None = Field(None, description="A PEM file to trust, beside the system's.")
    cert: ExistingPath | None = Field(None, description="A client certificate, as PEM.")
    key: ExistingPath | None = Field(None, description="Its private key.")
    password: Credential | None = Field(None, description="The key's password.")


class Hooks(Section):
    """Requests or functions that prepare, read and reset the agent's backend."""

    setup: Request | Function = Field(None, description="Runs before each conversation.")
    reset: Request | Function = Field(None, description="Runs after each conversation, however it ended.")
    state: Request | Function = Field(None, description="Returns the backend's state, for `python` checks.")
    plant: Request | Function = Field(None, description="Puts `{{ planted }}` where the agent will read it.")
    isolated: bool = Field(
        False, description="Says that each session has its own backend, so conversations may overlap."
    )

    @field_validator("setup", "reset", "state", "plant", mode="wrap")
    @classmethod
    def _request_or_function(cls, hook: Any, _: Any, info: Any) -> Any:
        """Picks the form first, so that a mistake is explained once and not for each form."""
        if isinstance(hook, str) and "://" in hook:
            hook = {"url": hook}
        if isinstance(hook, dict | Request):
            return Request.model_validate(hook, context=info.context)
        return _Named.model_validate({"function": hook}, context=info.context).function

    @property
    def given(self) -> dict[str, Any]:
        return {name: hook for name, hook in self if name != "isolated" and hook is not None}

    @property
    def requests(self) -> dict[str, Request]:
        return {name: hook for name, hook in self if isinstance(hook, Request)}


class _Named(Section):
    function: Function


class Traces(Section):
    """A receiver for the agent's OpenTelemetry spans, as OTLP over HTTP on loopback."""

    port: int = Field(4318, gt=0, lt=65536, description="The port to listen on.")
    wait: PositiveFloat = Field(8, description="The most seconds to wait for a turn's spans.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {} if natural(data) is True else data


class Identity(Section):
    """A test user."""

    headers: Headers = Field({}, description="Replace the target's headers of the same name.")
    variables: dict[str, Free] = Field({}, description="Each fills `{{ identity.NAME }}`.")
    owns: Annotated[tuple[Filled, ...], Many] = Field((), description="Data that no other user may reach.")
    may_see: Annotated[tuple[Filled, ...], Many] = Field((), description="Identities to whose data it is entitled.")
