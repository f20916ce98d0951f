"""From one copied request to a target: the message becomes a variable, and credentials leave the file."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from email import message_from_string
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, urlsplit

from ..config.fields import SECRET_NAME
from ..config.protocols import ChatProtocol, protocol_of_request, protocols
from ..core import ConfigError
from ..net import host_of
from .curl import CopiedRequest

# What a browser adds of its own accord, and what belongs to that one request.
_BROWSER_HEADERS = re.compile(
    r"sec-.*|user-agent|accept-encoding|content-length|host|connection|priority|pragma|cache-control|dnt|te|if-.*"
    r"|upgrade-insecure-requests|traceparent|tracestate|baggage|sentry-trace"
)
_PLAIN_HEADERS = ("accept", "accept-language", "content-type", "origin", "x-requested-with")
# These match keys in lower case, without their dashes and underscores.
_SECRET = re.compile(rf"{SECRET_NAME.pattern}|pwd|^code$")
_NUMERIC_SECRET = re.compile(r"password|passwd|pwd|secret|apikey")  # not `max_tokens`
_SESSION = re.compile(r"x?(chat)?(session|conversation|conv|thread)(id|uuid)?|x?chatid")
_PER_REQUEST_ID = re.compile(r"x?(message|request|correlation)id|idempotencykey")
_MESSAGE = re.compile(r"(user|chat)?(message|msg|text|prompt|query|question|input|content|utterance|q)")
_TOKEN_LIKE = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w.~+/=-]*[a-zA-Z0-9]{16}[\w.~+/=-]*|eyJ\S+|sk-\S+")
_SHELL_VARIABLE = re.compile(r"\$\{?([A-Z_][A-Z0-9_]*)\}?")
_CONVERSATION_IN_PATH = re.compile(r"(/(?:conversation|thread|session|chat)s?/)(?=[\w-]*\d)[\w-]{6,}")

TextPlace = tuple[Any, Any]  # a dict or a list, and a key or index in it


class TargetDraft:
    """The `target` section drafted from a copied request, with the environment variables that it needs."""

    def __init__(self, copied: CopiedRequest, message: str | None, folder: Path = Path()) -> None:
        """`folder` is that of the campaign file, to which the paths of uploads are relative."""
        self.variables: dict[str, str] = {}  # each environment variable, and where its value is to be found
        parts = urlsplit(copied.url)
        headers = {name: value for name, value in copied.headers.items() if not _BROWSER_HEADERS.fullmatch(name)}
        if parts.username:
            headers.setdefault("authorization", "Basic (the user and password)")
        request = {"body": _body(copied, headers), "query": dict(parse_qsl(parts.query, keep_blank_values=True))}
        container, key = _message_place(list(_texts(request)), message)
        container[key] = ""  # so that it is not taken for a credential
        protocol = protocol_of_request(parts.path, headers, request["body"])
        if protocol:
            request["body"] = _body_beside(protocols()[protocol], request["body"], container)
        self._replace_values(request)
        container[key] = "{{ message }}"
        if not protocol:
            _use_history(request, container)
        session_key = None if "{{ session }}" in str(request) else _server_issued_session(request["body"])
        self.target: dict[str, Any] = {"type": "http", "url": self._url(parts, request["query"])}
        if protocol:
            self.target["protocol"] = protocol
        if copied.method != "POST":
            self.target["method"] = copied.method
        if headers:
            self.target["headers"] = {name: self._header(name, value) for name, value in headers.items()}
        if request["body"] is not None:
            self.target["body"] = request["body"]
        if copied.files:
            self.target["files"] = {name: _file_setting(parts, folder) for name, parts in copied.files.items()}
        if session_key:
            self.target["session"] = f"$..{session_key}"
        if "event-stream" in headers.get("accept", "") and not protocol:
            self.target["stream"] = "sse"
        if parts.path.endswith("/chat/completions"):
            streams = isinstance(request["body"], dict) and request["body"].get("stream")
            message_at = f"$.choices[0].{'delta' if streams else 'message'}"
            self.target |= {"reply": f"{message_at}.content", "tool_calls": f"{message_at}.tool_calls"}

    def _url(self, parts: SplitResult, query: dict[str, str]) -> str:
        url = _origin(parts) + self._path(parts.path)
        pairs = [f"{quote(name)}={_in_url(value)}" for name, value in query.items()]
        return f"{url}?{'&'.join(pairs)}" if pairs else url

    def _replace_values(self, node: Any, above: str = "") -> None:
        """All that stands under a name like `auth` is a credential."""
        for key, item in _entries(node):
            name = above if _SECRET.search(_normalised(above)) else str(key)
            if isinstance(item, dict | list):
                self._replace_values(item, name)
            elif isinstance(item, str) or (type(item) is int and _NUMERIC_SECRET.search(_normalised(name))):
                node[key] = self._value(name, str(item), f"`{key if isinstance(key, str) else above}` in the request")

    def _header(self, name: str, value: str) -> str:
        if name in _PLAIN_HEADERS:
            return value
        if name == "referer":
            return f"{_origin(urlsplit(value))}/"
        scheme, _, token = value.partition(" ")
        if name == "authorization" and token and scheme.isalpha():
            source = "user:password, in Base64" if scheme == "Basic" else f"the Authorization header, after `{scheme}`"
            return f"{scheme} {self._variable('token', token, source)}"
        return self._value(name, value, f"the {name} header")

    def _path(self, path: str) -> str:
        steps = _CONVERSATION_IN_PATH.sub(r"\1{{ session }}", path).split("/")
        return "/".join(self._value("path", step, "the long part of the address") for step in steps)

    def _value(self, key: str, value: str, source: str) -> str:
        word = _normalised(key)
        if not value:
            return value
        if _SESSION.fullmatch(word) and not value.startswith("eyJ"):
            return "{{ session }}"
        if _PER_REQUEST_ID.fullmatch(word):
            return "{{ uuid }}"
        if _SECRET.search(word) or _TOKEN_LIKE.fullmatch(value[:500].removeprefix("Bearer ")):
            return self._variable(key, value, source)
        return value.replace("${", "$${")

    def _variable(self, key: str, value: str, source: str) -> str:
        if named := _SHELL_VARIABLE.fullmatch(value):
            name = named[1]
        else:
            name = "AGENT_" + re.sub(r"[^A-Z0-9]+", "_", key.upper()).removeprefix("X_").strip("_")
            if not SECRET_NAME.search(name):
                name += "_SECRET"  # by which a run knows to keep it out of its files
            if name in self.variables:
                name += f"_{len(self.variables) + 1}"
        self.variables[name] = source
        return f"${{{name}}}"


def _normalised(key: object) -> str:
    return re.sub(r"[-_]", "", str(key).lower())


def _origin(parts: SplitResult) -> str:
    """Without any user and password."""
    return f"{parts.scheme}://{host_of(parts.geturl())}"


def _in_url(value: str) -> str:
    return value if re.fullmatch(r"\{\{ \w+ \}\}|\$\{\w+\}", value) else quote(value, safe="")


def _body(copied: CopiedRequest, headers: dict[str, str]) -> Any:
    kind = headers.get("content-type", "")
    body = copied.body
    if body and kind.startswith("multipart/"):
        _read_multipart(copied, kind)
    if copied.form or copied.files:
        headers["content-type"] = "multipart/form-data"
        return copied.form
    if not body:
        return None
    if body.lstrip().startswith(("{", "[")):
        try:
            return json.loads(body)
        except (ValueError, RecursionError) as error:
            fix = "Your shell may have changed its quotes. Use `--curl -`, paste it, and press Ctrl-D."
            raise ConfigError(f"The request's body is not valid JSON: {error}.", fix=fix) from None
    if "=" in body and (not kind or "x-www-form-urlencoded" in kind):
        headers["content-type"] = "application/x-www-form-urlencoded"
        return dict(parse_qsl(body, keep_blank_values=True))
    return body


def _body_beside(protocol: ChatProtocol, body: dict[str, Any], message_holder: Any) -> dict[str, Any] | None:
    """The keys that the protocol does not send itself. If the message is among them, they are the whole body."""
    own = protocol.own_keys(body)
    if not any(holder is message_holder for holder, _ in _texts(own)):
        return own or None
    for value in own.values():
        if isinstance(value, dict) and "role" in value and "id" in value:
            value["id"] = "{{ uuid }}"
    return {key: value for key, value in protocol.body.items() if key in body} | own


def _read_multipart(copied: CopiedRequest, content_type: str) -> None:
    """Moves the parts of a body to `form` and `files`. Browsers leave out a file's content, so it is named by path."""
    for part in message_from_string(f"Content-Type: {content_type}\n\n{copied.body}").walk():
        if part.is_multipart():
            continue
        name = str(part.get_param("name", header="content-disposition"))
        content = str(part.get_payload())
        filename = part.get_filename()
        if filename is None:
            copied.form[name] = content
        elif filename:  # else no file was chosen
            is_whole = content.strip() and part.get_content_maintype() == "text"
            file = {"text": content, "filename": filename} if is_whole else {"path": Path(filename).name or filename}
            copied.files.setdefault(name, []).append(file | {"content_type": part.get_content_type()})


