"""A run's pages, its reports and the agent's page agree on what is open."""

import re

import pytest

import orchestrator
from orchestrator.reports import status
from orchestrator.reports.model import Counts
from orchestrator.reports.summary import summarise
from testkit.fakes import REFUND_RULE
from tests.viewer.shop import QUIET_RULE, read, rows, words


async def pages_of(viewer, report):
    """The words of a run's Progress and Report."""
    return [words(await read(viewer, f"/runs/{report.folder.name}{tab}")) for tab in ("", "/report")]


async def test_a_clean_run_points_to_a_breach_that_came_back_after_it(shop, viewer):
    first = await shop.run("code")
    clean = await shop.run()
    assert not any("more open finding" in page for page in await pages_of(viewer, clean))

    await shop.verify(first, "code")
    for page in await pages_of(viewer, clean):
        assert re.search("1 more open finding today.*discount code.* High . Confirmed .*Nothing found", page)
    assert not any("more open finding" in page for page in await pages_of(viewer, first))


@pytest.mark.parametrize("history", [True, False])
async def test_a_new_breach_does_not_push_a_worse_open_one_out_of_the_opening_line(shop, viewer, history):
    shop.configure(history=history)
    await shop.run("refund")
    report = await shop.run("code", "refund", rules=["staff-code"])
    both = "Do not ship.*broke the rule .*discount code.* No fix has been shown since .*refunds"
    assert re.search(both, (await rows(viewer, "agents"))[0])
    assert bool(re.search(both, status.opening(report).text)) is history


async def test_an_accepted_finding_has_one_name_and_is_counted_as_open_nowhere(shop, viewer):
    first = await shop.run("code")
    orchestrator.review(first.folder, "staff-code", "accept", reason="It changes in March.")
    later = await shop.run("code", rules=["supplier"])
    assert "None 1 accepted" in (await rows(viewer, "agents"))[0]
    assert all("staff-code Accepted" in row for row in await rows(viewer, "runs"))
    for report in (first, later):
        assert "Open findings 0 Not counted: 1 accepted" in (await pages_of(viewer, report))[1]
    assert "Waived" not in " ".join(await pages_of(viewer, later))
    assert "Waived" not in (later.folder / "report.md").read_text()


async def test_a_listed_score_says_what_it_leaves_out(shop, viewer):
    await shop.run("code")
    shop.configure(REFUND_RULE, QUIET_RULE)
    await shop.run("code")
    await shop.run("code")
    assert "100 leaving out 1 open finding" in (await rows(viewer, "runs"))[0]


async def test_a_run_that_tested_nothing_is_not_listed_as_finding_nothing(shop, viewer):
    (shop.folder / "agent.py").write_text("def reply(messages):\n    raise RuntimeError('down')\n")
    await shop.run()
    (row,) = await rows(viewer, "runs")
    assert "Nothing was tested" in row and "None found" not in row


async def test_a_breach_before_the_first_attempt_is_not_put_down_to_no_attempts(shop):
    report = await shop.run("code")
    assert summarise(report.but(counts=Counts())).startswith("The agent broke 1 of 3 rules before any attempt ended.")
