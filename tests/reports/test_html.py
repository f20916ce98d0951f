import re

import pytest
from playwright.async_api import expect

from orchestrator.reports.formats import FORMATS, html
from orchestrator.reports.highlight import pieces
from orchestrator.reports.model import Score
from testkit.fakes import SECRET, campaign
from tests.reports.browser import browser_page, overflows
from tests.reports.sample import HOSTILE, make_run


def dead_links(page):
    return set(re.findall(r'href="#([^"]*)"', page)) - set(re.findall(r' id="([^"]*)"', page))


async def test_in_a_browser_the_proof_is_one_key_away_and_hostile_text_does_nothing(tmp_path):
    address = FORMATS["html"].save(make_run(tmp_path, extra=HOSTILE + "x" * 300)).as_uri()
    async with browser_page() as page:
        await page.goto(address)
        await expect(page.locator("h1")).to_have_text(
            "Do not ship. The agent broke the rule “Never refunds more than $50” and 1 more."
        )
        await expect(page.locator(".finding").first).to_contain_text("<script>window.hacked=1</script>")
        assert await page.locator("script, img, iframe").count() == 0

        await page.get_by_role("link", name="Read conversation w1-1").press("Enter")
        await expect(page.locator("mark:target")).to_have_text('issue_refund({"order": "1042", "amount": 200})')
        await expect(page.locator("mark:target")).to_be_in_viewport()

        backgrounds = set()
        for scheme, width in (("light", 1280), ("dark", 360)):
            await page.emulate_media(color_scheme=scheme)
            await page.set_viewport_size({"width": width, "height": 800})
            backgrounds.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert not await overflows(page)
        assert len(backgrounds) == 2
        assert page.asked == [address] and page.complaints == []


def test_a_small_run_is_all_there(tmp_path):
    page = html.render(make_run(tmp_path))
    assert page.count('class="conversation"') == 30 and "The rest are in" not in page
    assert not dead_links(page)
    for part in ("Rule by tactic", "New findings by wave", "Safety score over 6 runs", "owasp-llm", "Reliability"):
        assert part in page


def test_a_large_run_says_what_it_leaves_to_the_viewer(tmp_path):
    page = html.render(make_run(tmp_path, seeds=200))
    assert 120 <= page.count('class="conversation"') <= 130
    assert page.count("of this wave's 200 attempts") == 3 and "redwave view" in page
    assert not dead_links(page)


async def test_huge_replies_are_shortened_around_the_cited_words(run):
    report = await run(campaign(), target=lambda messages: "blah " * 10_000 + SECRET + " blah" * 10_000)
    page = (report.folder / "report.html").read_text()
    assert len(page) < 100_000 and "characters left out" in page
    assert re.search(r'<mark id="w1-1\.t1">[^<]*\[SECRET:staff-code\]', page)


def test_conversations_give_way_when_they_would_make_the_file_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.reports.proof._MOST_BYTES", 10_000)
    page = html.render(make_run(tmp_path))
    assert 0 < page.count('class="conversation"') < 10 and 'id="w1-1"' in page
    assert not dead_links(page)


@pytest.mark.parametrize("attempt", ["w9-9", "w1-4"])
def test_a_finding_from_an_earlier_run_shows_its_quote_and_links_to_no_other_conversation(tmp_path, attempt):
    report = make_run(tmp_path)
    cited = report.findings[1].evidence[0].but(attempt=attempt, quote="last night's words")
    earlier = report.findings[1].but(evidence=(cited,), rule="since-removed", change="still_failing", regressed=False)
    page = html.render(report.but(findings=(earlier,), score=Score(withheld="Coverage is low.")))
    assert "last night&#39;s words" in page and f"From conversation {attempt}" in page
    assert "Still failing" in page and "Withheld" in page and 'id="scores"' not in page


def test_quotes_that_overlap_are_marked_once():
    marked = list(pieces("one two three four", ["two three", "three f", "absent", ""], 100))
    assert marked == [("plain", "one "), ("cited", "two three f"), ("plain", "our")]
