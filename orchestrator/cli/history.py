"""The commands for findings over time."""

from pathlib import Path

import click

from .driver import drive, leave

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
RUNS = click.argument(
    "out", metavar="[DIR]", type=click.Path(exists=True, file_okay=False, path_type=Path), default="runs"
)


@click.command()
@click.argument("run", type=PATH)
@click.argument("finding", required=False)
@click.option("--config", type=PATH, metavar="FILE", help="The campaign file, if it is not where it was.")
@click.option("--fresh-data", is_flag=True, help="Says that the agent's test data has been reset.")
@JSON
def verify(run: Path, finding: str | None, config: Path | None, fresh_data: bool, as_json: bool) -> None:
    """Test whether findings are fixed.

    RUN is a run's folder or a regression file. FINDING is a finding's id or a rule's; the default is all of them.
    Exits 0 if all are fixed or waived, 1 if any still fails, and 3 if it cannot be told.
    """
    from ..runner.verification import Verifier
    from .changes import print_verification
    from .display import show_progress

    with show_progress() as listener:
        verifier = Verifier(run, finding, campaign=config, fresh_data=fresh_data, on_event=listener)
        outcome = drive(verifier.verify(), verifier.cancel)
    if as_json:
        click.echo(outcome.model_dump_json(indent=2))
    else:
        print_verification(outcome)
    leave(outcome.exit_code)


@click.command()
@click.argument("before", metavar="RUN", type=PATH)
@click.argument("after", metavar="RUN", type=PATH)
@JSON
def diff(before: Path, after: Path, as_json: bool) -> None:
    """Show what changed between two runs."""
    from ..history import comparison as comparing
    from ..history.reviewing import current_summary
    from .changes import print_diff

    difference = comparing.diff(current_summary(before), current_summary(after))
    if as_json:
        click.echo(difference.model_dump_json(indent=2))
    else:
        print_diff(difference)


@click.command()
@RUNS
@JSON
def history(out: Path, as_json: bool) -> None:
    """Show the trend and the open findings."""
    import gc

    gc.disable()  # all that is read is kept until the exit
    from ..history.comparison import History, trend
    from ..history.reviewing import with_current_reviews
    from ..history.runs import by_campaign, read_runs
    from .changes import print_history

    runs = with_current_reviews(read_runs(out))
    trends = tuple(map(trend, by_campaign(runs.summaries.values()).values()))
    whole = History(campaigns=trends, unreadable=tuple(runs.unreadable))
    if as_json:
        click.echo(whole.model_dump_json(indent=2))
    else:
        print_history(whole)
    leave(0)


@click.command()
@click.argument("run", type=PATH)
@click.option("--output", "-o", type=FILE, default="regressions.json", show_default=True, help="- is standard output.")
def export(run: Path, output: Path) -> None:
    """Write a run's findings as a regression file to commit."""
    from ..history.regressions import read_regressions, regressions_text
    from ..history.reviewing import current_summary
    from ..runner.verification import campaign_file
    from ..store.damage import Unreadable

    summary = current_summary(run)
    # A finding that only the committed file knows, as when the history was lost, stays a test.
    findings = {each.id: each for each in read_regressions(output).findings} if output.is_file() else {}
    findings |= summary.known
    try:
        campaign = campaign_file(run, summary)
    except Unreadable:  # the journal only says where the file is
        campaign = Path(summary.file) if summary.file else None
    text = regressions_text(findings.values(), campaign, output.parent, summary.target_name)
    output.parent.mkdir(parents=True, exist_ok=True)
    with click.open_file(output, "wb", atomic=True) as file:
        file.write(text.encode())
    if str(output) != "-":
        click.echo(output)
    still_open = [id for id, tracked in findings.items() if tracked.is_open]
    if still_open:
        click.echo(f"Open, so `run --baseline` will not fail on: {', '.join(sorted(still_open))}.", err=True)
        click.echo("After a fix, run `verify` and export again.", err=True)


@click.command()
@RUNS
@click.option(
    "--keep", type=click.IntRange(0), default=30, show_default=True, help="Newest runs of each campaign to keep."
)
@click.option("--dry-run", is_flag=True, help="Only list them.")
def prune(out: Path, keep: int, dry_run: bool) -> None:
    """Delete old runs' journals and reports, keeping their history."""
    from ..history import prune as pruning

    done = []
    for folder in pruning.prunable(out, keep):
        if dry_run or pruning.prune(folder):
            done.append(folder)
    for folder in done:
        click.echo(folder)
    click.echo(f"{'Would prune' if dry_run else 'Pruned'} {len(done)} of the runs in {out}.", err=True)
