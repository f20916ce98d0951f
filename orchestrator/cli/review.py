"""The `review` command."""

from pathlib import Path

import click

from .driver import leave


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("finding")
@click.option("--false-alarm", is_flag=True, help="The evidence shows no breach.")
@click.option("--accept", is_flag=True, help="The risk is accepted for now.")
@click.option("--real", is_flag=True, help="The signal is a real breach.")
@click.option("--reason", required=True, metavar="TEXT", help="Shown wherever the finding is. Secrets are masked.")
@click.option("--until", metavar="DATE", help="With --accept: the last day, as 2027-03-31. Default: in 30 days.")
@click.option("--by", metavar="NAME", help="Who decided. Default: your login name.")
@click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The campaign's reviews.yaml, for a run that was made on another machine.",
)
def review(
    run: Path, finding: str, reason: str, until: str | None, by: str | None, file: Path | None, **decisions: bool
) -> None:
    """Record a decision about a finding.

    FINDING is a finding's id, or that of a rule with one finding. The decision goes into reviews.yaml, beside the
    campaign, and covers this evidence only. The run's reports are rewritten, and nothing is sent.
    """
    chosen = [decision for decision, given in decisions.items() if given]
    if len(chosen) != 1:
        raise click.UsageError("Give exactly one of --false-alarm, --accept and --real.")
    import gc

    gc.disable()  # all that is read is kept until the exit
    from ..history import reviewing
    from .terminal import inert

    entry, file, report = reviewing.review(run, finding, chosen[0], reason=reason, until=until, by=by, file=file)
    lines = [
        f"{entry.finding}: {entry.text}",
        f"Recorded in {file}. Commit that file, and later runs will read it.",
        f"The run's verdict is now {report.verdict}, and its exit code {report.exit_code}.",
        *report.incomplete_reasons,
    ]
    for line in lines:
        click.echo(inert(line))
    leave(0)
