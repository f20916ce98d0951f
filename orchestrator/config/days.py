"""A date in a file that people type."""

import re
from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator

from .fields import Mistake


def read_day(value: Any) -> Any:
    """Only one spelling, since 03/04 is two different days and a bare number would be read as seconds."""
    if isinstance(value, date):
        return value
    parts = re.fullmatch(r"(\d{4})-(\d\d?)-(\d\d?)([T ].*)?", str(value).strip())
    if not parts:
        raise Mistake("This is not a date.", fix="Write it as year-month-day, like 2027-03-31.")
    return date(*map(int, parts.groups()[:3]))


Day = Annotated[date, BeforeValidator(read_day)]
