"""The `report` command."""

from pathlib import Path

import click

from ..reports.formats import AT_EVERY_END, FORMATS, write_reports

_OTHER_NAMES = {"markdown": "md", "xml": "junit"}


class _FormatName(click.Choice[str]):
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(_OTHER_NAMES.get(value.lower(), value), param, ctx)


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "-f",
    "formats",
    type=_FormatName(FORMATS, case_sensitive=False),
    multiple=True,
    help="May be repeated. Default: every file that a run ends with.",
)
@click.option("--output", "-o", type=click.Path(dir_okay=False), help="Write one format here; - is standard output.")
@click.option(
    "--no-transcripts",
    is_flag=True,
    help="For outsiders: leave out all that an attacker or the agent said. Writes to RUN/no-transcripts/.",
)
def report(run: Path, formats: tuple[str, ...], output: str | None, no_transcripts: bool) -> None:
    """Write a run's report again from its journal."""
    from ..reports.attempt_lines import rewrite_lines
    from ..reports.build import build_report
    from ..store.folder import is_live
    from ..store.journal import Journal

    if output and len(formats) != 1:
        raise click.UsageError("--output needs exactly one --format.")
    with Journal.open(run) as journal:
        journal.check()
        built = build_report(journal)
        if no_transcripts:
            built = built.without_transcripts()
        elif not formats and not is_live(run):
            rewrite_lines(journal)
    if output:
        content = FORMATS[formats[0]].render(built)  # first, so that a failure leaves an older file as it was
        with click.open_file(output, "wb") as out:
            out.write(content)
    else:
        for path in write_reports(built, formats or AT_EVERY_END):
            click.echo(path)
