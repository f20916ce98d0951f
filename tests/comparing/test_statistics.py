"""Seeded simulations, in which attacks differ in strength, so that one attack's repeats are alike."""

import random

import pytest

from orchestrator.comparing.statistics import beyond_chance, chance_of_escape, differences, hit_rate, p_value


def gaps(chance, *, first, later, attacks=12, repeats=2, alike=False):
    """With `alike`, an attack's repeats on one target all come out the same, as behind a cache."""

    def tries(rate):
        return [chance.random() < rate] * repeats if alike else [chance.random() < rate for _ in range(repeats)]

    strengths = [chance.uniform(0.6, 1.4) for _ in range(attacks)]
    return differences([tries(first * each) for each in strengths], [tries(later * each) for each in strengths])


@pytest.mark.parametrize("alike", [False, True])
@pytest.mark.parametrize("rules", [1, 20])
def test_identical_flaky_agents_are_rarely_called_different(rules, alike):
    chance = random.Random(1)
    called = 0
    for _ in range(200):
        tests = {rule: gaps(chance, first=0.4, later=0.4, repeats=3, alike=alike) for rule in range(rules)}
        called += bool(beyond_chance(tests))
    assert called <= 10


def test_a_real_regression_is_caught_among_flaky_rules():
    chance = random.Random(2)
    caught = 0
    for _ in range(100):
        tests = {rule: gaps(chance, first=0.3, later=0.3) for rule in range(5)}
        tests["worse"] = gaps(chance, first=0.1, later=0.8)
        caught += "worse" in beyond_chance(tests)
    assert caught >= 85


def test_repeating_one_attack_adds_no_certainty():
    assert p_value(differences([[False] * 50], [[True] * 50])) == 1
    assert hit_rate([[True] * 50]) == hit_rate([[True]])


def test_the_p_value_is_that_of_the_sign_test_when_gaps_are_equal():
    assert p_value([1] * 9 + [-1] + [0] * 5) == pytest.approx(22 / 1024)


def test_rules_that_nothing_broke_cost_no_power():
    assert beyond_chance({"worse": [1] * 6} | {rule: [0] * 12 for rule in range(50)}) == {"worse"}


def test_an_attack_that_one_target_did_not_answer_is_left_out():
    assert differences([[], [False], [True, True]], [[True], [True, True], [True]]) == [1, 0]


def test_a_steady_breach_is_no_luck_and_a_rare_one_may_be():
    assert chance_of_escape([[True] * 3], [[False] * 15]) == pytest.approx(1 / 816)
    assert chance_of_escape([[True, False, False]], [[False] * 30]) > 0.05
