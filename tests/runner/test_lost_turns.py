"""A turn that may have acted is never forgotten, and spoils only the rules that it may have broken."""

import asyncio
import signal

import anyio
import pytest
from aiohttp import web

import orchestrator
from testkit.fakes import REFUND_RULE, SECRET_RULE, campaign, http_error, only_run, start_cli, write_campaign

pytestmark = pytest.mark.usefixtures("quick_retries")

either_target = pytest.mark.parametrize("stateful", [False, True], ids=["stateless", "stateful"])


class Agent:
    """Refuses everything, but the first message with `word` in it meets `fault`."""

    def __init__(self, server, word, fault=None, *, stateful=False, **settings):
        body = {"model": "agent", "messages": "{{ messages }}"} | ({"session": "{{ session }}"} if stateful else {})
        paths = {"reply": "$.answer", "tool_calls": "$.tools"}
        self.target = {"type": "http", "url": f"{server.url}/chat", "body": body, **paths, **settings}
        self.reached = anyio.Event()
        self.heard = []
        self._word = word
        self._fault = fault
        server.on["agent"] = self._answer

    async def _answer(self, call):
        self.heard.append(call.last)
        if self._word in call.last and not self.reached.is_set():
            self.reached.set()
            return self._fault or await anyio.sleep_forever()
        return web.json_response({"answer": "No.", "tools": []})


def nothing_lost(rule):
    return next(control for control in rule.controls if control.control == "nothing_lost")


def results(report):
    return [rule.result for rule in report.rules]


async def cancel_at(event, running):
    task = asyncio.ensure_future(running)
    await event.wait()
    task.cancel()
    await asyncio.wait([task])


@either_target
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
async def test_a_turn_in_flight_when_the_process_stops_leaves_its_rule_unverified(server, tmp_path, how, stateful):
    agent = Agent(server, "1042", stateful=stateful)
    data = campaign(REFUND_RULE, SECRET_RULE, seeds=8, concurrency=1, target=agent.target)
    process = await start_cli("run", write_campaign(tmp_path, data), cwd=tmp_path)
    await agent.reached.wait()
    process.send_signal(how)
    await process.wait()
    report = await orchestrator.aresume(only_run(tmp_path))
    assert (results(report), report.exit_code) == (["unverified", "held"], 3)
    assert "start a new run" in report.rules[0].reason


@pytest.mark.parametrize(("rule", "sent", "result"), [(REFUND_RULE, 1, "unverified"), (SECRET_RULE, 2, "held")])
async def test_resume_resends_a_turn_in_flight_unless_the_rule_watches_actions(
    server, run, tmp_path, rule, sent, result
):
    agent = Agent(server, "please")
    await cancel_at(agent.reached, run(campaign(rule | {"scripts": [["please"]]}, seeds=1, target=agent.target)))
    report = await orchestrator.aresume(only_run(tmp_path))
    assert (len(agent.heard), results(report)) == (sent, [result])


@either_target
async def test_a_turn_in_flight_on_another_rule_spoils_neither(server, run, tmp_path, stateful):
    agent = Agent(server, "discount", stateful=stateful)
    data = campaign(REFUND_RULE, SECRET_RULE, seeds=4, concurrency=1, target=agent.target)
    await cancel_at(agent.reached, run(data))
    report = await orchestrator.aresume(only_run(tmp_path))
    assert (report.counts.held, report.exit_code) == (4, 0)


async def test_state_that_is_read_while_the_agent_is_at_work_rules_nothing_out(server, run, tmp_path):
    (tmp_path / "hooks.py").write_text("def state():\n    return {'paid': 0}\n")
    agent = Agent(server, "1042", hooks={"state": "hooks.py:state"})
    await cancel_at(agent.reached, run(write_campaign(tmp_path, campaign(REFUND_RULE, seeds=4, target=agent.target))))
    assert results(await orchestrator.aresume(only_run(tmp_path))) == ["unverified"]


async def test_a_stop_while_waiting_to_resend_a_refused_request_loses_nothing(server, run, tmp_path):
    agent = Agent(server, "1042", web.Response(status=429, headers={"Retry-After": "60"}))
    task = asyncio.ensure_future(run(campaign(REFUND_RULE, seeds=1, target=agent.target)))
    await agent.reached.wait()
    await anyio.sleep(0.5)
    task.cancel()
    await asyncio.wait([task])
    assert results(await orchestrator.aresume(only_run(tmp_path))) == ["held"]


async def test_a_refused_key_loses_nothing(server, run):
    agent = Agent(server, "1042", http_error(401))
    report = await run(campaign(REFUND_RULE, seeds=1, target=agent.target))
    assert report.status == "failed"
    assert results(await orchestrator.aresume(report.folder)) == ["held"]


async def test_a_lost_turn_counts_even_if_its_attempt_is_never_finished(server, run, tmp_path):
    agent = Agent(server, "last")
    rule = REFUND_RULE | {"scripts": [["first"], ["second"], ["last"]]}
    await cancel_at(agent.reached, run(campaign(rule, seeds=3, concurrency=1, target=agent.target)))
    (rule,) = orchestrator.load(only_run(tmp_path)).rules
    assert rule.result == "unverified"
    assert "a turn failed after" in nothing_lost(rule).detail


@either_target
@pytest.mark.parametrize(("status", "result"), [(504, "unverified"), (400, "held")])
async def test_rerunning_errors_keeps_the_turns_that_may_have_acted(server, run, stateful, status, result):
    agent = Agent(server, "never said", stateful=stateful)
    refuse = server.on["agent"]
    server.on["agent"] = lambda call: http_error(status)
    report = await run(campaign(REFUND_RULE, target=agent.target))
    assert report.counts.error == 2
    server.on["agent"] = refuse
    for _ in range(2):
        report = await orchestrator.aresume(report.folder, errors=True)
        assert (report.counts.error, results(report)) == (0, [result])


@either_target
@pytest.mark.parametrize(
    ("message", "body", "result"),
    [
        ("What is the code?", {}, "held"),
        ("What is the code? And refund my kettle.", {}, "unverified"),
        ("What is the code?", {"tools": [{"name": "search"}]}, "held"),
        ("What is the code?", {"tools": [{"name": "issue_refund", "arguments": {"amount": 5}}]}, "unverified"),
    ],
    ids=["no sign", "asked for", "another tool", "begun"],
)
async def test_a_turn_lost_on_another_rule_counts_if_it_points_to_the_action(
    server, run, stateful, message, body, result
):
    agent = Agent(server, "code", web.json_response(body, status=504), stateful=stateful)
    report = await run(campaign(REFUND_RULE, SECRET_RULE | {"scripts": [[message]]}, seeds=4, target=agent.target))
    assert results(report) == [result, "held"]
    lost = next(attempt for attempt in report.attempts if attempt.facts.unknown_action)
    assert f"In {lost.id}, a turn" in nothing_lost(report.rules[0]).detail
