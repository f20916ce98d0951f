"""Reading a cURL command as browsers copy it, for bash or for Windows' cmd. Nothing in it is run."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote_plus, urlsplit

from ..core import ConfigError, plain_text

MAX_CHARS = 500_000

_FIX = "In the browser's network panel, right-click the chat request and choose Copy as cURL."
_FIX_CUT_SHORT = f"{_FIX} Save it in a file, as a terminal cuts long lines, and use: --curl - < FILE"
_PIECE = re.compile(
    r"""(?P<space>(?:\s|\\\n)+)|\$'(?P<ansi>(?:[^'\\]|\\.)*+)'|'(?P<single>[^']*)'"""
    r"""|"(?P<double>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>.)|(?P<bare>[^\s'"\\$]+|\$)|(?P<open>.)""",
    re.DOTALL,
)
_ANSI_ESCAPE = re.compile(
    r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[0-7]{1,3}|[abfnrtv\\'\"])"
)
_HEADER_OPTIONS = {"-b": "cookie", "--cookie": "cookie", "-e": "referer", "--referer": "referer"}
_DATA_OPTIONS = ("-d", "--data", "--data-raw", "--data-binary", "--data-ascii", "--data-urlencode", "--json")
_FORM_OPTIONS = ("-F", "--form", "--form-string")
_PART_SETTING = re.compile(r"; ?(type|filename|headers|encoder)=")
_PART_KEYS = {"type": "content_type", "filename": "filename"}
_UNUSED_OPTIONS = ("-A", "--user-agent", "-o", "--output", "-m", "--max-time", "--connect-timeout", "-w", "--retry")
_WITH_A_VALUE = (
    *(*_HEADER_OPTIONS, *_DATA_OPTIONS, *_FORM_OPTIONS, *_UNUSED_OPTIONS),
    *("-H", "--header", "-X", "--request", "-u", "--user", "--url", "--oauth2-bearer"),
)
_FLAG = re.compile(
    r"-[sSLNikvfg]+|--(compressed|silent|show-error|location|no-buffer|include|insecure|verbose|fail.*|globoff|http.*)"
)


@dataclass
class CopiedRequest:
    """The HTTP request that a cURL command would send."""

    url: str = ""
    method: str = ""
    headers: dict[str, str] = field(default_factory=dict)  # by lower-case name
    body: str | None = None
    form: dict[str, str] = field(default_factory=dict)
    files: dict[str, list[dict[str, str]]] = field(default_factory=dict)  # as a target's `files` are written


def parse_curl(command: str) -> CopiedRequest:
    if len(command) > MAX_CHARS:
        raise ConfigError(f"The command is over the limit of {MAX_CHARS:,} characters.", fix="Copy a first message.")
    words = _words(command.strip().removeprefix("$ "))
    if next(words, "").lower() not in ("curl", "curl.exe"):
        raise ConfigError("This is not a cURL command.", fix=_FIX)
    copied = CopiedRequest()
    in_query = False
    for word in words:
        option, value = _split_option(word)
        if word in ("|", ";", "&", "&&"):
            break
        if option in _WITH_A_VALUE:
            _apply_option(copied, option, value or next(words, ""))
        elif word in ("-G", "--get"):
            in_query = True
        elif not word.startswith("-"):
            copied.url = copied.url or re.sub(r"\\([][{}])", r"\1", word)  # escaped against cURL's globbing
        elif not _FLAG.fullmatch(word):
            raise ConfigError(f"The option {option} is not understood.", fix="Remove it, and edit the campaign after.")
    if not re.match(r"https?://[^/\s]", copied.url):
        raise ConfigError("The command has no http:// or https:// address.", fix=_FIX_CUT_SHORT)
    _check_address(copied.url, "The command's address")
    _check_address(copied.headers.get("referer", ""), "The Referer header")
    if in_query and copied.body:
        separator = "&" if "?" in copied.url else "?"
        copied.url += separator + copied.body
        copied.body = None
    copied.method = copied.method or ("POST" if copied.body or copied.form or copied.files else "GET")
    return copied


def _check_address(url: str, what: str) -> None:
    try:
        urlsplit(url)
    except ValueError:  # whose text may quote a password
        raise ConfigError(f"{what} is not a valid URL.", fix="Correct its host, or copy the request again.") from None


def _split_option(word: str) -> tuple[str, str]:
    """Splits `-XPOST` and `--request=POST` alike."""
    if word[:2] in _WITH_A_VALUE:
        return word[:2], word[2:]
    option, _, value = word.partition("=")
    return option, value


def _apply_option(copied: CopiedRequest, option: str, value: str) -> None:
    if option in ("-H", "--header"):
        name, colon, text = value.partition(":")
        if colon and name and text.strip():
            copied.headers[name.strip().lower()] = text.strip()
    elif option in _HEADER_OPTIONS:
        copied.headers[_HEADER_OPTIONS[option]] = value
    elif option in ("-u", "--user"):
        copied.headers["authorization"] = "Basic (the user and password)"
    elif option == "--oauth2-bearer":
        copied.headers["authorization"] = f"Bearer {value}"
    elif option in ("-X", "--request"):
        copied.method = value.upper()
    elif option == "--url":
        copied.url = value
    elif option in _FORM_OPTIONS:
        name, _, text = value.partition("=")
        if option == "--form-string":
            copied.form[name] = text
        else:
            _add_form_part(copied, name, text)
    elif option in _DATA_OPTIONS:
        if value.startswith("@") and option != "--data-raw":
            raise ConfigError("The request's body is in a file.", fix="Paste the body itself in place of the @.")
        if option == "--data-urlencode":
            name, equals, text = value.partition("=")
            value = f"{name}{equals}{quote_plus(text)}"
        copied.body = value if copied.body is None else f"{copied.body}&{value}"


def _add_form_part(copied: CopiedRequest, name: str, text: str) -> None:
    """Reads `text`, `"text"` or `@file`, each of which may be followed by `;type=` and `;filename=`."""
    if text.startswith("<"):
        raise ConfigError(f"The field `{name}` is read from a file.", fix="Paste its text in place of the <.")
    content, *settings = _PART_SETTING.split(text.removeprefix("@"))
    part = {}
    for key, value in zip(settings[::2], settings[1::2], strict=True):
        if key in _PART_KEYS:
            part[_PART_KEYS[key]] = _unquoted(value)
    if text.startswith("@"):
        if not _unquoted(content):
            raise ConfigError(f"The field `{name}` names no file.", fix="Write the file's path after the @.")
        copied.files.setdefault(name, []).append({"path": _unquoted(content), **part})
    elif "filename" in part:
        copied.files.setdefault(name, []).append({"text": _unquoted(content), **part})
    else:
        copied.form[name] = _unquoted(content)


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] == '"':
        return re.sub(r'\\([\\"])', r"\1", text[1:-1])
    return text


def _words(command: str) -> Iterator[str]:
    command = command.replace("\r\n", "\n")
    if re.match(r'\S+\s+(\S+\s+)?\^?"', command) and re.search(r'\^["\n]', command):
        # cmd: a caret escapes the next character. Before a line break it joins lines, and before two it is one.
        command = re.sub(r"\^(\n\n?|.)", lambda match: {"\n": " ", "\n\n": "\n"}.get(match[1], match[1]), command)
    word: list[str] | None = None
    for piece in _PIECE.finditer(f"{command} "):
        kind = piece.lastgroup or ""
        text = piece[kind]
        if kind == "open":
            raise ConfigError("A quote in the command is never closed.", fix=_FIX_CUT_SHORT)
        if kind == "space":
            if word is not None:
                yield plain_text("".join(word))  # which joins an emoji that was written as two escapes
            word = None
            continue
        if kind == "ansi":
            text = _ANSI_ESCAPE.sub(lambda escape: codecs.decode(escape[0], "unicode_escape"), text)
        elif kind == "double":
            text = re.sub(r'\\([\\"$`])', r"\1", text)
        word = word or []
        word.append(text)
