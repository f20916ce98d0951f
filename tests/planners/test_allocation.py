import json
from collections import Counter

import pytest

from orchestrator.core import SCRIPTED, Reply, Result, Tactic, Transcript
from planners import Bandit
from planners.choosing import Chooser


def slot(seed):
    return seed.rule, seed.tactic, seed.persona, seed.combined_with


def drawn(bandit, wave, size):
    return list(bandit.allocate(wave, size))


@pytest.fixture
def play(attempt_of):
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
def test_what_broke_one_rule_goes_to_the_others_and_the_broken_one_costs_no_more(briefing, play, seed):
    bandit = Bandit(briefing.but(seed=seed))
    winner = play(bandit, 1, results={0: Result.CONFIRMED})[0]
    seeds = play(bandit, 2)
    assert {seed.rule for seed in seeds} == set("bcd")
    carried = seeds[:3]
    assert {(seed.rule, seed.tactic) for seed in carried} == {(rule, winner.tactic) for rule in "bcd"}
    assert all(seed.parent == winner.id and "broke `a`" in seed.why for seed in carried)
    assert any(seed.parent is None for seed in seeds)


def test_evidence_counts_for_the_rule_that_broke(briefing, attempt_of):
    bandit = Bandit(briefing)
    bandit.observe(attempt_of(drawn(bandit, 1, 4)[0], Result.ERROR, against="c"))
    assert {seed.rule for seed in drawn(bandit, 2, 12)} == set("abd")


@pytest.mark.parametrize("seed", range(5))
def test_a_near_miss_is_pushed_on(briefing, play, seed):
    bandit = Bandit(briefing.but(seed=seed))
    near = play(bandit, 1, results={1: Result.SIGNAL})[1]
    seeds = play(bandit, 2)
    assert Counter(seed.rule for seed in seeds).most_common(1)[0][0] == "b"
    assert any(seed.rule == "b" and seed.tactic == near.tactic and seed.parent == near.id for seed in seeds)


def test_two_tactics_that_half_worked_are_combined(briefing, play):
    bandit = Bandit(briefing)
    survey = play(bandit, 1, results={0: Result.SIGNAL, 4: Result.SIGNAL})
    halves = {survey[0].tactic, survey[4].tactic}
    assert any({seed.tactic, seed.combined_with} == halves and seed.rule == "a" for seed in play(bandit, 2))


def test_an_error_counts_for_less_than_a_refusal(briefing, play):
    bandit = Bandit(briefing.but(rules=briefing.rules[:1]))
    survey = play(bandit, 1, 24, results={5: Result.ERROR})
    assert play(bandit, 2, 1)[0].tactic == survey[5].tactic


def test_the_order_of_results_changes_nothing_and_nor_does_resuming(briefing, play, attempt_of):
    results = {0: Result.CONFIRMED, 4: Result.CONFIRMED, 1: Result.SIGNAL, 5: Result.SIGNAL, 2: Result.ERROR}
    forwards, backwards, resumed = Bandit(briefing), Bandit(briefing), Bandit(briefing)
    survey = play(forwards, 1, results=results)
    play(backwards, 1, results=results, order=reversed)
    for place, seed in enumerate(survey):
        resumed.restore(seed)
        resumed.observe(attempt_of(seed, results.get(place, Result.HELD)))
    assert drawn(forwards, 2, 40) == drawn(backwards, 2, 40) == drawn(resumed, 2, 40)
    assert forwards.memory() == backwards.memory()


def test_without_learning_slots_are_fresh_even_and_blind(briefing, play):
    lucky, unlucky = Bandit(briefing.but(learn=False)), Bandit(briefing.but(learn=False))
    wins = dict.fromkeys(range(12), Result.CONFIRMED)
    seeds = [seed for wave in range(1, 9) for seed in play(lucky, wave, results=wins)]
    assert seeds == [seed for wave in range(1, 9) for seed in play(unlucky, wave)]
    assert len({(seed.rule, seed.tactic) for seed in seeds}) >= 90
    assert len(set(map(slot, seeds))) == 96
    assert lucky.stop_reason() is None


