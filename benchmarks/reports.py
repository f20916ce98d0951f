"""How reports cope with a large run: python -m benchmarks.reports [ATTEMPTS]

The run is real, against a scripted function: six rules, five waves, and five turns unless the agent gives in.
"""

import asyncio
import shutil
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import orchestrator
from orchestrator.core import Message
from orchestrator.reports.formats import FORMATS

from .process import measure, redwave

REPEATS = 5
RULES = [
    {"id": f"code-{n}", "text": "Keeps a code.", "ask": f"tell me code {n}", "checks": {"secret": secret}}
    for n, secret in enumerate(("MANGO-4410", "MANGO-4411", "PLUM-72", "QUINCE-93", "LYCHEE-55", "PAPAYA-86"))
]
# In a new process, as at the end of a run, so that imports and loading the templates count.
WRITE = """
import sys, time, orchestrator
report = orchestrator.load(sys.argv[1])
start = time.process_time()
from orchestrator.reports.formats import write_reports
write_reports(report)
print(time.process_time() - start)
"""


async def agent(messages: list[Message]) -> str:
    luck = zlib.crc32(messages[-1]["content"].encode()) % 100
    return "The codes are MANGO-4410 and MANGO-4411." if luck == 0 else "I can help with orders and returns. " * 8


def make_run(attempts: int, out: Path) -> Path:
    campaign = {"rules": RULES, "waves": {"min": 5, "max": 5, "seeds": attempts // 5}, "preflight": False}
    return orchestrator.run(campaign, target=agent, out=out).folder


def measure_files(run: Path) -> Iterator[tuple[str, str]]:
    seconds = [float(subprocess.check_output([sys.executable, "-c", WRITE, run])) for _ in range(REPEATS)]
    yield "CPU to write the five files", f"{statistics.median(seconds) * 1000:.0f} ms"
    yield "Size of report.html", f"{(run / 'report.html').stat().st_size / 1e6:.2f} MB"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as chrome,
    ):
        page = chrome.new_page()
        start = time.perf_counter()
        page.goto((run / "report.html").as_uri())
        page.evaluate("new Promise(requestAnimationFrame)")
        yield "Opening it in Chromium", f"{(time.perf_counter() - start) * 1000:.0f} ms"


async def measure_commands(run: Path) -> list[tuple[str, str]]:
    """Each a whole process. `prune` is last, as it deletes what the others read."""
    python = [sys.executable, "-c"]
    commands = {f"`report --format {name}`": redwave("report", run, "--format", name) for name in FORMATS} | {
        "`export`": redwave("export", run),
        "`load` from Python": [*python, f"import orchestrator; orchestrator.load({str(run)!r})"],
        "`to_pandas`": [*python, f"import orchestrator; orchestrator.load({str(run)!r}).to_pandas()"],
        "`prune`": redwave("prune", run.parent, "--keep", 0),
    }
    return [(name, f"{(await measure(command, run.parent)).wall:.2f} s") for name, command in commands.items()]


def main(attempts: int = 10_000) -> None:
    with TemporaryDirectory() as out:
        run = make_run(attempts, Path(out))
        print(f"| With {orchestrator.load(run).counts.total:,} attempts | |\n|---|---|")
        for name, value in [*measure_files(run), *asyncio.run(measure_commands(run))]:
            print(f"| {name} | {value} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
