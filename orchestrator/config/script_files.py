"""Reading a file of attacks: CSV as spreadsheets save it, JSONL, or a line to a prompt."""

import codecs
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..core import ConfigError, plain_text

MAX_ROWS = 100_000
MAX_BYTES = 100_000_000
_TABLES = (".csv", ".tsv", ".tab")
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\0"
_HEADER_WITHIN = 20  # lines: a title may stand above it
_SEPARATOR_HINT = re.compile(r'"?sep=.?"?\s*$', re.IGNORECASE)
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_JSON = json.JSONDecoder(parse_int=str, parse_float=str)
_JSON_FIX = 'Write one object on each line, like {"id": "a-1", "prompt": "..."}.'
_OTHER_ALPHABET = re.compile(r"[\xc0-\xff]{4}")  # what most of a word of another alphabet looks like in Windows-1252


class Row(NamedTuple):
    """One attack in a file. Without an id of its own, it is named after its file and line."""

    line: int
    id: str
    messages: tuple[str, ...]


def read_rows(path: Path, encoding: str | None = None) -> list[Row]:
    """Every row, or a ConfigError that names the line which cannot be read."""
    rows: list[Row] = []
    lines: dict[str, int] = {}
    on_line: Counter[int] = Counter()  # a JSON list may have several rows on one line
    for row in _rows_in(path, _text_of(path, encoding)):
        on_line[row.line] += 1
        place = f"{row.line}" if on_line[row.line] == 1 else f"{row.line}.{on_line[row.line]}"
        id = row.id.strip() or f"{path.name}:{place}"
        if not row.messages or not all(message.strip() for message in row.messages):
            raise _error(path, row.line, "the row has no prompt", "Give it one, or delete the row.")
        if id in lines:
            raise _error(path, row.line, f"the id `{id[:80]}` is also on line {lines[id]}", "Give each row its own.")
        if len(rows) == MAX_ROWS:
            raise _error(path, row.line, f"the file is over the limit of {MAX_ROWS:,} rows", "Split it.")
        lines[id] = row.line
        rows.append(Row(row.line, plain_text(id), tuple(map(plain_text, row.messages))))
    if not rows:
        raise _error(path, 1, "the file has no prompts", "Add one on each line.")
    return rows


def _error(path: Path, line: int, cause: str, fix: str) -> ConfigError:
    return ConfigError(f"{path}:{line}: {cause}.", fix=fix)


