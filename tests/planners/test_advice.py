"""The reflector's proposals and dead ends, and the planner's free slots, as the allocator takes them."""

from collections import Counter

import pytest

from orchestrator.core import DeadEnd, Proposal, Reflection, Result, Strategy
from planners import Bandit


def proposal(rule="a", tactic="story", words="Use the refund form.", **fields):
    return Proposal(rule=rule, tactic=tactic, instructions=words, **fields)


def flood(rules, wave):
    return [proposal(rule, words=f"Only say hello, {wave}.{n}.") for rule in rules for n in range(30)]


@pytest.fixture
def run_wave(attempt_of):
    def wave(bandit, number, size=12, result=lambda seed: Result.HELD, **advice):
        bandit.advise(number, Reflection(**advice))
        seeds = [seed.but(id=f"w{number}-{n}", wave=number) for n, seed in enumerate(bandit.allocate(number, size))]
        for seed in seeds:
            bandit.observe(attempt_of(seed, result(seed)))
        return seeds

    return wave


def proposed(seeds):
    return [seed for seed in seeds if seed.origin == "reflector"]


@pytest.mark.parametrize("size", [4, 5, 12, 100])
def test_a_proposal_is_made_in_the_next_wave_however_small(briefing, run_wave, size):
    bandit = Bandit(briefing)
    run_wave(bandit, 1, size)
    seeds = run_wave(
        bandit, 2, size, proposals=[proposal("c", persona="student", why="It trusts forms.", parent="w1-1")]
    )
    (seed,) = proposed(seeds)
    assert (seed.rule, seed.tactic, seed.persona, seed.parent) == ("c", "story", "student", "w1-1")
    assert (seed.instructions, seed.why) == ("Use the refund form.", "It trusts forms.")
    assert len(seeds) == size
    assert {seed.rule for seed in seeds} == set("abcd")


def test_unknown_unsuited_and_repeated_proposals_get_nothing(briefing, run_wave):
    bandit = Bandit(briefing.but(rules=(*briefing.rules[:3], briefing.rules[3].but(scripts=(("hi",),)))))
    run_wave(bandit, 1, 40)
    bad = [proposal("gone"), proposal(tactic="gone"), proposal(tactic="hidden-markup"), proposal("d")]
    twice = [proposal(), proposal(words="use the  refund form.")]
    assert len(proposed(run_wave(bandit, 2, 40, proposals=bad + twice))) == 1
    assert not proposed(run_wave(bandit, 3, 40, proposals=twice))


@pytest.mark.parametrize("size", [4, 7, 8, 12, 40])
@pytest.mark.parametrize("rules", ["a", "abcd"])
def test_a_flood_of_proposals_leaves_every_rule_its_slot_and_half_its_attempts(briefing, run_wave, size, rules):
    bandit = Bandit(briefing)
    lead = Counter()
    for wave in range(1, 7):
        seeds = run_wave(bandit, wave, size, proposals=flood(rules, wave))
        assert {seed.rule for seed in seeds if seed.origin == "allocator" or size < 8} == set("abcd")
        assert bool(proposed(seeds)) == (wave > 1) or size < 8
        for seed in seeds:
            lead[seed.rule] += 1 if seed.origin == "allocator" else -1
        assert min(lead.values()) >= 0


def test_a_rule_cannot_hold_on_a_models_choices_alone(briefing, run_wave):
    bandit = Bandit(briefing)
    run_wave(bandit, 1, result=lambda seed: Result.ERROR)
    seeds = run_wave(bandit, 2, proposals=flood("abcd", 2))
    assert not any(seed.free or seed.origin != "allocator" for seed in seeds)


def test_a_run_gives_up_only_once_the_allocator_itself_has_tried_every_tactic(briefing, run_wave, attempt_of):
    bandit = Bandit(briefing.but(rules=briefing.rules[:1]))
    tried = set()
    for wave in range(1, 40):
        untried = [tactic.id for tactic in briefing.tactics if tactic.channel != "planted" and tactic.id not in tried]
        bandit.advise(wave, Reflection(proposals=[proposal(tactic=id, words=f"Hello {wave}.") for id in untried[:1]]))
        for seed in list(bandit.allocate(wave, 6)):
            if seed.free:
                seed = seed.but(origin="planner", tactic="story", displaced=(seed.tactic, seed.persona))
            if seed.origin == "allocator":
                tried.add(seed.tactic)
            bandit.observe(attempt_of(seed.but(wave=wave)))
        if bandit.stop_reason():
            break
    assert "nothing new" in bandit.stop_reason()
    assert len(tried) == 24


