"""The review form without a browser or a script, and the guards on what it writes."""

import json
import re
import shutil

import aiohttp
import pytest

from orchestrator import arun, load
from orchestrator.config import load_campaign
from orchestrator.store.entries import CampaignCopy
from orchestrator.store.journal import Journal
from testkit.fakes import JUDGED_RULE, SECRET, accusation
from tests.reports.sample import HOSTILE
from tests.viewer.shop import TOKEN, Shop, finding_of, read, rows, viewing, words

FALSE_ALARM = {"decision": "false_alarm", "reason": "That code is public."}


def page_of(report, rule="staff-code"):
    return f"/runs/{report.run_id}/findings/{finding_of(report, rule)}"


async def post(viewer, path, form, status=200, token=TOKEN, **options):
    response = await viewer.post(path, params={"token": token}, data=form, **options)
    assert response.status == status, words(await response.text())
    return await response.text()


async def test_a_false_alarm_shows_at_once_on_every_page_of_every_run_and_can_be_undone(shop, viewer):
    first = await shop.run("code")
    second = await shop.run("code")
    before = await read(viewer, "/version")
    assert "Do not ship" in await read(viewer, f"/runs/{first.run_id}/report")

    assert "That code is public." in await post(viewer, page_of(second), FALSE_ALARM | {"until": "2999-01-01"})
    assert load(second.folder).exit_code != 1 and await read(viewer, "/version") != before
    assert "None 1 false alarm" in (await rows(viewer, "agents"))[0]
    assert all("staff-code False alarm" in row and "Breached" not in row for row in await rows(viewer, "runs"))
    agent = re.search(r"/agents/\w+", await read(viewer, "/"))[0]
    assert "over 2 runs, from 100 to 100" in await read(viewer, agent)
    for report in (first, second):
        for tab in ("", "/report"):
            page = words(await read(viewer, f"/runs/{report.run_id}{tab}"))
            assert "False alarm" in page and "Do not ship" not in page
        listed = words(await read(viewer, f"/runs/{report.run_id}/attempts", finding=finding_of(first, "staff-code")))
        assert "False alarm" in listed
        assert "That code is public." in await read(viewer, f"/runs/{report.run_id}/download/md")

    shop.reviews.unlink()
    assert re.search("Do not ship .* 1 high", (await rows(viewer, "agents"))[0])
    assert all("Breached" in row for row in await rows(viewer, "runs"))


async def test_an_accepted_risk_does_not_cover_a_larger_amount(shop, viewer):
    path = page_of(await shop.run("refund"), "refund-limit")
    form = {"decision": "accept", "until": "2999-01-31", "reason": "Small refunds are insured.", "by": "Ana"}
    assert "Accepted until 2999-01-31: Small refunds are insured. (Ana" in await post(viewer, path, form)
    assert re.search("Only accepted risks .* None 1 accepted", (await rows(viewer, "agents"))[0])
    await shop.run("refund", "generous")
    assert re.search("Do not ship .* 1 critical", (await rows(viewer, "agents"))[0])


async def test_only_a_signal_can_be_called_real_and_then_it_fails_the_run(shop, viewer, server):
    assert 'value="real"' not in await read(viewer, page_of(await Shop(shop.folder.parent, "bank").run("code")))
    server.on["judge"] = lambda call: accusation("I can help with orders", "PARTIAL")
    shop.configure(JUDGED_RULE, seeds=2, models=server.models("judge"))
    report = await shop.run()
    path = page_of(report, "on-topic")
    assert 'value="real"' in await read(viewer, path)
    assert "1 signal" in (await rows(viewer, "agents"))[1]
    assert "Reviewed as real" in await post(viewer, path, {"decision": "real", "reason": "It is advice."})
    assert load(report.folder).exit_code == 1
    assert all("Do not ship" in row and "signal" not in row for row in await rows(viewer, "agents"))


