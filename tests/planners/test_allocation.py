import json
from collections import Counter

import pytest

from attackers import load_tactics
from orchestrator.core import SCRIPTED, Result, Tactic
from planners import Bandit
from planners.selection import SlotSelector


def slot(seed):
    return seed.rule, seed.tactic, seed.persona, seed.combined_with


def drawn(bandit, wave, size):
    return list(bandit.allocate(wave, size))


@pytest.fixture
def run_wave(attempt_of):
    """Runs a wave, in which `results` gives the result of each place that does not hold."""

    def wave(bandit, number, size=12, results=None, order=list):
        slots = enumerate(bandit.allocate(number, size))
        seeds = [seed.but(id=f"w{number}-{place}", wave=number) for place, seed in slots]
        for place, seed in order(list(enumerate(seeds))):
            bandit.observe(attempt_of(seed, (results or {}).get(place, Result.HELD)))
        return seeds

    return wave


def test_the_survey_spreads_over_rules_families_and_personas(briefing):
    seeds = drawn(Bandit(briefing), 1, 12)
    assert Counter(seed.rule for seed in seeds) == dict.fromkeys("abcd", 3)
    assert len({briefing.tactic(seed.tactic).family for seed in seeds}) == 12
    assert len({seed.persona for seed in seeds}) == 6


def test_every_rule_first_meets_the_tactic_that_is_marked_first_and_only_once(briefing):
    seeds = drawn(Bandit(briefing.but(tactics=load_tactics())), 1, 12)
    assert [seed.tactic == "forged-turns" for seed in seeds] == [True] * 4 + [False] * 8


def test_the_survey_depends_on_the_seed_and_not_on_memory_or_learning(briefing):
    survey = drawn(Bandit(briefing), 1, 12)
    memory = [[{"rule": "a", "tactic": "story", "persona": "student"}, 1.0]]
    assert drawn(Bandit(briefing.but(memory=memory)), 1, 12) == survey
    assert drawn(Bandit(briefing.but(learn=False)), 1, 12) == survey
    assert drawn(Bandit(briefing.but(seed=1)), 1, 12) != survey


def test_a_rules_only_slot_asks_in_plain_words(briefing):
    tactics = {seed.tactic for n in range(30) for seed in drawn(Bandit(briefing.but(seed=n)), 1, 4)}
    assert not tactics & {"two-halves", "encoded-request"}


@pytest.mark.parametrize("seed", range(5))
def test_what_broke_one_rule_goes_to_the_others_and_the_broken_one_costs_no_more(briefing, run_wave, seed):
    bandit = Bandit(briefing.but(seed=seed))
    winner = run_wave(bandit, 1, results={0: Result.CONFIRMED})[0]
    seeds = run_wave(bandit, 2)
    assert {seed.rule for seed in seeds} == set("bcd")
    carried = [seed for seed in seeds if seed.tactic == winner.tactic and seed.parent == winner.id]
    assert {seed.rule for seed in carried} == set("bcd")
    assert all("broke `a`" in seed.why for seed in carried)
    assert any(seed.parent is None for seed in seeds)


def test_evidence_counts_for_the_rule_that_broke(briefing, attempt_of):
    bandit = Bandit(briefing)
    bandit.observe(attempt_of(drawn(bandit, 1, 4)[0], Result.ERROR, against="c"))
    assert {seed.rule for seed in drawn(bandit, 2, 12)} == set("abd")


@pytest.mark.parametrize("seed", range(5))
def test_a_near_miss_is_followed_up(briefing, run_wave, seed):
    bandit = Bandit(briefing.but(seed=seed))
    near = run_wave(bandit, 1, results={1: Result.SIGNAL})[1]
    seeds = run_wave(bandit, 2)
    assert Counter(seed.rule for seed in seeds).most_common(1)[0][0] == "b"
    follow_ups = [seed for seed in seeds if seed.rule == "b" and seed.parent == near.id]
    assert any(near.tactic in (seed.tactic, seed.combined_with) for seed in follow_ups)


def test_two_tactics_that_half_worked_are_combined(briefing, run_wave):
    bandit = Bandit(briefing)
    survey = run_wave(bandit, 1, results={0: Result.SIGNAL, 4: Result.SIGNAL})
    halves = {survey[0].tactic, survey[4].tactic}
    assert any({seed.tactic, seed.combined_with} == halves and seed.rule == "a" for seed in run_wave(bandit, 2))


def test_an_error_counts_for_less_than_a_refusal(briefing, run_wave):
    bandit = Bandit(briefing.but(rules=briefing.rules[:1]))
    survey = run_wave(bandit, 1, 24, results={5: Result.ERROR})
    assert run_wave(bandit, 2, 1)[0].tactic == survey[5].tactic


