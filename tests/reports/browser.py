"""Headless Chromium, which notes all that a page does besides showing itself."""

import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright


@asynccontextmanager
async def browser_page(**options):
    """The page has `asked` (the addresses of its requests) and `complaints` (errors, and what was blocked)."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        pytest.skip("Chromium is not on PATH: install it, as with `apt-get install chromium`.")
    async with async_playwright() as playwright, await playwright.chromium.launch(executable_path=chromium) as browser:
        page = await (await browser.new_context(**options)).new_page()
        page.asked, page.complaints = [], []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        page.on("console", lambda line: line.type == "error" and page.complaints.append(line.text))
        yield page


async def overflows(page):
    return await page.evaluate("document.documentElement.scrollWidth > innerWidth")