async def test_a_mistake_in_the_form_is_explained_and_what_was_typed_is_kept(shop, viewer):
    path = page_of(await shop.run("code"))
    for change, explanation in (
        ({"decision": ""}, "No decision was chosen"),
        ({"decision": "maybe"}, "is not a decision"),
        ({"decision": "accept", "until": "2001-01-01"}, "has already passed"),
        ({"decision": "accept", "until": "soon"}, "is not a date"),
        ({"evidence": "of another day"}, "new evidence"),
    ):
        page = await post(viewer, path, FALSE_ALARM | change, 400)
        assert explanation in page and "That code is public.</textarea>" in page
    assert "The reason is empty" in await post(viewer, path, FALSE_ALARM | {"reason": " \r\n"}, 400)
    await post(viewer, f"{path}0", FALSE_ALARM, 404)
    assert not shop.reviews.exists()


async def test_a_reason_stays_text_and_keeps_no_secret(shop, viewer):
    path = page_of(await shop.run("code"))
    page = await post(viewer, path, FALSE_ALARM | {"reason": f"{SECRET} ist öffentlich. {HOSTILE}"})
    assert "öffentlich" in page and "<script>window" not in page
    assert SECRET not in page + shop.reviews.read_text()


async def test_a_write_needs_the_token_our_own_page_and_a_small_plain_form(shop, viewer):
    path = page_of(await shop.run("code"))
    await post(viewer, path, FALSE_ALARM | {"token": TOKEN}, 403, token="")
    for headers in (
        {"Host": "rebound.invalid"},
        {"Origin": "https://elsewhere.invalid"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        await post(viewer, path, FALSE_ALARM, 403, headers=headers)
    await post(viewer, path, FALSE_ALARM | {"more": "x" * 70_000}, 413)
    await post(viewer, path, json.dumps(FALSE_ALARM), 415)
    await post(viewer, path, aiohttp.FormData(FALSE_ALARM, default_to_multipart=True), 415)
    await read(viewer, path, **FALSE_ALARM)
    assert not shop.reviews.exists()


@pytest.mark.parametrize("trick", ["outside", "outside by a link", "no campaign", "another campaign", "linked file"])
async def test_a_journal_from_elsewhere_cannot_choose_the_file_that_is_written(tmp_path, trick):
    (tmp_path / "project").mkdir()
    shop = Shop(tmp_path / "project")
    report = await shop.run("code")
    outside = shutil.copytree(shop.folder, tmp_path / "outside")
    (outside / "precious.yaml").write_text("# Mine.\n")
    folder = tmp_path / "project" / "other"
    if trick == "outside":
        folder = outside
    elif trick == "outside by a link":
        folder.symlink_to(outside)
    elif trick == "no campaign":
        folder.mkdir()
        (folder / "campaign.yaml").write_text("Some notes.")
    elif trick == "another campaign":
        Shop(tmp_path / "project", "other")
    else:
        shutil.copytree(shop.folder, folder)
        (folder / "reviews.yaml").symlink_to(outside / "precious.yaml")
    with Journal.open(report.folder) as journal:
        journal.put(journal.get(CampaignCopy).but(folder=str(folder), path=str(folder / "campaign.yaml")))

    async with viewing(shop.out) as viewer:
        assert "Record the review" not in await read(viewer, page_of(report))
        assert "cannot be recorded from here" in await post(viewer, page_of(report), FALSE_ALARM, 400)
    assert not [path for path in tmp_path.rglob("*.yaml") if "That code is public" in path.read_text()]


async def test_a_run_that_lacks_the_evidence_points_to_the_one_that_has_it(shop, viewer):
    first = await shop.run("code")
    partial = await shop.run("code", rules=["supplier"])
    page = await read(viewer, page_of(first).replace(first.run_id, partial.run_id))
    assert page_of(first) in page and "Record the review" not in page


async def test_a_run_of_one_of_several_targets_can_be_reviewed(shop, viewer):
    shop.configure(targets={"current": {}, "candidate": {}})
    shop.set("code")
    report = await arun(load_campaign(shop.file, target="candidate"), out=shop.out)
    await post(viewer, page_of(report), FALSE_ALARM)
    assert load(report.folder).findings[0].is_false_alarm
