"""The viewer in Chromium, over sequences of runs."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.reports.browser import browser_page, overflows
from tests.viewer.shop import Shop, finding_of, viewing

SOON = {"timeout": 30_000}
PHONE = {"width": 380, "height": 800}


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


async def test_from_a_missing_folder_through_a_second_run_that_is_followed_live(shop):
    async with viewing(shop.out) as viewer, browser_page() as page:
        await page.goto(viewer.address())
        await expect(page.locator("main")).to_contain_text(f"redwave run campaign.yaml --out {shop.out}")
        await shop.run("code", "refund")
        await expect(page.locator("#agents")).to_contain_text(re.compile("1 critical.*hour ago", re.DOTALL), **SOON)

        second = asyncio.create_task(shop.run("code", "refund", "hang:refund", "hang:supplier"))
        await page.get_by_role("link", name="Now", exact=True).click()
        await expect(page.locator("h1")).to_have_text("Testing earlier findings again, 1 of 2 done", **SOON)
        await expect(page.locator("#found")).to_contain_text(re.compile("staff-code.*Still failing", re.DOTALL))
        await expect(page.locator("#earlier")).to_contain_text("refund-limit It has not been tested again yet")
        shop.set("code", "refund", "hang:supplier")
        await expect(page.locator("#found li")).to_have_count(2, **SOON)

        await page.get_by_role("link", name="Report", exact=True).click()
        await expect(page.locator("main")).to_contain_text("This is the report so far")
        assert not re.search("run (has )?(ended|stopped)|It (finished|stopped)", await page.inner_text("main"))
        shop.set("code", "refund")
        await second
        await expect(page.locator("main")).not_to_contain_text("This is the report so far", **SOON)
        assert page.complaints == []


async def test_a_killed_run_gives_its_resume_command_and_follows_the_resume(shop):
    killed = await shop.killed_run("code")
    async with viewing(shop.out) as viewer, browser_page(viewport=PHONE) as page:
        await page.goto(viewer.address(f"/runs/{killed.name}"))
        await expect(page.locator("#resume")).to_have_text(f"redwave resume {killed}")
        await expect(page.locator("#found")).to_contain_text("staff-code")
        assert not await overflows(page)
        resumed = asyncio.create_task(shop.resume(killed, "code", "hang:supplier"))
        await expect(page.locator("#status b")).to_have_text("Running", **SOON)
        shop.set("code")
        await resumed
        await expect(page.locator("#status b")).to_have_text("Completed", **SOON)
        await expect(page.locator("#resume")).to_have_count(0)


async def test_an_old_tab_says_whether_the_viewer_has_stopped_or_was_started_again(shop):
    async with browser_page() as page:
        async with viewing(shop.out) as viewer:
            port = viewer.port
            await page.goto(viewer.address())
        await expect(page.get_by_role("status")).to_contain_text("the viewer has stopped", **SOON)
        async with viewing(shop.out, "another-token", port):
            await expect(page.get_by_role("status")).to_contain_text("started again, with a new token", **SOON)
            await page.get_by_role("link", name="All agents").click()
            await expect(page.locator("body")).to_contain_text("the token is new each time the viewer starts")


async def test_a_finding_is_reviewed_with_no_script_on_a_phone(shop):
    await shop.run("code", "refund")
    await shop.run("code", "refund")
    async with viewing(shop.out) as viewer, browser_page(viewport=PHONE, java_script_enabled=False) as page:
        await page.goto(viewer.address())
        for name in ("shop", "refund-limit Never refunds"):
            await page.get_by_role("link", name=name).click()
            assert not await overflows(page)
        await page.get_by_label("Accept the risk").check()
        await page.get_by_label("until").fill("2999-01-31")
        await page.get_by_label("Reason").fill("Refunds are insured.")
        await page.get_by_role("button", name="Record the review").click()
        await expect(page.locator("#today")).to_contain_text("Accepted until 2999-01-31: Refunds are insured.")
        await page.get_by_role("link", name="All agents").click()
        await expect(page.locator("#agents")).to_contain_text(re.compile(r"1 high\s*1 accepted"))
        assert not await overflows(page)
        assert await page.evaluate("[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth < innerWidth)")


async def test_open_tabs_show_a_review_and_keep_what_is_being_typed(shop):
    report = await shop.run("code", "refund")
    run = f"/runs/{report.run_id}"
    async with viewing(shop.out) as viewer, browser_page() as page:
        await page.goto(viewer.address(f"{run}/findings/{finding_of(report, 'refund-limit')}"))
        await page.get_by_label("Accept the risk").check()
        await page.get_by_label("Reason").fill(" ")
        await page.get_by_role("button", name="Record the review").click()
        await expect(page.get_by_role("alert")).to_contain_text("The reason is empty")
        page.complaints.clear()  # of the status 400
        await page.get_by_label("Reason").clear()
        await page.get_by_label("Reason").press_sequentially("just kept")
        version = await page.get_attribute("#page", "data-version")
        watching = await page.context.new_page()
        await watching.goto(viewer.address(f"{run}/report"))

        reviewing = await page.context.new_page()
        await reviewing.goto(viewer.address(f"{run}/report"))
        await reviewing.get_by_role("link", name="Attempts and review").last.click()
        await reviewing.get_by_label("False alarm").check()
        await reviewing.get_by_label("Reason").fill("That code is public.")
        await reviewing.get_by_role("button", name="Record the review").click()
        await expect(watching.locator("main")).to_contain_text("That code is public.", **SOON)
        await expect(page.locator("#page")).not_to_have_attribute("data-version", version, **SOON)
        await expect(page.get_by_label("Reason")).to_have_value("just kept")
        await expect(page.get_by_label("Accept the risk")).to_be_checked()
        assert page.complaints == []


async def test_a_findings_attempts_are_listed_and_the_filter_survives_the_way_back(shop):
    await shop.run("code")
    report = await shop.run("code")
    id = finding_of(report, "staff-code")
    async with viewing(shop.out) as viewer, browser_page() as page:
        await page.goto(viewer.address(f"/runs/{report.run_id}/findings/{id}"))
        await page.get_by_role("link", name="List its").click()
        await expect(page.locator("tbody")).to_contain_text(f"{id}-recheck-1")
        await expect(page.locator("tbody")).not_to_contain_text("supplier")
        await page.get_by_role("searchbox").fill("IT IS [secret")
        await page.keyboard.press("Enter")
        await expect(page.locator("tbody tr").first).to_contain_text("Agent, turn 1")
        await expect(page.locator("tbody mark").first).to_have_text("It is [SECRET")
        for way_back in ("Back to the list", "Attempts"):
            await page.locator("tbody a").first.click()
            await page.get_by_role("link", name=way_back, exact=True).click()
            await expect(page.get_by_role("searchbox")).to_have_value("IT IS [secret")
            await expect(page.get_by_label("Finding")).to_have_value(id)
        assert page.complaints == []
