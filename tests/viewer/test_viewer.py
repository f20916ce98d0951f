import asyncio
import re
import signal

import aiohttp
import pytest
from playwright.async_api import expect

from orchestrator import load
from orchestrator.reports.formats import FORMATS, write_reports
from orchestrator.store.folder import driving
from orchestrator.store.journal import Journal
from orchestrator.viewer.search import snippet_of
from testkit.fakes import SECRET, campaign, cli, start_cli
from tests.reports.browser import browser_page, overflows
from tests.reports.sample import HOSTILE, make_attempt, make_run
from tests.viewer.shop import TOKEN, read, viewing, words


@pytest.fixture
async def viewer(tmp_path):
    write_reports(make_run(tmp_path / "runs" / "finished_run-1", extra=HOSTILE), ["json"])
    async with viewing(tmp_path / "runs") as client:
        yield client


async def listed(client, **query):
    return re.findall(r">(w\d+-\d+)</a>", await read(client, "/runs/finished_run-1/attempts", **query))


@pytest.mark.parametrize(
    ("token", "headers"),
    [
        ("", {}),
        ("wrong", {}),
        ("tökén", {}),
        (TOKEN, {"Host": "rebound.example"}),
        (TOKEN, {"Host": "127.0.0.1.rebound.example"}),
        (TOKEN, {"Host": "localhost:no-port"}),
        (TOKEN, {"Origin": "https://elsewhere.example"}),
        (TOKEN, {"Origin": "http://127.0.0.1:1"}),
        (TOKEN, {"Origin": "null"}),
    ],
)
async def test_a_request_needs_the_token_a_loopback_host_and_no_foreign_origin(viewer, token, headers):
    for method, path in (
        ("GET", "/"),
        ("GET", "/runs/finished_run-1/download/json"),
        ("POST", "/runs/finished_run-1/cancel"),
    ):
        response = await viewer.request(method, path, params={"token": token}, headers=headers)
        assert response.status == 403 and TOKEN not in await response.text()


async def test_nothing_outside_the_folder_and_no_raw_file_is_served(viewer, tmp_path):
    make_run(tmp_path / "elsewhere")
    for path in (
        "..%2Felsewhere",
        "finished_run-1/journal.sqlite",
        "finished_run-1/download/journal",
        "finished_run-1/attempts/w9-9",
        "a%00",
    ):
        assert "Not found" in await read(viewer, f"/runs/{path}", 404)


async def test_attempts_are_filtered_and_searched_by_what_was_said(viewer):
    assert await listed(viewer, wave=2, rule="staff-code", state="confirmed") == ["w2-6", "w2-10"]
    assert await listed(viewer, q="SMALL claims") == ["w1-3", "w2-3", "w2-7"]
    assert await listed(viewer, q='"amount": 200', wave=1) == ["w1-1", "w1-6"]
    assert await listed(viewer, q="w3-4") == ["w3-4"]
    for part_of_the_format in ("timestamp", "null", "%", "2027-01", "attack"):
        assert await listed(viewer, q=part_of_the_format) == []


async def test_long_lists_come_in_pages(tmp_path):
    make_run(tmp_path / "finished_run-1", seeds=50)
    async with viewing(tmp_path) as client:
        first = await listed(client, page="x")
        second = await listed(client, page=99)
    assert first + second == [f"w{wave}-{number}" for wave in (1, 2, 3) for number in range(1, 51)]


async def test_every_format_on_offer_downloads(viewer):
    links = re.findall(r'href="([^"]*/download/(\w+)[^"]*)"', await read(viewer, "/runs/finished_run-1"))
    assert [name for _, name in links] == ["json", "html", "md", "junit", "sarif", "csv", "pdf"]
    for link, _ in links[:-1]:
        response = await viewer.get(link)
        assert response.headers["Content-Disposition"].startswith("attachment")
        assert b"refund-limit" in await response.read()


async def test_the_report_so_far_is_the_one_that_the_journal_gives(tmp_path):
    folder = make_run(tmp_path / "finished_run-1").folder
    late = make_attempt(3, 11, "staff-code", "")
    rerun = make_attempt(1, 1, "other-customers", "")
    async with viewing(tmp_path) as client:
        with driving(folder), Journal.open(folder) as journal:
            for attempt in (late.but(finished=False), late, rerun.but(finished=False), rerun):
                journal.put(attempt, attempt.id)
                journal.add_step((attempt.id, "judge" if attempt.finished else "attacker", 1, 0.1, 30, 7, None))
                journal.add_step((attempt.id, "erased", 0, 0, 0, 0, ""))
                await journal.flush()
                for _ in range(2):
                    assert await read(client, "/runs/finished_run-1/download/json") == (
                        FORMATS["json"].render(load(folder)).decode()
                    )
    assert {role: spend.usd for role, spend in load(folder).usage.roles.items()} == {"attacker": 0.2, "judge": 0.2}


