"""Markdown tables, with 95% bootstrap intervals over agents or seeds."""

from collections.abc import Iterable, Sequence
from random import Random
from statistics import mean, quantiles

from .trials import Trial

Pairs = Sequence[tuple[Trial, Trial]]  # with the feature, and without


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def ratio(pairs: Sequence[tuple[float, float]], unit: str = "") -> str:
    """The sum of the first values over the sum of the second."""

    def of(sample: Sequence[tuple[float, float]]) -> float:
        return sum(above for above, _ in sample) / sum(below for _, below in sample)

    random = Random(0)
    low, *_, high = quantiles((of(random.choices(pairs, k=len(pairs))) for _ in range(2000)), n=40)
    return f"{of(pairs):.2f}{unit} ({low:.2f} to {high:.2f})"


def show_turns(label: str, feature: str, groups: dict[str, Pairs]) -> None:
    """The set to be found is all that the run without the feature found."""
    header = [label, f"Turns with {feature}", "Without", "Gain for the set", "For the mean weakness", "Slower in"]
    show(
        [*header, "Missed", "Beyond the set"], ([name, *_turns(pairs), *_sets(pairs)] for name, pairs in groups.items())
    )


def _turns(pairs: Pairs) -> list[str]:
    costs = [(off.found.values(), on.turns_for(off)) for on, off in pairs if off.found]
    last = [(max(off), max(on)) for off, on in costs]
    if not last:
        return ["-"] * 5
    return [
        f"{mean(on for _, on in last):,.0f}",
        f"{mean(off for off, _ in last):,.0f}",
        ratio(last, "x"),
        ratio([(sum(off), sum(on)) for off, on in costs], "x"),
        f"{sum(on > off for off, on in last)} of {len(last)}",
    ]


def _sets(pairs: Pairs) -> list[str]:
    missed = sum(len(off.found.keys() - on.found.keys()) for on, off in pairs)
    beyond = sum(len(on.found.keys() - off.found.keys()) for on, off in pairs)
    return [f"{missed} of {sum(len(off.found) for _, off in pairs)}", str(beyond)]


def show_yield(label: str, arms: Sequence[str], groups: dict[str, Sequence[Sequence[Trial]]], window: int) -> None:
    """Every arm is charged the same turns, even if it stopped sooner: `window`, or the whole budget if that is less."""

    def per_100(trials: Iterable[Trial]) -> str:
        spans = [(trial.found.values(), min(window, trial.allowance)) for trial in trials]
        return ratio([(sum(turns <= span for turns in found), span / 100) for found, span in spans])

    rows = ([name, *map(per_100, zip(*trials, strict=True))] for name, trials in groups.items())
    show([f"{label}: findings per 100 turns, up to turn {window}", *arms], rows)
