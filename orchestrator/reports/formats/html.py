"""One page that needs no other file."""

from html import escape
from typing import BinaryIO

from .. import wording
from ..model import Report


def write(report: Report, out: BinaryIO) -> None:
    out.write(f"<!doctype html><title>{escape(report.name)}</title><h1>{wording.headline(report)}</h1>".encode())
