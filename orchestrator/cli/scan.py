"""The `scan` command."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .driver import conclude, drive, leave, tune_for_speed
from .run import OUT, VERBOSE

if TYPE_CHECKING:
    from ..reports.model import Report
    from ..scanning.scanner import ScanDraft

_SHOWN = 10


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the campaign here, and leave FILE as it is.",
)
@click.option("--draft-only", is_flag=True, help="Write the rules, and attack nothing.")
@OUT
@VERBOSE
def scan(file: Path, output: Path | None, draft_only: bool, out: Path, verbose: bool) -> None:
    """Profile the agent, draft rules for it, and run them."""
    tune_for_speed()
    from ..scanning.scanner import Scanner
    from .display import show_progress

    scanner = Scanner(file, output)

    # One event loop serves both steps, since an agent in this process may be bound to it.
    async def work() -> "Report | None":
        click.echo("Profiling the agent...", err=True)
        _print_draft(await scanner.draft(), with_gaps=draft_only)
        if draft_only:
            return None
        with show_progress(verbose=verbose) as listener:
            return await scanner.run(out, history=scanner.campaign.history is not False, on_event=listener)

    report = drive(work(), scanner.cancel)
    if report:
        conclude(report)
    click.echo(f"Read the rules, then run: redwave run {shlex.quote(str(output or file))}")
    leave(0)


def _print_draft(draft: "ScanDraft", *, with_gaps: bool) -> None:
    from ..reports.wording import plural
    from .summary import one_line, print_gaps

    sources = ", ".join(draft.profile.sources) or "nothing"
    click.echo(f"Profile: {plural(len(draft.profile.tools), 'tool')}, from {sources}.")
    click.echo(f"{plural(len(draft.added), 'new rule')} in {draft.file}.")
    for drafted in draft.added[:_SHOWN]:
        state = "" if drafted.enabled else " (switched off)"
        click.echo(f"  {drafted.rule['id']}{state}: {one_line(drafted.rule['text'])}")
    if len(draft.added) > _SHOWN:
        click.echo(f"  and {len(draft.added) - _SHOWN} more")
    for note in draft.notes:
        click.echo(one_line(note))
    if with_gaps:
        print_gaps(draft.untested, draft.best_addition)
