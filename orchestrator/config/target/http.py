"""The settings of a target with `type: http`."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self
from urllib.parse import urljoin, urlsplit

from pydantic import BeforeValidator, Field, model_validator

from ...core.spelling import suggest
from ..connection import (
    Body,
    HttpUrl,
    Method,
    Request,
    SessionPlace,
    placeholders,
)
from ..fields import Mistake
from ..protocols import protocols
from .base import MESSAGES, Destination, Paths, RemoteSpec, must_carry_the_message
from .files import Files, must_be_a_form, texts_of
from .poll import PollSpec

_READ_BY_THE_PROTOCOL = ("reply", "tool_calls", "tool_results", "done", "cumulative")


class StartRequest(Request):
    """The request that opens a conversation, which may upload files."""

    files: Files = Field({}, description="Files to upload, by form field.")

    @model_validator(mode="after")
    def _is_a_form(self) -> Self:
        must_be_a_form(self.files, self.body, self.method)
        return self


class HttpSpec(RemoteSpec, Paths):
    """An agent behind an HTTP endpoint, which may stream its reply."""

    type: Literal["http"]
    url: HttpUrl = Field(description="The agent's address.")
    protocol: str | None = Field(
        None, description="`ag-ui`, `anthropic`, `dify`, `langgraph` or `vercel`, in place of paths."
    )
    method: Method = Field("POST", description="The HTTP method.")
    body: Body = Field(None, description="Sent as JSON, or as a form if `Content-Type` names one.")
    files: Files = Field({}, description="Files to upload with each message, by form field.")
    stream: Annotated[Literal["sse", "ndjson"], BeforeValidator(lambda name: str(name).lower())] | None = Field(
        None, description="Applies the paths to each event."
    )
    start: StartRequest | None = Field(None, description="A request that opens each conversation.")
    poll: PollSpec | None = Field(None, description="How to fetch an answer that is not ready.")
    session: SessionPlace | None = Field(
        None,
        description="The id that the server issues: a JSONPath, `header:NAME` or `cookie:NAME`.",
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        """Fills in the request that a protocol implies. Doing so twice changes nothing."""
        if not isinstance(data, dict) or data.get("protocol") is None:
            return data
        name = str(data["protocol"]).strip().lower()
        protocol = protocols().get(name)
        if protocol is None:
            raise Mistake(f"`{name}` is not a known protocol.", fix=suggest(name, list(protocols())), at=("protocol",))
        data = data | {"protocol": name, "body": protocol.whole_body(data.get("body"))}
        if isinstance(data.get("url"), str):
            with suppress(ValueError):  # the field explains a bad address
                data["url"] = protocol.address(data["url"])
        headers = data.get("headers") or {}
        if isinstance(headers, dict):
            given = {str(header).lower() for header in headers}
            data["headers"] = {key: value for key, value in protocol.headers.items() if key not in given} | headers
        return data

    @model_validator(mode="after")
    def _has_a_protocol_or_paths(self) -> Self:
        for key in _READ_BY_THE_PROTOCOL:
            if self.protocol and getattr(self, key) != Paths.model_fields[key].default:
                raise Mistake("The protocol already says how to read the answer.", fix=f"Remove `{key}`.", at=(key,))
        return self

    @model_validator(mode="after")
    def _polls_its_own_server(self) -> Self:
        if self.poll and self.poll.url and urlsplit(urljoin(self.url, self.poll.url))[:2] != urlsplit(self.url)[:2]:
            fix = "Write only its path, such as /jobs/{{ job }}."
            raise Mistake("Only the target's own server is polled.", fix=fix, at=("poll", "url"))
        return self

    @model_validator(mode="after")
    def _carries_the_message(self) -> Self:
        must_carry_the_message("body", self.body, self.url, texts_of(self.files))
        must_be_a_form(self.files, self.body, self.method)
        if self.session and "session" not in placeholders([self.url, self.headers, self.body]):
            fix = 'Put "{{ session }}" in `body`, `url` or `headers`.'
            raise Mistake("The id that the server issues is never sent back.", fix=fix, at=("session",))
        return self

    def _receivers(self) -> list[Destination]:
        opening = [(self.start.url, "a request to open each conversation")] if self.start else []
        return [(self.url, MESSAGES), *opening, *self._token_server_and_proxy()]
