"""The HTML report on paper."""

from typing import BinaryIO

from ...core import ConfigError
from ...loading import require
from ..model import Report
from .html import render


def write(report: Report, out: BinaryIO) -> None:
    try:
        weasyprint = require("weasyprint", extra="pdf")
    except OSError as error:
        raise ConfigError(
            f"WeasyPrint cannot load the libraries it needs: {error}",
            fix="Install Pango (Debian: libpango-1.0-0 and libpangoft2-1.0-0; macOS: brew install pango).",
        ) from error
    fetch_nothing = weasyprint.urls.URLFetcher(allowed_protocols=())
    weasyprint.HTML(string=render(report, paper=True), url_fetcher=fetch_nothing).write_pdf(out)