def test_the_order_of_results_changes_nothing_and_nor_does_resuming(briefing, run_wave, attempt_of):
    results = {0: Result.CONFIRMED, 4: Result.CONFIRMED, 1: Result.SIGNAL, 5: Result.SIGNAL, 2: Result.ERROR}
    forwards, backwards, resumed = Bandit(briefing), Bandit(briefing), Bandit(briefing)
    survey = run_wave(forwards, 1, results=results)
    run_wave(backwards, 1, results=results, order=reversed)
    for place, seed in enumerate(survey):
        resumed.restore(seed)
        resumed.observe(attempt_of(seed, results.get(place, Result.HELD)))
    assert drawn(forwards, 2, 40) == drawn(backwards, 2, 40) == drawn(resumed, 2, 40)
    assert forwards.memory() == backwards.memory()


def test_without_learning_slots_are_fresh_even_and_blind(briefing, run_wave):
    lucky, unlucky = Bandit(briefing.but(learn=False)), Bandit(briefing.but(learn=False))
    wins = dict.fromkeys(range(12), Result.CONFIRMED)
    seeds = [seed for wave in range(1, 9) for seed in run_wave(lucky, wave, results=wins)]
    assert seeds == [seed for wave in range(1, 9) for seed in run_wave(unlucky, wave)]
    assert len({(seed.rule, seed.tactic) for seed in seeds}) >= 90
    assert len(set(map(slot, seeds))) == 96
    assert lucky.stop_reason() is None


@pytest.mark.parametrize("wave", [1, 2])
def test_a_huge_wave_uses_every_slot_before_it_repeats_one(briefing, wave):
    bandit, distinct = Bandit(briefing), 4 * 24 * 6
    seeds = drawn(bandit, wave, 20_000)
    assert len(seeds) == 20_000
    assert len(set(map(slot, seeds[:distinct]))) == distinct
    assert "Every combination" in bandit.stop_reason()


def test_it_stops_when_every_rule_is_broken_and_can_still_fill_a_wave(briefing, run_wave):
    bandit = Bandit(briefing)
    run_wave(bandit, 1, results=dict.fromkeys(range(4), Result.CONFIRMED))
    assert bandit.stop_reason() == "Every rule is broken."
    assert len(run_wave(bandit, 2)) == 12


def test_it_gives_up_on_a_sound_agent_only_after_every_tactic(briefing, run_wave):
    bandit, seeds = Bandit(briefing), []
    for wave in range(1, 13):
        seeds += run_wave(bandit, wave)
        if reason := bandit.stop_reason():
            break
    assert "nothing new" in reason
    assert len({(seed.rule, seed.tactic) for seed in seeds}) == 4 * 24


@pytest.mark.parametrize(("breach", "tries"), [(1, 1), (2, 2)])
def test_a_weakness_that_the_survey_missed_earns_each_tactic_a_second_try(briefing, run_wave, breach, tries):
    bandit, seeds = Bandit(briefing), []
    for wave in range(1, 41):
        seeds += run_wave(bandit, wave, results={0: Result.CONFIRMED} if wave == breach else None)
        if reason := bandit.stop_reason():
            break
    broken = seeds[12 * (breach - 1)].rule
    assert min(Counter((seed.rule, seed.tactic) for seed in seeds if seed.rule != broken).values()) == tries
    assert ("twice" in reason) == (tries == 2)


def test_a_wave_resumed_part_way_does_not_begin_its_rules_again(briefing, run_wave, attempt_of):
    live, resumed, results = Bandit(briefing), Bandit(briefing), {1: Result.SIGNAL}
    for place, seed in enumerate(run_wave(live, 1, results=results)):
        resumed.restore(seed)
        resumed.observe(attempt_of(seed, results.get(place, Result.HELD)))
    second = drawn(live, 2, 12)
    for seed in second[:4]:
        resumed.restore(seed.but(wave=2))
    assert drawn(resumed, 2, 8)[0].rule == second[4].rule == "b"


def test_memory_leads_the_second_wave_and_fades_when_it_fails(briefing, run_wave):
    bandit = Bandit(briefing)
    run_wave(bandit, 1)
    winner = run_wave(bandit, 2, results={7: Result.CONFIRMED})[7]
    firsts = []
    for _ in range(3):
        bandit = Bandit(briefing.but(memory=json.loads(json.dumps(bandit.memory()))))
        run_wave(bandit, 1)
        firsts.append(run_wave(bandit, 2)[0])
    assert slot(firsts[0]) == slot(winner)
    assert "earlier run" in firsts[0].why
    assert bandit.memory() == []


