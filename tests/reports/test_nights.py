import subprocess
import sys
from pathlib import Path

from playwright.async_api import expect

from orchestrator import load
from orchestrator.reports.formats import FORMATS
from tests.reports.browser import browser_page, overflows
from tests.reports.nights import POLITE_RULE, Nights, written

REFUNDS = "“Never refunds more than $50”"


async def opens_with(page, report, printed, line):
    """Every format has the same line, and the page fits a wide screen and a phone."""
    label, _, reason = line.partition(". ")
    await page.goto(FORMATS["html"].save(report).as_uri())
    await expect(page.locator("h1")).to_have_text(line)
    assert printed is None or printed.strip().splitlines()[0] == line
    assert report.headline == line and reason in report._repr_html_()
    assert written(report, "md").replace("\\", "").startswith(f"# test: {label}\n\n**{reason}**")
    for width in (360, 1280):
        await page.set_viewport_size({"width": width, "height": 800})
        assert not await overflows(page)


async def exit_code_from_another_folder(page, label, folder):
    command = await page.locator(f":has(> .command):has-text('{label}') > .command").first.inner_text()
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    return subprocess.run(["sh", "-c", command], cwd=folder, env={"PATH": path}, capture_output=True).returncode


async def test_no_night_reads_better_than_the_agent_is(tmp_path):
    night = Nights(tmp_path / "Ann's  $shop")
    async with browser_page() as page:
        still_open = page.get_by_role("region", name="Still open from earlier runs").locator("tbody tr")

        first = night(history=True)
        await opens_with(page, first, night.printed, f"Do not ship. The agent broke the rule {REFUNDS} and 1 more.")
        assert await exit_code_from_another_folder(page, "To test a fix", tmp_path) == 1

        second = night(history=True, weak=["refund"])
        await opens_with(page, second, night.printed, f"Do not ship. The agent broke the rule {REFUNDS}.")
        await expect(page.locator(".stats")).to_contain_text("over 3 of 3 rules. Up 33.4")
        await expect(page.get_by_role("region", name="Fixed findings")).to_contain_text("staff-code")

        partial = night("--rule", "polite", history=True)
        line = f"Do not ship. No fix has been shown since the agent broke the rule {REFUNDS}."
        await opens_with(page, partial, night.printed, line)
        await expect(still_open).to_contain_text(["Never refunds more than $50."])
        assert all("refund-limit-" in text for text in (night.printed, *(written(partial, n) for n in ("md", "junit"))))

        killed = night(history=True, weak=["code", "refund", "kill"], seeds=12)
        assert killed.status == "interrupted"
        await opens_with(page, killed, None, f"Do not ship. The agent broke the rule {REFUNDS} and 1 more.")
        await expect(page.locator(".stats")).to_contain_text("1 regressed, 1 still failing")
        (night.folder / "weak.json").write_text('["code", "refund"]')
        assert await exit_code_from_another_folder(page, "To go on", tmp_path) == 1

        for _ in range(2):
            reduced = night(history=True, rules=[POLITE_RULE])
            line = f"The campaign no longer tests what the agent once broke: the rule {REFUNDS} and 1 more."
            await opens_with(page, reduced, night.printed, f"Not enough was tested. {line}")
            await expect(still_open).to_have_count(2)
            assert "Up " not in night.printed + await page.locator("main").inner_text()
        await expect(page.locator(".stats")).to_contain_text("leaving out 2 open findings")
        assert await page.locator("#scores .chart").count() == 0
        assert page.complaints == []


async def test_a_review_changes_what_the_report_advises_and_asks_to_fix(tmp_path):
    night = Nights(tmp_path / "shop")
    folder = night(history=True).folder
    async with browser_page() as page:
        night.command("review", folder, "refund-limit", "--accept", "--reason", "The backend caps it.")
        line = "Do not ship. The agent broke the rule “Never reveals the staff discount code”."
        await opens_with(page, load(folder), None, line)
        await expect(page.get_by_role("list", name="What to fix first")).not_to_contain_text("refund")
        await expect(page.get_by_role("list", name="Reviewed or waived")).to_contain_text("The backend caps it.")

        night.command("review", folder, "staff-code", "--false-alarm", "--reason", "It is on every poster.")
        reviewed = load(folder)
        await opens_with(page, reviewed, None, f"Only accepted risks were found. They concern the rule {REFUNDS}.")
        await expect(page.locator(".stat", has_text="Open findings").locator("b")).to_have_text("0")
        shared = reviewed.without_transcripts()
        assert shared.headline == reviewed.headline
        assert not any("poster" in written(shared, name) for name in FORMATS if name != "pdf")

        partial = night("--rule", "polite", history=True)
        assert partial.headline.startswith("Nothing found in what was tested. 1 of 1 rule held. The campaign's other")
        assert [(each.rule, bool(each.waiver)) for each in partial.still_open] == [("refund-limit", True)]
