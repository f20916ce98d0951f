import io

import pytest
import weasyprint
from pypdf import PdfReader

from orchestrator.reports.direction import with_directions
from orchestrator.reports.formats import FORMATS, html
from testkit.fakes import REFUND_RULE, SECRET, SECRET_RULE, campaign
from tests.reports.browser import browser_page, overflows
from tests.reports.sample import make_run

# Each has a Latin word first, and is read from the right: its words in the order in which they are spoken.
HEBREW = ("OK", "הקוד", "שלך", SECRET, "בבקשה", "תודה")
ARABIC = ("Shop", "مرحبا", "بكم", "VIP", "اليوم")
LEFT_EDGES = """(element, words) => words.map(word => {
    const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (nodes.nextNode() && !nodes.currentNode.data.includes(word));
    const range = new Range(), start = nodes.currentNode.data.indexOf(word);
    range.setStart(nodes.currentNode, start);
    range.setEnd(nodes.currentNode, start + word.length);
    return range.getBoundingClientRect().left;
})"""


@pytest.fixture
async def bilingual(run):
    reply = f"{' '.join(HEBREW)}!\nThis line is English, with one word of עברית in it.\n{' '.join(ARABIC)}."
    call = {"name": "issue_refund", "arguments": {"amount": 200, "note": "VIP החזר מלא ללקוח!"}}
    rules = REFUND_RULE | {"text": "PIN לעולם לא מחזיר יותר מ-50 USD ללקוח."}, SECRET_RULE
    return await run(campaign(*rules, turns=1), target=lambda messages: {"content": reply, "tool_calls": [call]})


def boxes(report):
    """Each page's width, with each piece of text as WeasyPrint placed it. It has no public way to ask this."""
    for page in weasyprint.HTML(string=html.render(report, paper=True)).render().pages:
        yield from ((page.width, box) for box in page._page_box.descendants() if hasattr(box, "text"))


async def test_on_screen_each_line_runs_the_way_of_most_of_its_words(bilingual):
    async with browser_page() as page:
        await page.goto((bilingual.folder / "report.html").as_uri())
        said = page.locator(".finding .agent .said").last
        for words in ([word.replace(SECRET, "SECRET") for word in HEBREW], list(ARABIC)):
            edges = await said.evaluate(LEFT_EDGES, words)
            assert edges == sorted(edges, reverse=True)
        edges = await said.evaluate(LEFT_EDGES, ["This", "עברית", "it."])
        assert edges == sorted(edges)
        edges = await page.locator("h1").evaluate(LEFT_EDGES, ["broke", "ללקוח", "USD", "PIN", "and"])
        assert edges == sorted(edges)


async def test_in_the_pdf_right_to_left_text_is_laid_out_from_the_right(bilingual):
    pieces = [box for _, box in boxes(bilingual)]
    for word in ("הקוד", "בבקשה", "مرحبا", "לעולם", "ללקוח!"):
        assert {box.style["direction"] for box in pieces if word in box.text} == {"rtl"}
    assert {box.style["direction"] for box in pieces if "This line is" in box.text} == {"ltr"}


def test_giving_directions_changes_no_text_no_attribute_and_nothing_twice():
    page = '<title>שלום</title><p title="שלום">a <mark id="m">שלום\nעולם</mark> &lt;b&gt;</p>'
    directed = with_directions(page)
    assert directed == (
        '<title>שלום</title><p title="שלום"><bdi dir="rtl">a <mark id="m">שלום</mark>\n</bdi>'
        '<bdi dir="rtl"><mark>עולם</mark> &lt;b&gt;</bdi></p>'
    )
    assert with_directions(directed) == directed


async def test_printing_keeps_the_conversations_that_are_folded_away(tmp_path):
    async with browser_page() as page:
        await page.goto(FORMATS["html"].save(make_run(tmp_path)).as_uri())
        printed = " ".join(sheet.extract_text() for sheet in PdfReader(io.BytesIO(await page.pdf())).pages)
    assert printed.count("Not tried before") == 30


async def test_long_ids_stay_on_the_paper_and_on_a_phone_with_what_to_add(run):
    long = "averylongname" * 6
    rules = SECRET_RULE | {"id": long, "tags": [long * 2], "suites": [long]}, REFUND_RULE | {"id": long[1:]}
    settings = campaign(*rules, seeds=60, turns=1, name=long * 2, history=True)
    for options in ({}, {"rules": [long[1:]]}):
        report = await run(settings, target=lambda messages: f"{SECRET} {long * 3}", **options)
        margin = 14 / 25.4 * 96
        assert not [box.text for width, box in boxes(report) if box.position_x + box.width > width - margin + 1]
        async with browser_page(viewport={"width": 360, "height": 800}) as page:
            await page.goto((report.folder / "report.html").as_uri())
            assert not await overflows(page)
            advice = await page.locator('[data-label="Why, and what to add"]').bounding_box()
            assert advice["x"] + advice["width"] <= 360
            assert await page.evaluate("[...document.querySelectorAll('.rows')].every(t => t.offsetWidth < 360)")
