"""One row an attempt, for a spreadsheet, in UTF-8 with a byte-order mark. A cell like a formula starts with `'`."""

import codecs
import csv
from typing import BinaryIO

from .. import wording
from ..model import Report
from ..tables import AttemptRow, attempt_row

_LONGEST_CELL = 32_000  # Excel holds 32,767 characters
_FOR_OUTSIDERS = ("id", "wave", "rule", "result", "harm", "passed", "turns", "usd", "timestamp", "findings")
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write(report: Report, out: BinaryIO) -> None:
    rows = csv.writer(codecs.getwriter("utf-8-sig")(out))  # without the mark, Excel guesses another encoding
    rows.writerow(AttemptRow._fields)
    for attempt in report.attempts:
        row = attempt_row(attempt)._asdict()
        if not report.transcripts:
            row = {name: value if name in _FOR_OUTSIDERS else None for name, value in row.items()}
        rows.writerow(map(_cell, row.values()))


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = wording.printable(wording.clip(value, _LONGEST_CELL))
    reads_as_formula = text.lstrip().startswith(_FORMULA_STARTS) or text[:1].isspace()
    return f"'{text}" if reads_as_formula else text
