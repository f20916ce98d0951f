"""The building blocks of the campaign file's sections."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    SecretStr,
    ValidationInfo,
    WithJsonSchema,
    model_serializer,
    model_validator,
)

from ..core import ConfigError, Record
from ..core.spelling import suggest
from ..loading import path_in, read_text, resolve

Place = tuple[str | int, ...]

SECRET_NAME = re.compile(
    r"auth(?!or\b)|key(?!word)|token(?!s|_url)|secret|passw|cookie|credential|signature|^sig$|csrf|xsrf|jwt", re.I
)
_YAML_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?")


class Mistake(ValueError):
    """An error that a validator found in the campaign. `at` leads from its value to the line at fault."""

    def __init__(self, cause: str, *, fix: str = "", at: Place = ()) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.at = at


class Unquoted(str):
    """A YAML scalar as it was typed. The field decides its type, so `0417` and `no` can stay text."""


class Section(Record):
    """A mapping in the campaign file. It rejects unknown keys, and may have a short form."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        data = cls.expand(data)
        if isinstance(data, cls):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if not isinstance(data, dict):
            fix = f"Write `key: value`, with a space after the colon. The keys are: {', '.join(known)}."
            raise Mistake("This must be a mapping.", fix=fix)
        for key in data:
            if key not in known:
                raise Mistake(f"`{key}` is not a known key here.", fix=suggest(str(key), known), at=(key,))
        given = {key: value for key, value in data.items() if value is not None}  # an empty key takes its default
        for key, choices in _choices_by_key(cls).items():
            if key in given:
                given[key] = _as_chosen(given[key], choices)
        return given

    @classmethod
    def expand(cls, data: Any) -> Any:
        """Turns a section's short form, if it has one, into the mapping."""
        return data


class CodeReference(Record):
    """The name of code that is imported in another interpreter, and never in this one."""

    text: str  # `file.py:name` or `module:name`
    file: Path | None

    @staticmethod
    def label_of(text: str) -> str:
        """The name without its folders, which differ between machines."""
        return text.replace("\\", "/").rpartition("/")[2]

    @property
    def label(self) -> str:
        return self.label_of(self.text)

    def for_interpreter(self) -> dict[str, str]:
        source, _, attribute = self.text.rpartition(":")
        return {"source": str(self.file or source), "attribute": attribute, "label": self.label}

    @model_serializer
    def _as_typed(self) -> str:
        return self.text


def natural(value: Any) -> Any:
    """Gives unquoted scalars their JSON type, where no field says what they are."""
    if isinstance(value, Unquoted):
        return json.loads(value.lower()) if _YAML_LITERAL.fullmatch(value.lower()) else str(value)
    if isinstance(value, dict):
        return {key: natural(item) for key, item in value.items()}
    return [natural(item) for item in value] if isinstance(value, list | tuple) else value


@cache
def _choices_by_key(section: type[Section]) -> dict[str, dict[str, str]]:
    """For each key that takes only fixed words, those words by their lower case."""
    by_key = {}
    for name, field in section.model_fields.items():
        if words := _fixed_words(field.annotation):
            by_key[field.alias or name] = {word.lower(): word for word in words}
    return by_key


def _fixed_words(annotation: Any) -> list[str]:
    """Of a `Literal`, which may be optional or in a list. Anything that also takes other values has none."""
    origin = get_origin(annotation)
    arguments = [each for each in get_args(annotation) if each not in (type(None), ...)]
    if origin is Literal:
        return [word for word in arguments if isinstance(word, str)]
    if origin is Annotated or len(arguments) == 1:
        return _fixed_words(arguments[0])
    return []


def _as_chosen(value: Any, choices: dict[str, str]) -> Any:
    """Reads `Tool-Calls` as `tool_calls`. What is no choice is left for validation to explain."""
    if isinstance(value, list):
        return [_as_chosen(item, choices) for item in value]
    if not isinstance(value, str):
        return value
    typed = value.strip().lower()
    return choices.get(typed) or choices.get(typed.replace("-", "_"), value)


def folder_of(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ".")).absolute()


def _as_mistake(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except ConfigError as error:
        raise Mistake(error.cause, fix=error.fix) from error


def _existing(path: Path, info: ValidationInfo) -> Path:
    path = path_in(folder_of(info), path)
    if not path.exists():
        raise Mistake(f"{path} does not exist.", fix="Paths are relative to the campaign file.")
    return path


def _readable(path: Path) -> Path:
    if not _as_mistake(read_text, path).strip():
        raise Mistake(f"{path} is empty.", fix="Name the file that holds the text.")
    return path


def _has_pages(path: Path) -> Path:
    if path.is_dir() and not any(path.glob("*.md")):
        raise Mistake(f"{path} holds no .md file.", fix="Name the folder that the files are in, or each file.")
    return path


def _code(value: Any, info: ValidationInfo) -> Any:
    return _as_mistake(resolve, value, folder_of(info)) if isinstance(value, str) else value


def _pattern(pattern: str) -> str:
    from ..core.patterns import compile_pattern

    _as_mistake(compile_pattern, pattern)
    return pattern


def _url(url: str) -> str:
    with suppress(ValueError):  # whose text may quote a password
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https", "ws", "wss") and parts.hostname and parts.port != 0:
            return url.strip()
    raise Mistake("This is not a full address.", fix="Write it like https://agent.example.com/chat.")


def assigned_credential(word: str) -> str | None:
    """The value in a command's word such as `API_KEY=VALUE`, as `env` and `docker run -e` take it."""
    assignment = re.fullmatch(r"([A-Za-z_]\w*)=(.+)", word)
    return assignment[2] if assignment and SECRET_NAME.search(assignment[1]) else None


def one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Free = Annotated[JsonValue, BeforeValidator(natural)]
Many = BeforeValidator(one_or_many)  # a list may be written as its only item
Filled = Annotated[str, Field(pattern=r"\S")]
Credential = Annotated[SecretStr, BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)]
Url = Annotated[str, AfterValidator(_url)]
Pattern = Annotated[Filled, AfterValidator(_pattern)]
ExistingPath = Annotated[Path, AfterValidator(_existing)]
TextFile = Annotated[ExistingPath, AfterValidator(_readable)]
Pages = Annotated[ExistingPath, AfterValidator(_has_pages)]  # a Markdown file, or a folder of them
# `file.py:name` or `module:name` in a file, or the object itself from Python. The value is the object.
Code = Annotated[Any, BeforeValidator(_code), WithJsonSchema({"type": "string"})]