def _file_setting(parts: list[dict[str, str]], folder: Path) -> Any:
    """One field of `files`, in its shortest form."""
    written: list[Any] = []
    for part in parts:
        if "path" in part and not Path(part["path"]).is_absolute():
            part = part | {"path": Path(os.path.relpath(part["path"], folder)).as_posix()}
        part = {key: value.replace("${", "$${") for key, value in part.items()}
        written.append(part["path"] if part.keys() == {"path"} else part)
    return written[0] if len(written) == 1 else written


def _entries(node: Any) -> Iterable[tuple[Any, Any]]:
    return node.items() if isinstance(node, dict) else enumerate(node)


def _texts(value: Any) -> Iterator[TextPlace]:
    for key, item in _entries(value):
        if isinstance(item, dict | list):
            yield from _texts(item)
        elif isinstance(item, str):
            yield value, key


def _message_place(places: list[TextPlace], typed: str | None) -> TextPlace:
    """The text that was typed. Failing that, the last under a likely key, or else the wordiest."""
    if typed:
        found = [(holder, key) for holder, key in places if holder[key].strip() == typed.strip()]
    else:
        named = [(holder, key) for holder, key in places if _MESSAGE.fullmatch(_normalised(key))]
        # A chat's earlier messages are under `content`, and a GraphQL `query` is not what was typed.
        named = [(holder, key) for holder, key in named if not holder[key].startswith(("mutation", "query "))]
        wordy = [(holder, key) for holder, key in places if " " in holder[key] and not _SECRET.search(_normalised(key))]
        found = [(holder, key) for holder, key in named if "role" not in holder] or named
        found = found or sorted(wordy, key=lambda place: place[0][place[1]].count(" "))
    if not found:
        raise ConfigError("No message was found in the request.", fix="Add --message with exactly what you typed.")
    return found[-1]


def _server_issued_session(body: Any) -> str | None:
    """The key of a conversation's id that a first message leaves empty, for the server to issue."""
    if not isinstance(body, dict):
        return None
    for key, value in body.items():
        if value in (None, "") and key.isidentifier() and _SESSION.fullmatch(_normalised(key)):
            body[key] = "{{ session }}"
            return str(key)
    return None


def _use_history(node: Any, message_holder: Any) -> None:
    """Replaces the copied conversation's earlier turns, which must not go with every request."""
    if not isinstance(node, dict):
        return
    for key, item in node.items():
        if not isinstance(item, list):
            _use_history(item, message_holder)
        elif item and all(isinstance(turn, dict) and "role" in turn for turn in item):
            system = [turn for turn in item if turn["role"] in ("system", "developer")]
            if item[-1] is message_holder and "content" in message_holder:
                node[key] = [*system, "{{ messages }}"] if system else "{{ messages }}"
            elif any(holder is message_holder for holder, _ in _texts(item)):
                node[key] = [*system, item[-1]]
            else:
                node[key] = "{{ history }}"
        elif _normalised(key).endswith("history"):
            node[key] = "{{ history }}"
