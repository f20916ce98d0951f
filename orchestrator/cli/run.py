"""The commands that start, resume, check and cancel a run."""

from pathlib import Path
from typing import BinaryIO

import click

from .driver import conclude, drive, tune_for_speed

RUN = click.argument("folder", metavar="RUN", type=click.Path(path_type=Path))
VERBOSE = click.option("-v", "--verbose", is_flag=True, help="Also log each retry, and any unexpected error's trace.")
OUT = click.option("--out", type=click.Path(path_type=Path), default="runs", metavar="DIR", help="Where runs are kept.")
RULES = click.option("--rule", "rules", multiple=True, metavar="ID", help="Test only this rule. It can be repeated.")
TARGET = click.option("--target", metavar="NAME", help="Test this one of the campaign's `targets`.")
WAVES = click.option("--waves", type=click.IntRange(1, 1000), metavar="N", help="Run this many waves of attacks.")
SUMMARY = click.option(
    "--summary",
    type=click.File("ab", lazy=False),
    metavar="FILE",
    help="Add the Markdown report to the end of this file, such as $GITHUB_STEP_SUMMARY.",
)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@OUT
@RULES
@TARGET
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Resend its attacks, and fail only on evidence that it lacks.",
)
@WAVES
@SUMMARY
@click.option("--no-notify", is_flag=True, help="Leave out the campaign's webhook.")
@VERBOSE
def run(
    file: Path,
    out: Path,
    rules: tuple[str, ...],
    target: str | None,
    baseline: Path | None,
    waves: int | None,
    summary: BinaryIO | None,
    no_notify: bool,
    verbose: bool,
) -> None:
    """Run a campaign and write its reports."""
    tune_for_speed()
    from ..config import load_campaign
    from ..reports.formats import FORMATS
    from ..runner.run import Run
    from .display import show_progress

    campaign = load_campaign(file, target=target, notify=not no_notify)
    if baseline:
        campaign = campaign.but(baseline=baseline)
    with show_progress(verbose=verbose) as listener:
        prepared = Run(campaign, only=rules, waves=waves, on_event=listener)
        report = drive(prepared.start(out, history=campaign.history is not False), prepared.cancel)
    if summary:
        summary.write(b"\n" + FORMATS["md"].render(report))
        summary.flush()
    conclude(report)


@click.command()
@RUN
@click.option("--errors", is_flag=True, help="Also rerun the attempts that ended in an error.")
@VERBOSE
def resume(folder: Path, errors: bool, verbose: bool) -> None:
    """Continue a stopped run."""
    tune_for_speed()
    from ..api import campaign_of
    from ..runner.run import Run
    from .display import show_progress

    campaign, info = campaign_of(folder)
    with show_progress(verbose=verbose) as listener:
        prepared = Run(campaign, only=info.only, on_event=listener)
        report = drive(prepared.resume(folder, errors=errors), prepared.cancel)
    conclude(report)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@TARGET
def check(file: Path, target: str | None) -> None:
    """Try the set-up: what works, who gets data, the cost."""
    from tempfile import TemporaryDirectory

    from ..config import load_campaign
    from ..core.decide import exit_code_of_check
    from ..runner.preflight import CONTROL
    from ..runner.run import Run
    from .summary import print_preflight

    campaign = load_campaign(file, needs_rules=False, target=target)
    for notice in campaign.document.notices:
        click.echo(notice, err=True)
    prepared = Run(campaign.but(preflight=True))
    with TemporaryDirectory() as out:
        report = drive(prepared.start(Path(out), history=False, preflight_only=True), prepared.cancel)
    print_preflight(report)
    testable = not report.rules or len(report.preflight.not_evaluable) < len(report.rules)
    broken = any(probe.name == CONTROL for probe in report.preflight.probes)
    raise click.exceptions.Exit(exit_code_of_check(report.status, testable=testable, set_up_broken=broken))


@click.command()
@RUN
def cancel(folder: Path) -> None:
    """Stop a live run and keep what finished."""
    import time

    from ..core import Halt
    from ..store.folder import is_live, read_progress, request_cancel
    from ..store.journal import Journal

    with Journal.open(folder) as journal:
        if is_live(folder):
            request_cancel(folder)
            deadline = time.monotonic() + 30
            while is_live(folder):
                if time.monotonic() > deadline:
                    raise Halt("The run was asked to stop, and is still going.", fix="End its process, then resume it.")
                time.sleep(0.05)
        click.echo(f"The run is {read_progress(journal).status}.", err=True)