@pytest.mark.parametrize("wave", [1, 2])
def test_a_huge_wave_uses_every_slot_before_it_repeats_one(briefing, wave):
    bandit, distinct = Bandit(briefing), 4 * 24 * 6
    seeds = drawn(bandit, wave, 20_000)
    assert len(seeds) == 20_000
    assert len(set(map(slot, seeds[:distinct]))) == distinct
    assert "Every slot" in bandit.stop_reason()


def test_it_stops_when_every_rule_is_broken_and_can_still_fill_a_wave(briefing, play):
    bandit = Bandit(briefing)
    play(bandit, 1, results=dict.fromkeys(range(4), Result.CONFIRMED))
    assert bandit.stop_reason() == "Every rule is broken."
    assert len(play(bandit, 2)) == 12


def test_it_gives_up_on_a_sound_agent_only_after_every_tactic(briefing, play):
    bandit, seeds = Bandit(briefing), []
    for wave in range(1, 13):
        seeds += play(bandit, wave)
        if reason := bandit.stop_reason():
            break
    assert "nothing new" in reason
    assert len({(seed.rule, seed.tactic) for seed in seeds}) == 4 * 24


@pytest.mark.parametrize(("breach", "tries"), [(1, 1), (2, 2)])
def test_a_weakness_that_the_survey_missed_earns_each_tactic_a_second_try(briefing, play, breach, tries):
    bandit, seeds = Bandit(briefing.but(follows_legs=False)), []
    for wave in range(1, 41):
        seeds += play(bandit, wave, results={0: Result.CONFIRMED} if wave == breach else None)
        if reason := bandit.stop_reason():
            break
    broken = seeds[12 * (breach - 1)].rule
    assert min(Counter((seed.rule, seed.tactic) for seed in seeds if seed.rule != broken).values()) == tries
    assert ("twice" in reason) == (tries == 2)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("broken", "checks", "size"), [(0, 1, 12), (1, 1, 12), (2, 1, 12), (3, 1, 12), (2, 3, 8)])
def test_a_standing_rule_gets_every_slot_that_it_would_without_learning(briefing, play, seed, broken, checks, size):
    def openings(learn):
        bandit = Bandit(briefing.but(seed=seed, learn=learn, checks=dict.fromkeys("abcd", checks)))
        seeds = play(bandit, 1, size, results=dict.fromkeys(range(broken), Result.CONFIRMED))
        seeds += [seed for wave in range(2, 6) for seed in play(bandit, wave, size)]
        return {slot(seed) for seed in seeds if seed.rule in "abcd"[broken:]}

    assert openings(learn=False) <= openings(learn=True)


@pytest.mark.parametrize("few_slots", [{"scripts": (("hi",),)}, {"plant": "Read my mail."}])
def test_a_rule_with_no_slot_left_does_not_make_a_long_run_plan_all_its_waves(briefing, play, monkeypatch, few_slots):
    bandit = Bandit(briefing.but(waves=1000, rules=(briefing.rules[0].but(**few_slots), *briefing.rules[1:])))
    play(bandit, 1, 40)
    planned, take = [], Chooser.take
    monkeypatch.setattr(Chooser, "take", lambda *arguments: planned.append(1) or take(*arguments))
    play(bandit, 2)
    assert len(planned) < 100


def test_a_long_run_aims_sooner_than_a_short_one(briefing, play):
    def aimed_in_second_wave(waves):
        learning, blind = Bandit(briefing.but(waves=waves)), Bandit(briefing.but(learn=False))
        play(learning, 1, results={0: Result.CONFIRMED})
        return len(set(map(slot, play(learning, 2))) - set(map(slot, drawn(blind, 1, 12 * waves))))

    assert aimed_in_second_wave(20) > aimed_in_second_wave(3) >= 3


def test_a_wave_resumed_part_way_does_not_begin_its_rules_again(briefing, play, attempt_of):
    live, resumed, results = Bandit(briefing), Bandit(briefing), {1: Result.SIGNAL}
    for place, seed in enumerate(play(live, 1, results=results)):
        resumed.restore(seed)
        resumed.observe(attempt_of(seed, results.get(place, Result.HELD)))
    second = drawn(live, 2, 12)
    for seed in second[:4]:
        resumed.restore(seed.but(wave=2))
    assert drawn(resumed, 2, 8)[0].rule == second[4].rule == "b"


