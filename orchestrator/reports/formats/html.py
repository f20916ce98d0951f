"""One page that needs no other file, runs no script and makes no request."""

from typing import BinaryIO

from ...store.journal import Journal
from ..model import Report
from ..pages import TEMPLATES, content_policy, pages, stylesheet
from ..proof import Excerpt

_SAMPLE = 120  # conversations, besides those that the report cites


def write(report: Report, out: BinaryIO) -> None:
    out.write(render(report).encode())


def render(report: Report, *, paper: bool = False) -> str:
    """On paper nothing can be unfolded, so cited conversations are open and the others are a line each."""
    style = stylesheet(TEMPLATES / "pdf.css") if paper else stylesheet()
    with Journal.open(report.folder) as journal:
        proof = Excerpt(journal, report, sample=_SAMPLE // 3 if paper else _SAMPLE, paper=paper)
        return pages().render(
            "report.html", report=report, proof=proof, paper=paper, style=style, policy=content_policy(style)
        )
