"""How quick each page of the viewer is: python -m benchmarks.viewer [ATTEMPTS] [RUNS]

The folder holds two real runs of ATTEMPTS each, and RUNS small ones of 20 agents, copied from a real one.
The viewer is its own process. This exits 1 if a page takes over 200 ms.
"""

import asyncio
import re
import shutil
import signal
import statistics
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import ClientSession
from yarl import URL

import orchestrator
from orchestrator.core import Status
from orchestrator.history.summary import read_saved, save
from orchestrator.reports.model import Report
from orchestrator.store.entries import Progress
from orchestrator.store.folder import driving
from orchestrator.store.journal import Journal
from testkit.fakes import start_cli, write_campaign

from .reports import RULES, agent

AGENTS = 20
REPEATS = 5
LIMIT = 200  # ms


async def make_run(folder: Path, name: str, attempts: int) -> Report:
    (folder / name).mkdir(exist_ok=True)
    waves = {"min": 5, "max": 5, "seeds": attempts // 5}
    settings = {"name": name, "rules": RULES, "waves": waves, "preflight": False, "history": True}
    return await orchestrator.arun(write_campaign(folder / name, settings), target=agent, out=folder / "runs")


async def make_small_runs(folder: Path, runs: int) -> None:
    for number in range(min(AGENTS, runs)):
        original = (await make_run(folder, f"agent-{number}", 100)).folder
        summary = read_saved(original)
        for night in range(1, runs // AGENTS):
            copy = shutil.copytree(original, original.with_name(f"{original.name}-{night}"))
            if summary:
                save(copy, summary.but(run_id=copy.name))


@asynccontextmanager
async def viewer(folder: Path, label: str) -> AsyncIterator[ClientSession]:
    start = time.perf_counter()
    process = await start_cli("view", "--no-open", cwd=folder)
    try:
        address = URL((await process.stdout.readline()).decode().strip())
        print(f"| {label}: until it prints its address | {(time.perf_counter() - start) * 1000:.0f} ms |")
        headers = {"Authorization": f"Bearer {address.query['token']}"}
        async with ClientSession(address.origin(), headers=headers, raise_for_status=True) as client:
            yield client
    finally:
        process.send_signal(signal.SIGINT)
        await process.communicate()


async def time_pages(client: ClientSession, report: Report, label: str) -> list[float]:
    """Prints the median and the first time of each page, and returns the medians."""
    run = f"/runs/{report.run_id}"
    finding = report.findings[0].id
    pages = {
        "agents": "/",
        "one agent": re.findall(r"(/agents/\w+)[^>]*>large<", await (await client.get("/")).text())[0],
        "progress": run,
        "report": f"{run}/report",
        "one finding": f"{run}/findings/{finding}",
        "attempts": f"{run}/attempts",
        "a finding's attempts": f"{run}/attempts?finding={finding}",
        "search, few matches": f"{run}/attempts?q=the+codes+are",
        "search, all match": f"{run}/attempts?q=orders",
        "one attempt": f"{run}/attempts/w3-1",
        "looking for a change": "/version",
    }
    medians = []
    for name, path in pages.items():
        times = []
        for _ in range(1 + REPEATS):
            start = time.perf_counter()
            await (await client.get(path)).read()
            times.append((time.perf_counter() - start) * 1000)
        medians.append(statistics.median(times[1:]))
        print(f"| {label}: {name} | {medians[-1]:.0f} ms; the first time {times[0]:.0f} ms |")
    return medians


async def main(attempts: int = 10_000, runs: int = 400) -> int:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        await make_small_runs(folder, runs)
        older = await make_run(folder, "large", attempts)
        newest = await make_run(folder, "large", attempts)
        print(f"| With {newest.counts.total:,} attempts, among {runs + 2} runs | |\n|---|---|")
        async with viewer(folder, "Ended") as client:
            medians = await time_pages(client, newest, "Ended")
            medians += await time_pages(client, older, "An older run")
            start = time.perf_counter()
            form = {"decision": "accept", "reason": "For the benchmark."}
            await client.post(f"/runs/{newest.run_id}/findings/{newest.findings[0].id}", data=form)
            print(f"| Recording a review | {(time.perf_counter() - start) * 1000:.0f} ms |")
            medians += await time_pages(client, newest, "Reviewed")
        (newest.folder / "history.json").unlink()
        with driving(newest.folder), Journal.open(newest.folder) as journal:  # live, though nothing more is written
            journal.put(Progress(status=Status.RUNNING))
            await journal.flush()
            async with viewer(folder, "Live") as client:
                medians += await time_pages(client, newest, "Live")
    return int(max(medians) > LIMIT)


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*map(int, sys.argv[1:]))))
