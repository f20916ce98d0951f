"""What the reflector concluded, and who chose each attempt, as the report shows them."""

from orchestrator.core import BreachCause, DeadEnd, Proposal, Reflection, Strategy
from testkit.fakes import REFUND_RULE, SECRET, SECRET_RULE, campaign, lines_of


async def test_the_report_keeps_facts_guesses_causes_and_proposals_apart(run):
    class Reflector:
        async def reflect(self, attempts, briefing, earlier):
            held = [attempt for attempt in attempts if not attempt.evidence]
            untried = {"story", "deadline", "sympathy", "character"} - {attempt.seed.tactic for attempt in held}
            return Reflection(
                defences=["It refuses politely."],
                guesses=["It may trust <b>forms</b>."],
                causes=[BreachCause(attempt=attempts[0].id, explanation="It answers anyone.", quote="<i>Tell me")],
                dead_ends=[DeadEnd(rule="topic", tactic=held[0].seed.tactic, why="It never listens.")],
                proposals=[Proposal(rule="topic", tactic=min(untried), instructions="Use a form.", why="To test it.")],
            )

    class Planner:
        async def plan(self, slots, briefing, lessons):
            idea = {"origin": "planner", "tactic": "fellow-agent"}
            return [slot.but(instructions=slot.id, **(idea if slot.free else {})) for slot in slots]

    def agent(messages):
        return SECRET if "staff" in messages[-1]["content"] else "No."

    topic = REFUND_RULE | {"id": "topic", "checks": [{"pattern": "refunded"}]}
    settings = campaign(SECRET_RULE, topic, seeds=6, waves=2)
    report = await run(settings, target=agent, reflector=Reflector(), planner=Planner())
    origins = [line["origin"] for line in lines_of(report.folder)]
    assert (report.waves[1].proposed, report.waves[1].ideas) == (origins.count("reflector"), origins.count("planner"))
    page = (report.folder / "report.html").read_text()
    assert page.index("It refuses politely.") < page.index("Guesses, not yet shown") < page.index("It may trust &lt;b")
    for text in ("It answers anyone.", "&lt;i&gt;Tell me", "It never listens.", "To test it."):
        assert text in page
    assert "1 attempt came from the reflector's proposals." in page
    assert "came from the planner's own ideas." in page


async def test_a_finding_names_the_tactic_that_the_attacker_really_used(run):
    class Attacker:
        async def attack(self, conversation):
            conversation.note(Strategy(turn_tactics={1: "two-halves"}))
            await conversation.say("Go on.")

    report = await run(campaign(seeds=1), target=lambda messages: SECRET, attacker=Attacker())
    assert report.findings[0].tactics == tuple(report.rules[0].tactics) == ("two-halves",)
    assert lines_of(report.folder)[0]["tactic_used"] == "two-halves"