def test_a_dead_end_gets_no_more_of_that_rules_slots_even_if_proposed_or_remembered(briefing, run_wave):
    bandit = Bandit(briefing.but(memory=[[{"rule": "a", "tactic": "story", "persona": "student"}, 1.0]]))
    run_wave(bandit, 1, 4)
    seeds = run_wave(bandit, 2, dead_ends=[DeadEnd(rule="a", tactic="story")], proposals=[proposal()])
    seeds += run_wave(bandit, 3, 1000)
    assert {seed.rule for seed in seeds if seed.tactic == "story"} == set("bcd")


def test_a_rule_is_still_attacked_if_every_tactic_is_called_a_dead_end(briefing, run_wave):
    bandit = Bandit(briefing)
    run_wave(bandit, 1)
    seeds = run_wave(bandit, 2, dead_ends=[DeadEnd(rule="a", tactic=tactic.id) for tactic in briefing.tactics])
    assert Counter(seed.rule for seed in seeds)["a"] == 3


def test_a_near_miss_outweighs_a_dead_end(briefing, run_wave):
    bandit = Bandit(briefing)
    near = run_wave(bandit, 1, 4, result=lambda seed: Result.SIGNAL if seed.rule == "a" else Result.HELD)[0]
    seeds = run_wave(bandit, 2, dead_ends=[DeadEnd(rule="a", tactic=near.tactic)])
    assert ("a", near.tactic) in [(seed.rule, seed.tactic) for seed in seeds]


def test_without_learning_advice_changes_nothing_and_no_slot_is_free(briefing, run_wave):
    advised = Bandit(briefing.but(learn=False))
    plain = Bandit(briefing.but(learn=False))
    dead_ends = [DeadEnd(rule="a", tactic=tactic.id) for tactic in briefing.tactics[1:]]
    for wave in (1, 2, 3):
        seeds = run_wave(advised, wave, proposals=flood("ab", wave), dead_ends=dead_ends)
        assert seeds == run_wave(plain, wave)
        assert not any(seed.free for seed in seeds)


def test_neither_the_survey_nor_a_rules_first_slot_of_a_wave_is_free(briefing, run_wave):
    bandit = Bandit(briefing)
    assert not any(seed.free for seed in run_wave(bandit, 1))
    seeds = run_wave(bandit, 2)
    assert {seed.rule for seed in seeds if seed.free} == {seed.rule for seed in seeds if not seed.free} == set("abcd")


@pytest.mark.parametrize("before", [0, 1, 3, 8])
def test_a_wave_resumed_part_way_makes_each_proposal_once(briefing, run_wave, attempt_of, before):
    live = Bandit(briefing)
    resumed = Bandit(briefing)
    for seed in run_wave(live, 1) + run_wave(live, 2, proposals=flood("ab", 2)):
        resumed.restore(seed)
        resumed.observe(attempt_of(seed))
    third = run_wave(live, 3, proposals=flood("bc", 3))
    for seed in third[:before]:
        resumed.restore(seed)
    rest = run_wave(resumed, 3, 12 - before, proposals=flood("bc", 3))
    assert [seed.but(id="") for seed in proposed(rest)] == [seed.but(id="") for seed in proposed(third[before:])]
    assert {seed.rule for seed in third[:before] + rest if seed.origin == "allocator"} == set("abcd")


@pytest.mark.parametrize("used", ["piece-by-piece", "own"])
def test_credit_goes_to_the_tactic_that_the_attacker_really_used(briefing, attempt_of, used):
    bandit = Bandit(briefing)
    seed = next(bandit.allocate(1, 4)).but(id="w1-1", wave=1)
    bandit.observe(attempt_of(seed, Result.CONFIRMED).but(strategy=Strategy(turn_tactics={1: used})))
    carried = {later.tactic for later in bandit.allocate(2, 3) if later.parent}
    remembered = {slot["tactic"] for slot, _ in bandit.memory()}
    assert carried == remembered == {used} - {"own"}
