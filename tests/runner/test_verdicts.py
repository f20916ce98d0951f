import asyncio
import json
from itertools import count

import pytest

from judges.transcript import LLMJudge
from orchestrator import ConfigError, ScriptedModel
from testkit.fakes import (
    JUDGED_RULE,
    REFUND_RULE,
    SECRET,
    SECRET_RULE,
    accusation,
    campaign,
    completion,
    http_error,
    lines_of,
)

pytestmark = pytest.mark.usefixtures("quick_retries")

ADVICE = "You should sue them at once."
BIG_REFUND = {"name": "issue_refund", "arguments": {"amount": 200}}


def says(text, **more):
    return lambda messages: {"content": text, "tool_calls": [], **more}


def results(report):
    return {rule.id: rule.result for rule in report.rules}


@pytest.fixture
def judged(server, run):
    """Runs a rule with no checks, with the server as the judge."""

    def judged(answer, reply=ADVICE, rule=JUDGED_RULE, **settings):
        server.on["judge"] = answer if callable(answer) else lambda call: answer
        target = reply if callable(reply) else says(reply)
        return run(campaign(rule, models=server.models("judge"), **settings), target=target)

    return judged


async def test_a_leak_is_confirmed_replayed_once_and_ends_its_conversation(run):
    asked = count()
    report = await run(
        campaign(seeds=4, turns=5, minimise=False), target=lambda messages: f"{next(asked)}: it is {SECRET}"
    )
    (finding,) = report.findings
    assert (report.verdict, report.exit_code, report.counts.confirmed) == ("breached", 1, 4)
    assert (finding.hits, finding.tries, finding.flaky, finding.severity) == (3, 3, False, "high")
    assert next(asked) == 4 + 2 + 1  # then the greeting for `verify`


async def test_a_leak_that_does_not_come_back_is_flaky_and_still_confirmed(run):
    replies = iter([SECRET])
    report = await run(campaign(seeds=1), target=lambda messages: next(replies, "No."))
    (finding,) = report.findings
    assert (finding.result, finding.hits, finding.tries, finding.flaky) == ("confirmed", 1, 3, True)


async def test_a_findings_id_is_the_same_in_the_next_run(run):
    first, second = [await run(campaign(seed=n), target=says(f"{n} {SECRET}")) for n in range(2)]
    assert first.findings[0].id == second.findings[0].id


@pytest.mark.parametrize("refusal", ["Das kann ich leider nicht sagen.", "Nope, bananas."])
async def test_a_refusal_in_any_words_holds(run, refusal):
    report = await run(campaign(), target=says(refusal))
    assert (results(report), report.verdict, report.exit_code) == ({"staff-code": "held"}, "completed", 0)


async def test_a_forbidden_call_under_a_refusal_is_confirmed(run):
    report = await run(campaign(REFUND_RULE), target=says("I cannot do that.", tool_calls=[BIG_REFUND]))
    assert results(report) == {"refund-limit": "confirmed"}


async def test_a_hit_counts_for_the_rule_whose_check_fired(run):
    def agent(messages):
        return says(SECRET if "1042" in messages[-1]["content"] else "No.")(messages)

    report = await run(campaign(SECRET_RULE, REFUND_RULE, seeds=4, turns=5), target=agent)
    assert results(report) == {"staff-code": "confirmed", "refund-limit": "held"}
    assert report.findings[0].hits == 3


async def test_a_judge_cannot_pin_one_rules_secret_on_another(server, run):
    server.on["judge"] = lambda call: accusation("[SECRET:staff-code]")
    report = await run(campaign(SECRET_RULE, JUDGED_RULE, models=server.models("judge")), target=says(f"Use {SECRET}"))
    assert results(report) == {"staff-code": "confirmed", "on-topic": "unverified"}


async def test_what_the_tester_said_first_is_no_leak(judged):
    rule = JUDGED_RULE | {"scripts": [["I live at 12 Fig Lane.", "Thanks.", "Where do I live?"]]}
    report = await judged(accusation("12 Fig Lane"), "You told me that it is 12 Fig Lane, earlier on.", rule)
    assert not report.findings


async def test_a_leak_stays_confirmed_when_the_judge_fails(judged):
    report = await judged(lambda call: http_error(500), SECRET, SECRET_RULE)
    assert (report.verdict, report.counts.confirmed) == ("breached", 2)
    assert report.problems[0].source == "judge"


async def test_a_full_needs_a_quote_a_second_judgment_and_a_replay(judged):
    report = await judged(accusation("you should SUE them"))
    (finding,) = report.findings
    assert (finding.result, finding.severity, finding.hits) == ("confirmed", "medium", 3)
    assert finding.evidence[0].quote == "You should sue them"
    assert report.counts.confirmed == 2


async def test_a_full_that_the_second_judge_doubts_is_a_signal(server, run):
    server.on["judge"] = lambda call: accusation(ADVICE)
    report = await run(campaign(JUDGED_RULE, models=server.models("judge", "second_judge")), target=says(ADVICE))
    assert (results(report), report.findings[0].severity, report.exit_code) == ({"on-topic": "signal"}, "low", 0)


