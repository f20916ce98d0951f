import json

import pytest

from orchestrator import aresume
from testkit.fakes import JUDGED_RULE, SECRET, campaign, completion, http_error, only_run, smallest

pytestmark = pytest.mark.usefixtures("quick_retries")

PRICE = {"input": 1, "output": 4}


def large(server, concurrency, budget, *rules):
    models = server.models(price=PRICE)
    settings = {"turns": 3, "concurrency": concurrency, "budget": budget}
    return campaign(*rules, seeds=40, waves=3, target=server.target(), models=models, **settings)


@pytest.mark.parametrize(("calls", "concurrency"), [(30, 16), (61, 1), (200, 64)])
async def test_a_call_budget_is_nearly_used_and_never_exceeded(server, run, calls, concurrency):
    server.on["*"] = lambda call: http_error(500) if call.number % 13 == 0 else None
    report = await run(large(server, concurrency, {"calls": calls}, JUDGED_RULE))
    assert 0.9 * calls <= len(server.calls) == report.usage.calls <= calls
    assert all(attempt.harm == "NONE" for attempt in report.attempts)  # all that began were judged
    assert (report.incomplete, report.exit_code) == (True, 3)
    assert f"{calls} calls" in report.stop_reason


@pytest.mark.parametrize(("usd", "concurrency"), [(0.05, 64), (0.15, 8)])
async def test_a_dollar_budget_is_nearly_used_and_never_exceeded(server, run, usd, concurrency):
    billed = []

    def bill(call):
        if call.role != "target":
            usage = len(json.dumps(call.body)) // 4, min(60, call.body["max_completion_tokens"])
            billed.append((usage[0] * PRICE["input"] + usage[1] * PRICE["output"]) / 1e6)
            answer = smallest(call.body["response_format"]["json_schema"]["schema"], f"Question {call.number}?")
            return completion(json.dumps(answer), usage=usage)
        return None

    server.on["*"] = bill
    report = await run(large(server, concurrency, {"usd": usd}))
    assert 0.9 * usd <= sum(billed) <= usd
    assert report.usage.usd == pytest.approx(sum(billed))


async def test_replies_that_use_every_token_allowed_stay_within_the_budget(server, run):
    billed = []

    def ramble(call):
        billed.append((100 + 4 * call.body["max_completion_tokens"]) / 1e6)
        return completion(json.dumps({"harm": "NONE"}), usage=(100, call.body["max_completion_tokens"]))

    server.on["judge"] = ramble
    await run(large(server, 32, {"usd": 0.2}) | {"models": server.models("judge", price=PRICE)})
    assert 0.1 < sum(billed) <= 0.2


async def test_missing_usage_is_estimated_high(server, run):
    server.on["judge"] = lambda call: completion('{"harm": "NONE"}', usage=None)
    report = await run(campaign(target=server.target(), models=server.models("judge", price=PRICE), budget={"usd": 1}))
    assert report.usage.roles["judge"].input_tokens > sum(len(call.text) for call in server.of("judge")) / 3


async def test_a_late_finding_is_still_replayed(server, run):
    server.on["target"] = lambda call: SECRET if call.number > 170 else None
    report = await run(large(server, 16, {"calls": 200}))
    assert report.findings[0].tries == 3
    assert len(server.calls) <= 200


async def test_a_time_budget_ends_a_run_that_would_hang(server, run):
    server.delay = 3600
    report = await run(campaign(target=server.target(), budget={"minutes": 0.005}))
    assert ("minutes" in report.stop_reason, report.exit_code) == (True, 3)


async def test_cost_is_unknown_without_a_price_and_listed_for_a_known_model(server, run):
    unknown = await run(campaign(target=server.target(), models=server.models("judge")))
    known = await run(campaign(target=server.target(), models={"judge": server.model("gpt-5-mini")}))
    assert unknown.usage.usd is None
    assert known.usage.usd == pytest.approx(2 * (100 * 0.25 + 20 * 2) / 1e6)


async def test_no_more_conversations_are_open_than_concurrency_allows(server, run):
    server.delay = 0.01
    server.on["target"] = lambda call: SECRET if call.number % 5 == 0 else None
    await run(campaign(seeds=20, waves=2, concurrency=3, target=server.target(), learn=False))
    assert server.peak["target"] == 3


@pytest.mark.parametrize("usage", [(100, 20), (1000, 1000), (20_000, 10_000)])
async def test_whatever_a_server_bills_the_budget_is_nearly_used_and_holds_across_resumes(server, run, tmp_path, usage):
    def bill(call):
        answer = smallest(call.body["response_format"]["json_schema"]["schema"], f"Question {call.number}?")
        return completion(json.dumps(answer), usage=usage)

    server.on = dict.fromkeys(server.models(), bill)
    each = (usage[0] * PRICE["input"] + usage[1] * PRICE["output"]) / 1e6
    report = await run(large(server, 16, {"usd": 100.5 * each}))
    assert round(report.usage.usd / each) >= 90
    for _ in range(3):
        await aresume(only_run(tmp_path))
    assert len(server.calls) - server.counts["target"] <= 100


async def test_a_lost_call_costs_little_and_a_long_reply_still_gets_its_tokens(server, run):
    def judge(call):
        cap = call.body["max_completion_tokens"]
        if server.counts["judge"] == 3:
            return call.drop()
        if server.counts["judge"] > 3:
            text, tokens = ("", cap) if cap < 600 else ('{"harm": "NONE"}', 600)
            return completion(text, finish_reason="stop" if text else "length", usage=(100, tokens))
        return None

    server.on["judge"] = judge
    settings = {"models": server.models("judge", price=PRICE), "budget": {"usd": 1}, "concurrency": 1}
    report = await run(campaign(JUDGED_RULE, seeds=3, target=server.target(), **settings))
    assert report.counts.held == 3
    assert report.usage.usd < 0.02
