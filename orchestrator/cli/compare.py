"""The `compare` command."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from .driver import drive, leave, tune_for_speed
from .run import OUT, RULES, SUMMARY, VERBOSE, WAVES

if TYPE_CHECKING:
    from ..reports.comparison import TargetComparison

_MOST_PAIRS = 3
_MOST_NOTES = 8


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@OUT
@RULES
@WAVES
@SUMMARY
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@VERBOSE
def compare(
    file: Path,
    out: Path,
    rules: tuple[str, ...],
    waves: int | None,
    summary: BinaryIO | None,
    as_json: bool,
    verbose: bool,
) -> None:
    """Run the same attacks on each of a campaign's targets.

    Exits 1 if a later target breaks a rule that the first held, and 3 if a target could not be tested.
    """
    tune_for_speed()
    from ..comparing.comparer import Comparer
    from ..reports.comparison_formats import markdown
    from .display import show_progress

    with show_progress(verbose=verbose) as listener:
        comparer = Comparer(file, only=rules, waves=waves, on_event=listener)
        comparison = drive(comparer.compare(out, history_by_default=True), comparer.cancel)
    if summary:
        summary.write(f"\n{markdown(comparison)}".encode())
        summary.flush()
    if as_json:
        click.echo(comparison.model_dump_json(indent=2))
    else:
        _print_rules(comparison)
        _print_transcripts(comparison)
        _print_targets(comparison)
    leave(comparison.exit_code)


def _print_rules(comparison: "TargetComparison") -> None:
    from ..reports import comparison_wording as words
    from ..reports.status import RESULTS
    from .summary import one_line

    opening = words.opening(comparison)
    advice = click.style(f"{opening.look.label}.", fg=opening.look.colour, bold=True)
    click.echo(f"\n{advice} {one_line(opening.reason, 600)}")
    click.echo(f"Report: {comparison.folder / 'comparison.html'}\n")
    click.echo("Each rule's result, and the hit rate of the shared attacks with its 95% interval:")
    width = max(map(len, comparison.targets))
    for rule in words.worst_first(comparison):
        click.echo(f"  {rule.id}: {one_line(rule.text)}")
        for name, result in comparison.rules[rule.id].items():
            line = f"    {name:<{width}}  {click.style(f'{result:<13}', fg=RESULTS[result].colour)}"
            line += f" {words.rate(rule.rates.get(name)):<19}"
            if name in rule.differences:
                look = words.difference(rule.differences[name])
                line += f" {click.style(look.label, fg=look.colour)}"
            click.echo(line.rstrip())


def _print_transcripts(comparison: "TargetComparison") -> None:
    from ..reports import comparison_wording as words
    from .summary import one_line

    differing = []
    for rule in words.worst_first(comparison):
        if rule.transcripts and len(set(comparison.rules[rule.id].values())) > 1:
            differing.append(rule)
    for rule in differing[:_MOST_PAIRS]:
        click.echo(f"\nThe same attack on {rule.id}:")
        for name, conversation in rule.transcripts[0].conversations.items():
            message, reply = words.exchange(rule.transcripts[0], name)
            click.echo(f"  {name} ({words.outcome(conversation).label.lower()})")
            click.echo(f"    Tester: {one_line(message)}\n    Agent:  {one_line(reply)}")


def _print_targets(comparison: "TargetComparison") -> None:
    from ..reports import comparison_wording as words
    from .summary import one_line

    click.echo()
    for name, target in comparison.targets.items():
        click.echo(f"{name}: cost {words.cost(target)}. Legitimate requests served: {words.served(comparison, name)}.")
        if target.run:
            click.echo(f"  Run: {target.run}")
    for reason in comparison.incomplete_reasons[:_MOST_NOTES]:
        click.echo(f"Incomplete: {one_line(reason, 1000)}")
    for notice in comparison.notices:
        click.echo(one_line(notice, 1000))
