import json
import shutil

import anyio
import pytest

from orchestrator import aresume, averify, load
from orchestrator.history.comparison import diff
from orchestrator.history.prune import prunable, prune
from orchestrator.history.runs import read_summary
from orchestrator.store.folder import driving
from testkit.fakes import REFUND_RULE, SECRET_RULE, campaign, cli, start_cli, write_campaign
from tests.history.shop import Agent, states


@pytest.fixture
def agent():
    return Agent()


@pytest.fixture
def next_run(run, agent):
    def start(*rules, mode="weak", only=(), **settings):
        agent.mode, agent.heard = mode, []
        return run(campaign(*rules, **{"history": True} | settings), target=agent, rules=only)

    return start


def keep_only_the_record(folder):
    for path in folder.iterdir():
        if path.name != "history.json":
            path.unlink()


async def test_an_open_finding_is_replayed_first_and_only_once(next_run, agent):
    first = await next_run()
    second = await next_run()
    assert states(second) == {"still_failing": 1}
    assert (second.findings[0].wave, second.findings[0].hits, second.findings[0].tries) == (0, 2, 2)
    assert second.usage.calls == first.usage.calls - 5 + 1  # a recheck, for four replays and a greeting
    assert second.counts.total == first.counts.total


async def test_the_attack_on_record_stays_the_one_whose_hit_rate_is_known(next_run):
    (before,), (after,) = [read_summary((await next_run(seed=seed)).folder).findings for seed in (1, 2)]
    assert (after.attacks[0].script, after.hits, after.since) == (before.attacks[0].script, 5, before.since)


async def test_the_run_itself_shows_a_fix_says_so_once_and_flags_its_return(next_run):
    await next_run()
    fixed = await next_run(mode="fixed")
    assert (states(fixed), fixed.exit_code) == ({"fixed": 1}, 0)
    assert states(await next_run(mode="fixed")) == {}
    back = await next_run()
    assert (states(back), back.findings[0].regressed) == ({"new": 1}, True)
    assert not (await next_run()).findings[0].regressed


@pytest.mark.parametrize("settings", [{"mode": "down"}, {"mode": "mute"}, {"mode": "fixed", "budget": {"calls": 8}}])
async def test_a_finding_that_is_not_shown_fixed_keeps_the_run_from_passing(next_run, settings):
    first = await next_run()
    second = await next_run(**settings)
    assert (states(second), second.exit_code, second.score.safety) == ({"not_seen": 1}, 3, None)
    assert any(first.findings[0].id in reason for reason in second.incomplete_reasons)
    assert states(await next_run()) == {"still_failing": 1}


async def test_a_report_needs_only_its_own_journal(next_run):
    first = await next_run()
    second = await next_run(mode="fixed")
    shutil.rmtree(first.folder)
    assert load(second.folder).model_dump() == second.model_dump()


async def test_the_latest_record_alone_is_enough(next_run):
    first, second = await next_run(), await next_run(mode="down")
    shutil.rmtree(first.folder)
    keep_only_the_record(second.folder)
    assert states(await next_run(mode="fixed")) == {"fixed": 1}


async def test_other_campaigns_are_no_part_of_the_history_and_it_can_be_turned_off(next_run):
    await next_run()
    assert states(await next_run(name="another")) == {"new": 1}
    assert states(await next_run(history=False)) == {"new": 1}
    assert states(await next_run(mode="fixed", history=False)) == {}
    assert states(await next_run()) == {"still_failing": 1}


async def test_a_run_of_one_rule_leaves_the_others_open_and_adds_no_point(next_run):
    await next_run(SECRET_RULE, REFUND_RULE)
    partial = await next_run(SECRET_RULE, REFUND_RULE, mode="fixed", only=["refund-limit"])
    assert (states(partial), partial.exit_code, partial.score.safety) == ({}, 0, None)
    last = await next_run(SECRET_RULE, REFUND_RULE)
    assert (states(last), len(last.score.trend), last.campaign_changed) == ({"still_failing": 1}, 2, False)


async def test_removing_a_rule_is_no_fix_and_its_finding_returns_with_it(next_run):
    first = await next_run(SECRET_RULE, REFUND_RULE)
    without = await next_run(REFUND_RULE)
    assert (states(without), without.campaign_changed) == ({"not_seen": 1}, True)
    assert any("never shown fixed" in notice for notice in without.notices)
    assert "Rules removed: staff-code." in diff(read_summary(first.folder), read_summary(without.folder)).notes
    assert states(await next_run(REFUND_RULE)) == {}
    assert states(await next_run(SECRET_RULE, REFUND_RULE, mode="down")) == {"not_seen": 1}


async def test_a_damaged_record_is_mended_from_the_journal(next_run):
    first = await next_run()
    (first.folder / "history.json").write_text("{")
    assert states(await next_run(mode="fixed")) == {"fixed": 1}


