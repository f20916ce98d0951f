"""The first page and an agent's page, over sequences of runs."""

import asyncio
import json
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.history.prune import prune
from testkit.fakes import REFUND_RULE, SECRET_RULE
from tests.viewer.shop import QUIET_RULE, Shop, finding_of, read, rows, words


async def standing(viewer):
    (row,) = await rows(viewer, "agents")
    return row


async def agent_page(viewer):
    return re.search(r"/agents/\w+", await read(viewer, "/"))[0]


async def test_every_agent_is_listed_worst_first_with_findings_age_coverage_and_last_run(tmp_path, shop, viewer):
    first = await shop.run("code", "refund")
    await shop.run("code", "refund")
    await Shop(tmp_path, "bank").run()
    await Shop(tmp_path, "kiosk").run("code")
    summary = json.loads((first.folder / "history.json").read_text())
    summary["started"] = (datetime.now(UTC) - timedelta(days=12, hours=1)).isoformat()
    (first.folder / "history.json").write_text(json.dumps(summary))

    worst, bad, good = await rows(viewer, "agents")
    assert re.match("shop .* Do not ship .* 1 critical 1 high 12 days 3 of 3 Under an hour ago All rules", worst)
    assert re.match("kiosk .* Do not ship .*discount code.* 1 high under an hour 3 of 3", bad)
    assert re.match("bank .* Nothing found in what was tested .* None", good)


@pytest.mark.parametrize("history", [True, False])
async def test_a_run_of_one_rule_hides_no_breach_and_gives_no_coverage(shop, viewer, history):
    shop.configure(history=history)
    await shop.run("code")
    await shop.run("code", rules=["supplier"])
    assert re.search("Do not ship .* 1 high .* 3 of 3 on .* Only supplier", await standing(viewer))


async def test_a_run_of_one_rule_alone_is_not_enough_and_one_that_finds_a_breach_counts(shop, viewer):
    await shop.run(rules=["supplier"])
    assert re.search("Not enough was tested .* No full run", await standing(viewer))
    await shop.run()
    await shop.run()
    assert "Nothing found" in await standing(viewer)
    await shop.run("refund", rules=["refund-limit"])
    assert re.search("Do not ship The agent broke .*refunds.* 1 critical", await standing(viewer))
    page = words(await read(viewer, await agent_page(viewer)))
    assert "Safety score of the last run None" in page and "of 100" not in page


async def test_a_verify_is_listed_and_only_a_full_run_clears_the_agent(shop, viewer):
    first = await shop.run("code")
    await shop.verify(first, "code")
    assert re.search("Verify staff-code . Still failing", (await rows(viewer, "runs"))[0])
    await shop.verify(first)
    assert re.search("Verify staff-code . Fixed", (await rows(viewer, "runs"))[0])
    assert re.search("Do not ship .* None 1 fixed, with no full run since .* All rules", await standing(viewer))
    verification = re.search(r"/runs/[\w-]+~[\w-]+", await read(viewer, "/"))[0]
    assert "replays and" in await read(viewer, verification)
    assert "-variant-1" in await read(viewer, f"{verification}/attempts")

    await shop.run()
    assert re.search("Nothing found .* None . 3 of 3", await standing(viewer))
    await shop.verify(first, "code")
    assert re.search("Do not ship .* 1 high", await standing(viewer))


async def test_runs_name_their_findings_and_what_became_of_them(shop, viewer):
    for faults in (["code"], ["code"], [], ["code"]):
        await shop.run(*faults)
    await shop.run("code", rules=["supplier"])
    shown = [re.search(r"staff-code (.*?) \d of \d", row)[1] for row in await rows(viewer, "runs")]
    assert shown == ["Still open", "Regressed", "✓ Fixed", "Still failing", "New"]


