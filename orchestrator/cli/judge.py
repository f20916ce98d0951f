"""The `judge` command."""

import json
from pathlib import Path

import click

from .driver import drive, leave


@click.command()
@click.argument("transcripts", type=click.Path(path_type=Path))
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A campaign, for its judge, rules and policies. Default: a run's own, or else checks alone.",
)
@click.option(
    "--runs",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="With reviews.yaml: where the reviewed runs are. Default: runs.",
)
def judge(transcripts: Path, config: Path | None, runs: Path | None) -> None:
    """Grade stored conversations, or an earlier run.

    TRANSCRIPTS is a run's folder, or a JSONL file whose rows have `id`, `messages` and optionally `goal`, `secrets`
    and `breach`, or reviews.yaml, to measure the judge against people's decisions.
    Prints one JSON line for each. The target is never touched.
    """
    from ..rejudge.rejudger import Rejudger
    from ..rejudge.sources import open_source
    from ..rejudge.verdicts import RowVerdict, outcome_code, summary
    from .terminal import inert

    rows, campaign, unguarded, credentials, notes = open_source(transcripts, config, runs)
    rejudger = Rejudger(rows, campaign, unguarded, credentials)
    verdicts: list[RowVerdict] = []

    def emit(verdict: RowVerdict) -> None:
        verdicts.append(verdict)
        click.echo(json.dumps(verdict.model_dump(mode="json")))

    drive(rejudger.run(emit))
    for line in (*notes, *rejudger.notes(), *summary(verdicts)):
        click.echo(inert(line), err=True)
    leave(outcome_code(verdicts, campaign.fail_on, stopped=rejudger.stopped is not None))