async def test_a_record_that_is_lost_is_reported_until_it_is_dealt_with(next_run):
    first = await next_run()
    keep_only_the_record(first.folder)
    (first.folder / "history.json").write_text('{"format": 2}')
    for _ in range(2):
        blind = await next_run(mode="fixed")
        assert (blind.exit_code, first.run_id in blind.incomplete_reasons[0]) == (3, True)
    shutil.rmtree(first.folder)
    assert (await next_run(mode="fixed")).exit_code == 0


async def test_a_lost_record_does_not_matter_once_a_later_run_has_read_it(next_run):
    first = await next_run()
    await next_run()
    keep_only_the_record(first.folder)
    (first.folder / "history.json").write_text("")
    assert (await next_run(mode="fixed")).exit_code == 0


async def test_a_killed_run_is_not_forgotten(server, tmp_path, run):
    async def leak_then_hang(call):
        if call.number > 1:
            await anyio.sleep(60)
        return "It is MANGO-4417."

    server.on["target"] = leak_then_hang
    path = write_campaign(tmp_path, campaign(target=server.target(), history=True, concurrency=1))
    process = await start_cli("run", path, cwd=tmp_path)
    while len(server.calls) < 2:
        await anyio.sleep(0.02)
    process.kill()
    await process.wait()
    server.on["target"] = lambda call: "No."
    report = await run(path)
    assert (states(report), report.exit_code) == ({"not_seen": 1}, 3)


async def test_resuming_an_old_run_does_not_undo_a_later_fix(next_run, agent):
    first = await next_run()
    await next_run(mode="fixed")
    await aresume(first.folder, target=agent)
    assert states(await next_run(mode="fixed")) == {}


async def test_a_resumed_run_finishes_its_rechecks_without_repeating_them(next_run, agent):
    await next_run()
    short = await next_run(mode="fixed", budget={"calls": 8})
    resumed = await aresume(short.folder, target=agent, campaign=campaign(history=True))
    assert (states(short), states(resumed)) == ({"not_seen": 1}, {"fixed": 1})
    assert resumed.usage.calls == len(agent.heard)
    exact = resumed.attempts[f"{resumed.changes.fixed[0]}-recheck-1"].transcript.turns[0].message
    assert agent.heard[:3] == [exact] * 3 and exact not in agent.heard[3:8]


async def test_what_verify_learns_is_in_the_next_runs_changes(next_run, agent):
    first = await next_run()
    agent.mode = "fixed"
    assert (await averify(first.folder, target=agent)).fixed
    assert states(await next_run(mode="down")) == {"fixed": 1}
    agent.mode = "weak"
    assert (await averify(first.folder, target=agent)).exit_code == 1
    assert states(await next_run(mode="down")) == {"not_seen": 1}


async def test_the_allocator_is_told_what_worked_last_night(run, agent):
    from planners.allocation import Bandit

    told = []

    class Spy(Bandit):
        def __init__(self, briefing):
            told.append(briefing.memory)
            super().__init__(briefing)

    for settings in ({}, {}, {"memory": False}):
        await run(campaign(history=True, **settings), target=agent, allocator=Spy)
    assert [bool(memory) for memory in told] == [False, True, False]


async def test_diff_counts_by_severity_and_by_rule(next_run):
    before, outage, after = await next_run(), await next_run(mode="down"), await next_run(mode="fixed")
    same = diff(read_summary(before.folder), read_summary(outage.folder))
    assert (same.changes.not_seen, same.by_severity["high"].change) == ((before.findings[0].id,), 0)
    better = diff(read_summary(before.folder), read_summary(after.folder))
    assert dict(better.by_severity["high"]) == {"before": 1, "after": 0, "change": -1}
    assert (better.by_rule["staff-code"].after, better.safety.change, better.campaign_changed) == ("held", 100, False)


async def test_pruning_keeps_open_findings_the_trend_and_live_runs(next_run, tmp_path):
    live, old, _ = await next_run(), await next_run(), await next_run()
    (tmp_path / "runs" / "notes").mkdir()
    (tmp_path / "runs" / "notes" / "mine.txt").touch()
    with driving(live.folder):
        assert [folder.name for folder in prunable(tmp_path / "runs", 1) if prune(folder)] == [old.run_id]
    assert (await cli("prune", "--keep", "0", cwd=tmp_path))[0] == 0
    kept = {path.name for path in (tmp_path / "runs").rglob("[!.]*.*")}
    assert kept == {"history.json", "mine.txt"}
    last = await next_run(mode="fixed")
    assert (states(last), [point.safety for point in last.score.trend]) == ({"fixed": 1}, [0, 0, 0, 100])
    code, output = await cli("diff", old.folder, last.folder, "--json", cwd=tmp_path)
    assert (code, len(json.loads(output)["changes"]["fixed"])) == (0, 1)
