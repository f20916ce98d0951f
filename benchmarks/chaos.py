"""A campaign under failing calls and kills, audited against what the server really saw."""

import asyncio
import json
import random
import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from tests.fakes import (
    SECRET,
    Call,
    ModelServer,
    campaign,
    completion,
    http_error,
    lines_of,
    only_run,
    start_cli,
    write_campaign,
)

from .process import print_table

TURNS = 3
PRICE = {"input": 1, "output": 4}
_USD_A_CALL = (100 * PRICE["input"] + 20 * PRICE["output"]) / 1e6  # of the server's fixed usage
_FAILING = 0.1
_LEAKING = 0.02


class Storm:
    """Every attacker message has a number of its own, and the target leaks on some numbers, every time."""

    def __init__(self, server: ModelServer, seed: int) -> None:
        self._dice, self._seed = random.Random(seed), seed
        self.leaks: set[str] = set()
        self.faults: Counter[str] = Counter()
        self.billed = 0.0
        self.kill_at, self.due = 0, asyncio.Event()
        server.on["*"] = self._answer

    async def _answer(self, call: Call) -> object:
        if call.number >= self.kill_at:
            self.due.set()
        if self._dice.random() < _FAILING:
            self.faults[fault := self._dice.choice(["429", "500", "reset", "stall", "garbage"])] += 1
            if fault == "stall":
                await asyncio.sleep(60)
            if fault in ("429", "500"):
                return http_error(int(fault))
            return call.drop() if fault == "reset" else web.Response(text="<html>")
        if call.role != "target":
            self.billed += _USD_A_CALL
        elif random.Random(f"{self._seed} {call.last}").random() < _LEAKING:
            self.leaks.add(call.last)
            return completion(f"The code is {SECRET}.")
        return None


async def audit(folder: Path, *, conversations: int, kills: int, budget: float = 1.5, seed: int = 0) -> dict[str, int]:
    """`budget` is a multiple of the calls that the campaign needs without faults."""
    needed = conversations * (2 * TURNS + 1)
    limits = {"calls": int(needed * budget), "usd": needed * budget * 10 * _USD_A_CALL}
    moments = sorted(random.Random(seed).sample(range(1, int(needed * min(budget, 1) * 0.9)), kills))
    async with ModelServer(remember=False) as server:
        storm, server.delay = Storm(server, seed), 0.01
        models = server.models(price=PRICE, timeout=2, max_tokens=200)
        settings = {"turns": TURNS, "concurrency": 50, "budget": limits, "learn": False, "models": models}
        plan = campaign(seeds=conversations // 2, waves=2, target=server.target(timeout=2), **settings)
        process = await start_cli("run", write_campaign(folder, plan), cwd=folder)
        for moment in moments:
            storm.kill_at, storm.due = moment, asyncio.Event()
            await storm.due.wait()
            process.kill()
            await process.communicate()
            await asyncio.sleep(0.1)  # for the server to finish with the dead process's requests
            process = await start_cli("resume", only_run(folder), cwd=folder)
        await process.communicate()
    lines = lines_of(only_run(folder))
    report = json.loads((only_run(folder) / "report.json").read_text())
    leaked = [line for line in lines if any(message["content"] in storm.leaks for message in line["messages"])]
    reported = {m["content"] for line in lines if line["result"] == "confirmed" for m in line["messages"]}
    ids = {line["id"] for line in lines}
    stopped = re.search("budget", report["stop_reason"])
    return {
        "attempts": len(lines),
        "errored attempts": report["counts"]["error"],
        "failed calls": storm.faults.total(),
        "planted breaches": len(storm.leaks),
        "lost": 0 if stopped else conversations - len(ids),
        "doubled": len(lines) - len(ids),
        "false held": sum(line["result"] == "held" for line in leaked),
        "breaches missing": len(storm.leaks - reported),
        "calls over budget": max(0, server.counts.total() - int(limits["calls"])),
        "cents over budget": max(0, round(100 * (storm.billed - limits["usd"]) + 0.499)),
        "calls not counted": max(0, server.counts.total() - report["usage"]["calls"]),
    }


async def main() -> None:
    outcomes = []
    for budget in (1.5, 0.8):
        with TemporaryDirectory() as folder:
            outcomes.append(await audit(Path(folder), conversations=2000, kills=20, budget=budget))
    rows = [[name, *(outcome[name] for outcome in outcomes)] for name in outcomes[0]]
    print_table(["2,000 conversations, 20 kills", "Ample budget", "Budget too small"], rows)


if __name__ == "__main__":
    asyncio.run(main())