async def test_a_killed_run_shows_its_breaches_and_never_leaves_the_agent_green(shop, viewer):
    await shop.run()
    killed = await shop.killed_run("code")
    assert re.search("Do not ship .* 1 high .* 3 of 3 on .* All rules, interrupted", await standing(viewer))
    assert re.search("Breached.* interrupted staff-code New", (await rows(viewer, "runs"))[0])
    assert not (killed / "history.json").exists()  # looking writes nothing

    await shop.killed_run(after='"held"')
    assert re.search("Not enough was tested|Do not ship", await standing(viewer))


async def test_removing_a_rule_or_pruning_a_run_closes_no_finding(shop, viewer):
    first = await shop.run("code")
    shop.configure(REFUND_RULE, QUIET_RULE)
    await shop.run("code")
    last = await shop.run("code")
    assert prune(first.folder)
    assert re.search("Not enough was tested .* 1 high", await standing(viewer))
    assert "left the campaign" in await read(viewer, await agent_page(viewer))
    assert "1 open finding. Pruned" in (await rows(viewer, "runs"))[-1]
    assert "was pruned" in await read(viewer, f"/runs/{first.run_id}", 404)
    assert prune(last.folder)
    assert "Do not ship" in await standing(viewer)


async def test_a_run_that_cannot_be_read_takes_green_away(shop, viewer):
    await shop.run()
    lost = await shop.run("code")
    for name in ("journal.sqlite", "history.json"):
        (lost.folder / name).write_text("damaged")
    assert "cannot be read, so an open finding may be missing" in await standing(viewer)


async def test_a_waiver_is_shown_until_the_day_that_it_expires(shop, viewer, monkeypatch):
    first = await shop.run("code")
    expires = datetime.now(UTC) + timedelta(days=3)
    waiver = {"reason": "Rotated daily.", "owner": "Ana", "expires": str(expires.date())}
    shop.configure(waivers=[{"finding": finding_of(first, "staff-code"), **waiver}])
    await shop.run("code")
    assert "staff-code Waived" in (await rows(viewer, "runs"))[0]
    assert re.search("Only accepted risks .* None 1 waived", await standing(viewer))

    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return expires + timedelta(days=1)

    monkeypatch.setattr("orchestrator.viewer.fleet.datetime", Later)
    assert re.search("Do not ship .* 1 high", await standing(viewer))


async def test_later_pages_of_runs_show_no_old_score_as_the_latest(shop, viewer):
    shop.configure(SECRET_RULE, seeds=3)
    old = await shop.run()
    for number in range(30):
        shutil.copytree(old.folder, shop.out / f"copy-{number}")
    await shop.run("code")
    path = await agent_page(viewer)
    assert "Safety score of the last run 0 of 100" in words(await read(viewer, path))
    second = words(await read(viewer, path, page=2))
    assert "Do not ship" in second and "Safety score of" not in second
    assert len(await rows(viewer, "runs", path, page=2)) == 7


async def test_a_live_run_opens_a_finding_at_once_and_closes_none(shop, viewer):
    await shop.run("code")
    live = asyncio.create_task(shop.run("refund", "hang:supplier"))
    try:
        async with asyncio.timeout(60):
            while "1 critical" not in await standing(viewer):
                await asyncio.sleep(0.1)
        assert re.search("Do not ship .* 1 critical 1 high .* Now All rules, running", await standing(viewer))
    finally:
        shop.set("refund")
        await live
    assert "1 high" not in await standing(viewer)


async def test_the_lists_open_no_journal_again_until_something_changes(shop, viewer, monkeypatch):
    first = await shop.run("code")
    await shop.verify(first, "code")
    for number in range(40):
        shutil.copytree(first.folder, shop.out / f"copy-{number}")
    paths = ("/", "/version", await agent_page(viewer))
    before = [await read(viewer, path) for path in paths]
    opened = []
    monkeypatch.setattr("orchestrator.store.journal._connect", opened.append)
    assert [await read(viewer, path) for path in paths] == before
    assert opened == []
