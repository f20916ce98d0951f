"""Writing to a terminal."""

import re
import traceback

import click

from ..core import ConfigError, RedwaveError
from ..core.errors import first_error

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Text from an agent or a model, with nothing left that a terminal would obey."""
    return _CONTROL.sub("\ufffd", text)


def explain(error: Exception) -> int:
    """Prints an error and returns its exit code, which is never 1: that means a breach."""
    error = first_error(error)
    if isinstance(error, RedwaveError | OSError):
        click.echo(f"Error: {inert(str(error))}", err=True)
    else:
        click.echo(inert("".join(traceback.format_exception(error))), err=True)
    return 2 if isinstance(error, ConfigError) else 3