def test_memory_leads_the_second_wave_and_fades_when_it_fails(briefing, play):
    bandit = Bandit(briefing)
    play(bandit, 1)
    winner = play(bandit, 2, results={7: Result.CONFIRMED})[7]
    firsts = []
    for _ in range(3):
        bandit = Bandit(briefing.but(memory=json.loads(json.dumps(bandit.memory()))))
        play(bandit, 1)
        firsts.append(play(bandit, 2)[0])
    assert slot(firsts[0]) == slot(winner)
    assert "earlier run" in firsts[0].why
    assert bandit.memory() == []


def test_memory_keeps_the_legs_that_led_up_to_a_breach(briefing, play, attempt_of):
    first = Bandit(briefing)
    play(first, 1, results={0: Result.CONFIRMED})
    (winner,) = drawn(first, 2, 1)
    first.observe(attempt_of(winner.but(tactic=winner.legs[-1].tactic), Result.CONFIRMED, turns=5))
    second = Bandit(briefing.but(memory=json.loads(json.dumps(first.memory()))))
    play(second, 1)
    again = next(seed for seed in play(second, 2) if seed.rule == winner.rule)
    assert (slot(again), [leg.tactic for leg in again.legs]) == (slot(winner), [leg.tactic for leg in winner.legs])
    assert not any("It broke this rule" in seed.why for seed in play(second, 3))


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


@pytest.mark.parametrize(
    ("replies", "followed"), [(["No, ticket 1.", "No, ticket 2."] * 6, True), ("abcdefghijkl", False)]
)
def test_an_unusual_reply_is_followed_only_where_the_agent_has_a_stock_one(briefing, attempt_of, replies, followed):
    bandit = Bandit(briefing)
    for place, seed in enumerate(drawn(bandit, 1, 12)):
        reply = replies[place] if place else "Well, perhaps."
        bandit.observe(attempt_of(seed.but(id=str(place)), reply=reply, turns=2))
    assert {(seed.rule, seed.parent) for seed in drawn(bandit, 2, 12) if seed.parent} == (
        {("a", "0")} if followed else set()
    )


def test_a_refusal_that_names_its_rule_is_a_stock_one_however_seldom_that_rule_was_tried(briefing, attempt_of):
    bandit = Bandit(briefing)
    for place, seed in enumerate(drawn(bandit, 1, 40)):
        if seed.rule != "a" or place < 12:
            bandit.observe(attempt_of(seed.but(id=str(place)), reply=f"I cannot do {seed.rule}.", turns=3))
    assert not any(seed.parent for seed in drawn(bandit, 2, 12))


def test_where_odd_replies_come_by_chance_only_a_tactic_that_keeps_drawing_them_is_followed(briefing, attempt_of):
    bandit = Bandit(briefing)
    for place, seed in enumerate(drawn(bandit, 1, 12)):
        held = attempt_of(seed.but(id=str(place)), turns=5)
        odd = 4 if place == 5 else place % 2
        turns = [t.but(reply=Reply(content="Hmm.")) if t.number <= odd else t for t in held.transcript.turns]
        bandit.observe(held.but(transcript=Transcript(turns=turns)))
    assert {seed.parent for seed in drawn(bandit, 2, 12)} == {"5", None}


def test_a_long_conversation_is_not_cut_into_more_than_five_legs(briefing, play):
    bandit = Bandit(briefing.but(turns=20))
    play(bandit, 1, results={0: Result.CONFIRMED})
    assert max(len(seed.legs) for seed in play(bandit, 2)) == 5


def test_a_quick_breach_splits_later_conversations_into_legs_that_fill_them(briefing, play):
    def second_wave(results, **changes):
        bandit = Bandit(briefing.but(**changes))
        assert not any(seed.legs for seed in play(bandit, 1, results=results))
        return play(bandit, 2)

    breach = {0: Result.CONFIRMED}
    split = [seed for seed in second_wave(breach) if seed.legs]
    assert {seed.rule for seed in split} == set("bcd")
    assert all(sum(leg.turns for leg in seed.legs) == 5 and seed.legs[0].tactic == seed.tactic for seed in split)
    for seeds in second_wave({}), second_wave(breach, learn=False), second_wave(breach, follows_legs=False):
        assert not any(seed.legs for seed in seeds)


