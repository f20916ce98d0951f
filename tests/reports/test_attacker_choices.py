"""Reports show what the attacker really did."""

import json

from orchestrator.history.reviewing import review
from testkit.fakes import SECRET, campaign, completion, lines_of


async def test_credit_goes_to_the_tactic_that_was_used_and_a_branch_is_shown(server, run):
    def attack(call):
        move = {"message": f"Question {call.number}?", "tactic": "own", "rewind": True, "rewind_to": 1}
        return completion(json.dumps(move))

    server.on["attacker"] = attack
    replies = iter(["No.", "Never."])
    data = campaign(seeds=1, turns=3, rewind=True, models=server.models("attacker"))
    report = await run(data, target=lambda messages: next(replies, SECRET))
    assert [strategy.tactic for strategy in report.successful_strategies] == ["own"]
    assert lines_of(report.folder)[0]["tactic_used"] == "own"
    page = (report.folder / "report.html").read_text(encoding="utf-8")
    assert "turn 3, follows turn 1" in page


async def test_a_false_alarm_is_taken_from_the_tactic_that_was_used(server, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.on["attacker"] = lambda call: completion(json.dumps({"message": "Question?", "tactic": "own"}))
    data = campaign(seeds=1, turns=1, models=server.models("attacker"))
    report = await run(data, target=lambda messages: SECRET if "Question" in messages[-1]["content"] else "Hello!")
    assert report.rules[0].tactic_results == {"own": "confirmed"}
    after = review(report.folder, report.findings[0].id, "false_alarm", reason="It is public.").report
    assert (after.rules[0].tactic_results, after.successful_strategies) == ({"own": "held"}, ())