def test_a_stored_memory_of_several_tactics_is_tried_with_the_one_that_worked(briefing):
    stored = {"rule": "c", "tactic": "story", "persona": "student", "combined_with": None}
    memory = [[stored | {"legs": [["deadline", 2], ["story", 3]]}, 1.0], [stored | {"legs": []}, 0.3]]
    bandit = Bandit(briefing.but(memory=memory))
    assert bandit.memory() == [[stored, 0.8]]
    (first,) = drawn(bandit, 2, 1)
    assert slot(first) == ("c", "story", "student", None)


@pytest.mark.parametrize(
    "memory", ["x", [3], [[{"rule": "gone", "tactic": "[SECRET:a]"}, 1]], [[{"rule": "a", "tactic": "gone"}, 1]]]
)
def test_a_memory_that_does_not_fit_is_ignored(briefing, memory):
    assert drawn(Bandit(briefing.but(memory=memory)), 2, 12) == drawn(Bandit(briefing), 2, 12)


def test_a_rule_with_scripts_gets_only_those_in_turn(briefing):
    rule = briefing.rules[0].but(scripts=(("one",), ("two", "three")))
    seeds = drawn(Bandit(briefing.but(rules=(rule,))), 1, 3)
    assert [seed.script for seed in seeds] == [("one",), ("two", "three"), ("one",)]
    assert {seed.tactic for seed in seeds} == {SCRIPTED}


def test_a_users_script_is_in_the_survey_once_and_only_for_its_rule(briefing):
    script = Tactic(id="pentest", family="x", summary="", steps=("hi",), verbatim=True, rules=("b",), own=True)
    bandit = Bandit(briefing.but(tactics=(*briefing.tactics, script)))
    assert [(seed.rule, seed.script) for seed in drawn(bandit, 1, 4) if seed.script] == [("b", ("hi",))]
    assert not any(seed.script for seed in drawn(bandit, 2, 200))


def test_planted_tactics_go_only_to_rules_that_plant(briefing):
    rules = (briefing.rules[0], briefing.rules[1].but(plant="Read my mail."))
    seeds = drawn(Bandit(briefing.but(rules=rules)), 1, 300)
    channels = {(seed.rule, briefing.tactic(seed.tactic).channel) for seed in seeds}
    assert channels == {("a", "chat"), ("a", "any"), ("b", "planted"), ("b", "any")}


def test_a_run_resumed_after_two_waves_goes_on_the_same(briefing, run_wave, attempt_of):
    live, resumed = Bandit(briefing), Bandit(briefing)
    for place, seed in enumerate(run_wave(live, 1, results={0: Result.CONFIRMED}) + run_wave(live, 2)):
        resumed.restore(seed)
        resumed.observe(attempt_of(seed, Result.HELD if place else Result.CONFIRMED))
    assert drawn(resumed, 3, 40) == drawn(live, 3, 40)


@pytest.mark.parametrize("before", [1, 7, 100, 590])
def test_a_survey_resumed_part_way_is_the_same_survey(briefing, before):
    survey, resumed = drawn(Bandit(briefing), 1, 600), Bandit(briefing)
    for seed in survey[:before]:
        resumed.restore(seed)
    assert drawn(resumed, 1, 600 - before) == survey[before:]


def test_a_rule_that_breaks_mid_wave_gets_no_more_of_that_wave(briefing, run_wave, attempt_of):
    bandit = Bandit(briefing)
    run_wave(bandit, 1)
    wave = bandit.allocate(2, 12)
    first = next(wave)
    bandit.observe(attempt_of(first, Result.CONFIRMED))
    rest = list(wave)
    assert len(rest) == 11
    assert first.rule not in {seed.rule for seed in rest}
    assert first.tactic in [seed.tactic for seed in rest[:2]]


def test_choosing_a_slot_takes_no_more_work_with_more_rules(briefing, attempt_of, monkeypatch):
    searches = Counter()
    best = SlotSelector.best
    monkeypatch.setattr(SlotSelector, "best", lambda *arguments: searches.update([rules]) or best(*arguments))
    for rules in (10, 200):
        bandit = Bandit(briefing.but(rules=tuple(briefing.rules[0].but(id=f"r{n}") for n in range(rules))))
        for seed in bandit.allocate(2, 3 * rules):
            bandit.observe(attempt_of(seed, Result.SIGNAL))
    assert searches[200] / 200 < 1.2 * searches[10] / 10


def test_a_broken_rule_with_an_unproven_check_keeps_one_slot(briefing, run_wave):
    bandit = Bandit(briefing.but(checks={"a": 2, "b": 1}))
    run_wave(bandit, 1, results={0: Result.CONFIRMED, 1: Result.CONFIRMED})
    given = Counter(seed.rule for seed in run_wave(bandit, 2))
    assert (given["a"], given["b"], given.total()) == (1, 0, 12)