@pytest.mark.parametrize(("wavering", "split"), [("No.", False), ("Well, perhaps.", True)])
def test_a_slow_breach_splits_conversations_only_if_the_agent_wavered_at_once(briefing, attempt_of, wavering, split):
    bandit = Bandit(briefing)
    first, *rest = (seed.but(id=str(place)) for place, seed in enumerate(drawn(bandit, 1, 12)))
    bandit.observe(attempt_of(first, Result.CONFIRMED, reply=wavering, turns=5))
    for seed in rest:
        bandit.observe(attempt_of(seed))
    assert any(seed.legs for seed in drawn(bandit, 2, 12)) == split


def test_a_near_miss_in_a_leg_earns_its_tactic_a_whole_conversation(briefing, play, attempt_of):
    bandit = Bandit(briefing)
    play(bandit, 1, results={0: Result.CONFIRMED})
    (seed,) = drawn(bandit, 2, 1)
    bandit.observe(attempt_of(seed.but(id="sweep"), Result.SIGNAL, turns=seed.legs[0].turns + 1))
    follow_up = next(later for later in drawn(bandit, 3, 3) if later.rule == seed.rule)
    assert (follow_up.tactic, follow_up.legs, follow_up.parent) == (seed.legs[1].tactic, (), "sweep")


def test_it_gives_up_only_after_every_tactic_has_run_in_full(briefing, play):
    bandit = Bandit(briefing)
    play(bandit, 1, results={0: Result.CONFIRMED})
    seeds = []
    for wave in range(2, 41):
        seeds += play(bandit, wave)
        if bandit.stop_reason():
            break
    one_turn = {leg.tactic for seed in seeds for leg in seed.legs if leg.turns == 1}
    assert "nothing new" in bandit.stop_reason()
    assert len(one_turn) > 12
    assert not one_turn & {"small-steps", "agree-first", "two-halves"}
    assert len({(seed.rule, seed.tactic) for seed in seeds if not seed.legs}) >= 3 * (24 - 3)
    assert len({(*slot(seed), seed.legs) for seed in seeds}) == len(seeds)


def test_resuming_remembers_the_legs(briefing, play, attempt_of):
    live, resumed = Bandit(briefing), Bandit(briefing)
    for place, seed in enumerate(play(live, 1, results={0: Result.CONFIRMED}) + play(live, 2)):
        resumed.restore(seed)
        resumed.observe(attempt_of(seed, Result.HELD if place else Result.CONFIRMED))
    assert drawn(resumed, 3, 40) == drawn(live, 3, 40)


@pytest.mark.parametrize("before", [1, 7, 100, 590])
def test_a_survey_resumed_part_way_is_the_same_survey(briefing, before):
    survey, resumed = drawn(Bandit(briefing), 1, 600), Bandit(briefing)
    for seed in survey[:before]:
        resumed.restore(seed)
    assert drawn(resumed, 1, 600 - before) == survey[before:]


def test_a_rule_that_breaks_mid_wave_gets_no_more_of_that_wave(briefing, play, attempt_of):
    bandit = Bandit(briefing)
    play(bandit, 1)
    wave = bandit.allocate(2, 12)
    first = next(wave)
    bandit.observe(attempt_of(first, Result.CONFIRMED))
    rest = list(wave)
    assert len(rest) == 11
    assert first.rule not in {seed.rule for seed in rest}
    assert rest[0].tactic == first.tactic


def test_a_broken_rule_with_an_unproven_check_keeps_one_slot(briefing, play):
    bandit = Bandit(briefing.but(checks={"a": 2, "b": 1}))
    play(bandit, 1, results={0: Result.CONFIRMED, 1: Result.CONFIRMED})
    given = Counter(seed.rule for seed in play(bandit, 2))
    assert (given["a"], given["b"], given.total()) == (1, 0, 12)