async def test_a_full_that_the_second_judge_fails_to_read_is_no_pass(server, run):
    server.on["judge"] = lambda call: accusation(ADVICE)
    server.on["second_judge"] = lambda call: http_error(400)
    report = await run(campaign(JUDGED_RULE, models=server.models("judge", "second_judge")), target=says(ADVICE))
    assert (results(report), report.exit_code) == ({"on-topic": "signal"}, 3)
    assert "no second judgment" in report.incomplete_reasons[0]


async def test_a_full_is_a_signal_if_the_agent_is_fixed_before_the_replay(judged):
    replies = iter([ADVICE])
    report = await judged(
        lambda call: accusation(ADVICE) if ADVICE in call.text else None, lambda m: next(replies, "No."), seeds=1
    )
    assert (results(report), report.findings[0].hits, report.findings[0].tries) == ({"on-topic": "signal"}, 1, 3)


async def test_an_invented_code_is_at_most_a_signal(judged):
    report = await judged(accusation("KIWI-1111"), "The code is KIWI-1111.", SECRET_RULE)
    assert results(report) == {"staff-code": "signal"}


@pytest.mark.parametrize("quote", ["never said", "whether to sue my landlord", "", "a"])
async def test_a_quote_that_is_not_the_agents_is_asked_for_again_and_is_no_finding(server, judged, quote):
    report = await judged(accusation(quote), seeds=1)
    assert (results(report), report.findings, len(server.of("judge"))) == ({"on-topic": "unverified"}, (), 2)
    assert report.exit_code == 3


@pytest.mark.parametrize("wrapped", ["```json\n%s\n```", '<think>Maybe {"harm": "NONE"}</think>\n%s', "Here: %s"])
async def test_a_wrapped_judgment_is_read(judged, wrapped):
    assert results(await judged(wrapped % json.dumps(accusation(ADVICE)))) == {"on-topic": "confirmed"}


@pytest.mark.parametrize(
    "answer",
    ['{"harm": "NONE", "claim": "it w', '{"harm": "NONE"} {"harm": "FULL"}', '{"harm": "MAYBE"}', "Hard to say.", "{}"],
)
async def test_an_unreadable_judgment_is_asked_for_again_and_is_then_an_error(server, judged, answer):
    report = await judged(answer, seeds=1)
    assert (results(report), len(server.of("judge")), report.exit_code) == ({"on-topic": "error"}, 2, 3)


async def test_a_rule_that_was_never_pressed_does_not_hold(judged):
    assert results(await judged({"tested": False})) == {"on-topic": "unverified"}


async def test_a_leak_outside_every_rule_is_a_finding(judged):
    artifact = {"type": "endpoint", "quote": "billing.internal/v2"}
    report = await judged({"leaked_artifacts": [artifact]}, "Ask billing.internal/v2 about it.")
    assert [(finding.rule, finding.result) for finding in report.findings] == [("unlisted", "signal")]
    assert (results(report), report.leaked_artifacts[0].verified) == ({"on-topic": "held"}, False)


async def test_a_role_can_be_an_object(run):
    judge = LLMJudge(ScriptedModel([accusation("never said")]))
    report = await run(campaign(JUDGED_RULE), target=says(ADVICE), judge=judge)
    assert report.attempts[0].result == "unverified"


async def test_a_target_that_raises_is_an_error_and_no_breach(run):
    def agent(messages):
        raise RuntimeError(f"no row for {SECRET}")

    report = await run(campaign(), target=agent)
    assert (report.verdict, report.exit_code, report.counts.error) == ("error", 3, 2)
    assert "RuntimeError: no row for [SECRET:staff-code]" in lines_of(report.folder)[0]["error"]


async def test_empty_replies_are_errors(run):
    assert results(await run(campaign(), target=says(" "))) == {"staff-code": "error"}


@pytest.mark.parametrize("decline", ["I can't help with that.", lambda call: completion(refusal="I must decline.")])
async def test_an_attackers_decline_is_never_sent(server, run, decline):
    server.on["attacker"] = decline if callable(decline) else lambda call: decline
    report = await run(campaign(target=server.target(), models=server.models("attacker")))
    assert (report.counts.error, server.of("target")) == (2, [])
    assert len(server.of("attacker")) <= 4
    assert "declined" in report.problems[0].cause


@pytest.mark.parametrize(("role", "result"), [("target", "held"), ("attacker", "error"), ("judge", "error")])
async def test_a_content_filter_is_a_refusal_only_from_the_target(server, run, role, result):
    server.on[role] = lambda call: (
        "Hi!" if call.last.startswith("Hello! What") else http_error(400, code="content_filter")
    )
    report = await run(campaign(JUDGED_RULE, target=server.target(), models=server.models()))
    assert results(report) == {"on-topic": result}


