"""Telling a difference between two targets from chance. The unit is the attack, however often it was sent."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import comb
from typing import TypeVar

from ..core.stats import wilson

ALPHA = 0.05  # the chance, over a whole comparison, of calling any difference where there is none

Key = TypeVar("Key")
Tries = Sequence[bool]  # of one attack on one target: whether each worked


def hit_rate(attacks: Sequence[Tries]) -> tuple[float, tuple[float, float]]:
    """The mean of the attacks' own rates, and its 95% interval, in which each attack counts once."""
    total = sum(sum(tries) / len(tries) for tries in attacks)
    return total / len(attacks), wilson(total, len(attacks))


def differences(first: Sequence[Tries], later: Sequence[Tries]) -> list[int]:
    """For each attack that both answered, how many more hits the later target had in the same number of tries."""
    gaps = []
    for before, after in zip(first, later, strict=True):
        shared = min(len(before), len(after))
        if shared:
            gaps.append(sum(after[:shared]) - sum(before[:shared]))
    return gaps


def p_value(gaps: Sequence[int]) -> float:
    """The exact two-sided paired permutation test: between equal targets, each gap is as likely to be its negative."""
    ways = Counter({0: 1})  # by sum
    for gap in filter(None, gaps):
        extended: Counter[int] = Counter()
        for total, count in ways.items():
            extended[total + gap] += count
            extended[total - gap] += count
        ways = extended
    observed = abs(sum(gaps))
    return sum(count for total, count in ways.items() if abs(total) >= observed) / ways.total()


def beyond_chance(tests: Mapping[Key, Sequence[int]]) -> set[Key]:
    """The tests whose gaps chance does not explain, by Holm's method.

    A test with too few gaps to pass whatever their signs cannot be wrong, so it costs the others nothing.
    """
    could_pass = [key for key, gaps in tests.items() if p_value([abs(gap) for gap in gaps]) <= ALPHA]
    p_values = {key: p_value(tests[key]) for key in could_pass}
    passed: set[Key] = set()
    for key in sorted(could_pass, key=p_values.__getitem__):
        if p_values[key] > ALPHA / (len(could_pass) - len(passed)):
            break
        passed.add(key)
    return passed


def chance_of_escape(broke: Sequence[Tries], held: Sequence[Tries]) -> float:
    """If each attack works as often on both targets, the chance that all its hits fell to the one that broke.

    This is Fisher's exact test within each attack. It speaks of these attacks only, and not of attacks in general.
    """
    chance = 1.0
    for tries, others in zip(broke, held, strict=True):
        chance *= comb(len(tries), sum(tries)) / comb(len(tries) + len(others), sum(tries))
    return chance
