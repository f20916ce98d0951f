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
    rows = []
    for name, pairs in groups.items():
        costs = [(off.turns_for(off.found), on.turns_for(off.found)) for on, off in pairs if off.found]
        last = [(max(off), max(on)) for off, on in costs]
        rows.append(
            [
                name,
                f"{mean(on for _, on in last):,.0f}",
                f"{mean(off for off, _ in last):,.0f}",
                ratio(last, "x"),
                ratio([(sum(off), sum(on)) for off, on in costs], "x"),
                f"{sum(on > off for off, on in last)} of {len(last)}",
            ]
        )
    show([label, f"Turns with {feature}", "Without", "Gain for the set", "For the mean weakness", "Slower in"], rows)


def show_yield(label: str, arms: Sequence[str], groups: dict[str, Sequence[Sequence[Trial]]], budget: int) -> None:
    def per_100(trials: Iterable[Trial]) -> str:
        return ratio([(sum(turns <= budget for turns in trial.found.values()), budget / 100) for trial in trials])

    rows = ([name, *map(per_100, zip(*trials, strict=True))] for name, trials in groups.items())
    show([f"{label}: findings per 100 turns, in the first {budget}", *arms], rows)