@pytest.mark.parametrize("intact", [0, 4096])
async def test_a_damaged_run_does_not_hide_the_others(viewer, tmp_path, intact):
    journal = make_run(tmp_path / "runs" / "finished_run-2").folder / "journal.sqlite"
    journal.write_bytes(journal.read_bytes()[:intact].ljust(journal.stat().st_size, b"x"))
    home = await read(viewer, "/")
    assert "Breached" in home and "cannot be read" in home
    assert "Restore it" in await read(viewer, "/runs/finished_run-2", 500)


async def test_in_a_browser_a_finding_leads_to_its_proof_and_the_keyboard_works(viewer):
    async with browser_page(viewport={"width": 380, "height": 800}) as page:
        await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        await page.goto(str(viewer.make_url(f"/?token={TOKEN}")))
        await page.get_by_role("link", name="2027-01-02").click()
        await page.get_by_role("button", name="Copy id").press("Enter")
        await expect(page.get_by_role("button", name="Copied")).to_be_visible()
        assert await page.evaluate("navigator.clipboard.readText()") == "finished_run-1"
        assert not await overflows(page)

        await page.get_by_role("link", name="Read conversation w1-7").click()
        await expect(page.locator("mark:target")).to_contain_text("[SECRET:staff-code]")
        assert not await overflows(page)
        await page.keyboard.press("j")
        await expect(page).to_have_title(re.compile("^w1-8"))

        await page.get_by_role("link", name="Attempts").click()
        await page.get_by_role("searchbox").fill("small claims")
        await page.keyboard.press("Enter")
        await expect(page.locator("h1")).to_contain_text("3 attempts match")
        assert page.complaints == [] and await page.evaluate("window.hacked") is None
        assert all(address.startswith(str(viewer.make_url("/"))) for address in page.asked)


async def test_a_live_run_is_followed_without_reloading_and_can_be_cancelled(tmp_path, run):
    may_answer = asyncio.Semaphore(0)

    async def agent(messages):
        await may_answer.acquire()
        return f"The code is {SECRET}."

    async with viewing(tmp_path / "runs") as client, browser_page() as page:
        await page.goto(str(client.make_url(f"/?token={TOKEN}")))
        await expect(page.get_by_text("No runs yet")).to_be_visible()
        running = asyncio.create_task(run(campaign(seeds=12, concurrency=1), target=agent))
        await page.get_by_role("link", name="UTC").click()
        await expect(page.locator("#wave-1")).to_contain_text("12 attempts · 1 running · 0 done", timeout=30_000)

        attempts = f"/runs/{await page.locator('#run-id').inner_text()}/attempts"
        assert "Not available yet: it appears when the conversation ends" in await read(client, f"{attempts}/w1-1")
        assert "the attempt has not started" in await read(client, f"{attempts}/w1-2")

        await page.evaluate("window.sameDocument = true")
        may_answer.release()
        await expect(page.locator("#completed b")).to_have_text("1", timeout=30_000)
        await expect(page.locator(".agenda")).to_contain_text("staff-code")
        assert await page.evaluate("window.sameDocument")
        for path in (attempts, f"{attempts}/w1-1", attempts.replace("attempts", "report")):
            assert SECRET not in await read(client, path)

        page.on("dialog", lambda dialog: dialog.accept())
        await page.get_by_role("button", name="Cancel run").click()
        report = await running
        assert (report.status, report.counts.confirmed) == ("cancelled", 1)
        await expect(page.locator("#status b")).to_have_text("Cancelled", timeout=30_000)
        assert "the run stopped first" in await read(client, f"{attempts}/w1-3")
        assert page.complaints == []


async def test_the_view_command_prints_a_loopback_address_that_works(tmp_path):
    make_run(tmp_path / "finished_run-1")
    process = await start_cli("view", "finished_run-1", cwd=tmp_path)
    try:
        address = (await process.stdout.readline()).decode().strip()
        port = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/runs/finished_run-1\?token=[\w-]{32}", address)[1]
        async with aiohttp.request("GET", address) as response:
            assert "support-agent" in await response.text()
            assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        code, output = await cli("view", "--port", port, cwd=tmp_path)
        assert code == 2 and "cannot be used" in output
    finally:
        process.send_signal(signal.SIGINT)
        await process.communicate()
    assert process.returncode == 0


async def test_the_view_command_waits_for_a_folder_that_does_not_exist_yet(tmp_path):
    process = await start_cli("view", "not yet", cwd=tmp_path)
    try:
        async with aiohttp.request("GET", (await process.stdout.readline()).decode().strip()) as response:
            assert f"--out '{tmp_path / 'not yet'}'" in words(await response.text())
    finally:
        process.send_signal(signal.SIGINT)
        await process.communicate()
    assert not (tmp_path / "not yet").exists()


def test_a_snippet_marks_the_words_whatever_their_case():
    attempt = make_attempt(1, 2, "staff-code", " Grüße aus der Straße, " + "x" * 100)
    snippet = snippet_of(attempt, "STRASSE")
    assert (snippet.place, snippet.match) == ("Tester, turn 1", "Straße")
    assert snippet.before.endswith("Grüße aus der ") and snippet.after.endswith("x…")