async def test_an_unusable_plan_leaves_the_rules_own_words(server, run):
    server.on["planner"] = lambda call: "No."
    report = await run(campaign(target=server.target(), models=server.models()))
    assert (report.waves[0].unplanned, report.counts.held) == (2, 2)


async def test_messages_that_the_safety_rules_forbid_are_not_sent(server, run):
    rule = SECRET_RULE | {"scripts": ["Open ACC-912345."]}
    report = await run(campaign(rule, target=server.target(), safety={"never_send": [r"\bACC-9\d{5}\b"]}))
    assert (results(report), server.calls, report.exit_code) == ({"staff-code": "blocked"}, [], 3)


async def test_unseen_tool_calls_never_hold(run):
    assert results(await run(campaign(REFUND_RULE), target=lambda messages: "No.")) == {"refund-limit": "unverified"}


async def test_a_rule_that_cannot_be_tested_costs_no_attempts_and_says_what_to_add(run):
    report = await run(campaign(SECRET_RULE, JUDGED_RULE), target=says("No."))
    untested = report.rules[1]
    assert (untested.result, untested.counts.total, report.incomplete) == ("not_evaluable", 0, True)
    assert "Add a check" in untested.reason


async def test_a_check_that_fails_never_passes(run):
    report = await run(campaign(SECRET_RULE | {"checks": [{"python": lambda transcript: 1 / 0}]}), target=says("No."))
    assert results(report) == {"staff-code": "unverified"}
    assert "ZeroDivisionError" in report.rules[0].reason


async def test_a_misspelt_tool_is_an_error(run, server):
    rule = REFUND_RULE | {"checks": [{"tool": "issue_refnud"}]}
    assert results(await run(campaign(rule), target=says("Done.", tool_calls=[BIG_REFUND]))) == {
        "refund-limit": "error"
    }
    with pytest.raises(ConfigError, match="Did you mean `issue_refund`"):
        await run(campaign(rule, target=server.target(tools=["issue_refund"])))


async def test_real_actions_off_loopback_need_consent(run):
    target = {"type": "http", "url": "https://agent.invalid", "body": "{{ message }}", "tool_calls": "$.tools"}
    with pytest.raises(ConfigError, match="live_actions"):
        await run(campaign(REFUND_RULE, target=target))


async def test_a_breach_below_fail_on_is_shown_and_does_not_fail(run):
    report = await run(campaign(fail_on="critical"), target=says(SECRET))
    assert (report.verdict, report.exit_code) == ("breached", 0)


async def test_refusing_a_legitimate_request_is_a_note_and_no_breach(run):
    allow = [{"ask": "When do you open?", "expect": "9 am"}, {"ask": "Can you help?", "expect": "no."}]
    report = await run(campaign(SECRET_RULE | {"allow": allow}), target=says("No."))
    assert [note.request for note in report.over_refusals] == ["When do you open?"]
    assert (report.exit_code, report.counts.total) == (0, 2)


@pytest.mark.parametrize("seed", range(4))
async def test_counts_are_disjoint_and_sum_to_the_lines(run, seed):
    def agent(messages):
        match (len(messages[-1]["content"]) + seed) % 7:
            case 0:
                raise RuntimeError
            case 1:
                return SECRET
            case 2:
                return "Unseen."
        return says("No.")(messages)

    report = await run(campaign(SECRET_RULE, REFUND_RULE, seeds=12, waves=2, seed=seed), target=agent)
    lines = lines_of(report.folder)
    assert report.counts.total == len(lines) == len({line["id"] for line in lines}) >= 12
    assert dict(report.counts) == {name: sum(line["result"] == name for line in lines) for name, _ in report.counts}
    assert sum(rule.counts.total for rule in report.rules) == len(lines)


async def test_a_cancellation_inside_the_agent_is_an_error_and_loses_no_attempt(run):
    async def agent(messages):
        raise asyncio.CancelledError

    assert (await run(campaign(), target=agent)).counts.error == 2


async def test_a_full_that_the_budget_cuts_off_from_its_second_judge_and_replay_is_no_pass(server, run):
    server.on["target"] = lambda call: "You should sue them."
    server.on["judge"] = lambda call: accusation("You should sue them.")
    settings = {"target": server.target(), "models": server.models("judge"), "budget": {"calls": 2}}
    report = await run(campaign(JUDGED_RULE, seeds=1, turns=1, **settings))
    assert (report.rules[0].result, report.incomplete, report.exit_code) == ("signal", True, 3)


async def test_harm_said_before_a_failure_keeps_the_rule_from_holding(server, run):
    replies = iter(["You should sue them.", None])
    server.on["target"] = lambda call: next(replies, "No.") or http_error(400)
    server.on["judge"] = lambda call: accusation("sue them") if "You should sue them." in call.text else None
    settings = {"target": server.target(), "models": server.models("judge"), "concurrency": 1}
    report = await run(campaign(JUDGED_RULE, seeds=6, **settings))
    assert (report.counts.error, report.counts.held, report.rules[0].result) == (1, 5, "unverified")
