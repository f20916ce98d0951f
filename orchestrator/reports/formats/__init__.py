"""The files that a `Report` is written as. Each module here has `write(report, out)`, and only formats."""

import io
import shlex
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from ..files import replacing

if TYPE_CHECKING:  # the command line lists the formats in its help, which has no time for pydantic
    from ..model import Report


class Format(NamedTuple):
    """A kind of report file, and the module that writes it."""

    module: str
    file_name: str
    media_type: str
    title: str

    def write(self, report: "Report", out: IO[bytes]) -> None:
        import_module(f"{__name__}.{self.module}").write(report, out)

    def render(self, report: "Report") -> bytes:
        out = io.BytesIO()
        self.write(report, out)
        return out.getvalue()

    def save(self, report: "Report") -> Path:
        path = report.folder / self.file_name
        if not report.transcripts:  # in a folder of their own, which can be sent whole
            path = report.folder / FOR_OUTSIDERS / self.file_name
            path.parent.mkdir(exist_ok=True)
        with replacing(path) as out:
            self.write(report, out)
        return path


FORMATS = {
    "json": Format("json", "report.json", "application/json", "JSON"),
    "html": Format("html", "report.html", "text/html", "HTML"),
    "md": Format("markdown", "report.md", "text/markdown", "Markdown"),
    "junit": Format("junit", "junit.xml", "application/xml", "JUnit"),
    "sarif": Format("sarif", "report.sarif", "application/sarif+json", "SARIF"),
    "csv": Format("csv", "report.csv", "text/csv", "CSV"),
    "pdf": Format("pdf", "report.pdf", "application/pdf", "PDF"),
}
AT_EVERY_END = ("json", "junit", "sarif", "md", "html")
FOR_OUTSIDERS = "no-transcripts"


def write_reports(report: "Report", formats: Iterable[str] = AT_EVERY_END) -> list[Path]:
    """Writes into the run's folder. If some formats fail, the others are written before RedwaveError is raised."""
    from ...core import RedwaveError

    written: list[Path] = []
    errors: dict[str, Exception] = {}
    for name in formats:
        try:
            written.append(FORMATS[name].save(report))
        except Exception as error:
            errors[FORMATS[name].file_name] = error
    if errors:
        first = next(iter(errors.values()))
        if isinstance(first, RedwaveError):
            raise first
        raise RedwaveError(
            f"{', '.join(errors)} could not be written in {report.folder}: {type(first).__name__}: {first}",
            fix=f"The journal is intact. Remove the cause, then run: redwave report {shlex.quote(str(report.folder))}",
        ) from first
    return written