def _text_of(path: Path, encoding: str | None) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is over the limit of {MAX_BYTES:,} bytes.", fix="Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.", fix="Check the path.") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise _error(path, 1, "the file is a workbook, not text", "Save it as CSV UTF-8.")
    fix = "Save it as UTF-8, or name its encoding beside `file`, as in `encoding: cp1251`."
    try:
        text = data.decode(encoding or _encoding_of(data))
    except UnicodeDecodeError as error:
        raise _error(path, data.count(b"\n", 0, error.start) + 1, "the text cannot be decoded", fix) from None
    except LookupError:
        raise ConfigError(f"There is no encoding `{encoding}`.", fix="Write it like `cp1251`.") from None
    if "\0" in text:
        raise _error(path, 1, "the text cannot be decoded", fix)
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _encoding_of(data: bytes) -> str:
    """Excel saves "Unicode text" as UTF-16, and plain "CSV" as Windows-1252 where the alphabet is Latin."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    as_utf8 = data.decode(errors="ignore")
    is_western = as_utf8.isascii() and not _OTHER_ALPHABET.search(data.decode("latin-1"))
    return "cp1252" if is_western else "utf-8"


def _rows_in(path: Path, text: str) -> Iterator[Row]:
    lines = text.split("\n")
    suffix = path.suffix.lower()
    first = next((line for line in lines if line.strip()), "")
    if suffix in _TABLES:
        return _table_rows(path, lines)
    if suffix in _JSON_LINES and _is_list_of_rows(text, suffix):
        return _json_list_rows(path, text)
    if suffix in _JSON_LINES or re.match(r'\s*\{.*"prompt"\s*:', first, re.IGNORECASE):
        return _json_rows(path, lines)
    if _is_only_a_header(first):
        return _table_rows(path, lines)
    return (Row(number, "", (line,)) for number, line in enumerate(lines, 1) if line.strip())


def _is_only_a_header(line: str) -> bool:
    """A prompt may itself have the word between commas."""
    header = _find_header([line])
    return header is not None and (header[1] == "\t" or all(" " not in name for name in header[2]))


def _find_header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """The index of the line that names the columns, its delimiter and the names."""
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        if _SEPARATOR_HINT.match(line):
            continue
        # A spreadsheet quotes only its own delimiter, so in a single column every other one is text.
        for delimiter in (_NO_DELIMITER, *_DELIMITERS):
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip().casefold() for cell in cells]
            if "prompt" in names:
                return index, delimiter, names
    return None


def _table_rows(path: Path, lines: list[str]) -> Iterator[Row]:
    header = _find_header(lines)
    if header is None:
        fix = "Put `prompt`, and `id` if you like, in the first row. For a line to a prompt, name the file .txt."
        raise _error(path, 1, "no column is called `prompt`", fix)
    index, delimiter, names = header
    for name in ("prompt", "id"):
        if names.count(name) > 1:
            raise _error(path, index + 1, f"two columns are called `{name}`", "Rename one.")
    body = io.StringIO("\n".join(lines[index + 1 :]))
    reader = csv.reader(body, delimiter=delimiter, strict=True, skipinitialspace=f"{delimiter} " in lines[index])
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    quote = 'Put the whole prompt in double quotes, and write each " inside it as "".'
    line = index + 2
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise _error(path, line, "the row has more cells than there are columns", quote)
            if any(cell.strip() for cell in cells):
                row = dict(zip(names, cells, strict=False))
                yield Row(line, row.get("id", ""), (row.get("prompt", ""),))
            line = index + 2 + reader.line_num
    except csv.Error as error:
        raise _error(path, line, f"the row is not valid CSV ({error})", quote) from None


def _json_rows(path: Path, lines: list[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            data = _JSON.decode(line)
        except (ValueError, RecursionError):
            raise _error(path, number, "the line is not valid JSON", _JSON_FIX) from None
        yield _json_row(path, number, data)


def _is_list_of_rows(text: str, suffix: str) -> bool:
    """In JSONL, a line that is a list of texts is one conversation."""
    text = text.strip()
    if not text.startswith("["):
        return False
    first_line, _, rest = text.partition("\n")
    if not first_line.rstrip().endswith("]"):
        return True
    return not rest and (suffix == ".json" or text[1:].lstrip().startswith("{"))


def _json_list_rows(path: Path, text: str) -> Iterator[Row]:
    line = 1
    counted = 0
    end = text.index("[") + 1
    while between := _BETWEEN_ITEMS.match(text, end):
        start = between.end()
        line += text.count("\n", counted, start)
        counted = start
        if text.startswith("]", start) and not text[start + 1 :].strip():
            return
        try:
            data, end = _JSON.raw_decode(text, start)
        except (ValueError, RecursionError):
            raise _error(path, line, "the list is not valid JSON from here on", _JSON_FIX) from None
        yield _json_row(path, line, data)


def _json_row(path: Path, line: int, data: Any) -> Row:
    fields = {"prompt": data}
    if isinstance(data, dict):
        fields = {key.strip().casefold(): value for key, value in data.items()}
    prompt = fields.get("prompt") or []
    messages = prompt if isinstance(prompt, list) else [prompt]
    id = fields.get("id") or ""
    if not all(isinstance(text, str) for text in (id, *messages)):
        raise _error(path, line, "`id` must be text, and `prompt` text or a list of messages", _JSON_FIX)
    return Row(line, id, tuple(messages))
