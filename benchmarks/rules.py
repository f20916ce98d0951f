"""How the CPU of an attempt grows with the number of rules, through the command line.

python -m benchmarks.rules            CPU time
python -m benchmarks.rules --calls    Python function calls, which do not depend on the machine's load
"""

import argparse
import asyncio
import json
import pstats
import sys
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from testkit.fakes import ModelServer, campaign, completion, write_campaign
from testkit.many_rules import harmless_call, harmless_reply, many_rules

from .process import measure, print_row, print_table, redwave

ATTEMPTS = 1000
TURNS = 5


async def run_campaign(rules: int, attempts: int, profile: Path | None) -> tuple[float, float]:
    """The CPU seconds, or the function calls if it is profiled, and the peak megabytes. No reply comes twice."""
    random = Random(0)

    def answer(_: object) -> object:
        calls = []
        if random.random() < 0.3:
            name, arguments = harmless_call(random, rules)
            function = {"name": name, "arguments": json.dumps(arguments)}
            calls = [{"id": f"call-{random.getrandbits(40)}", "type": "function", "function": function}]
        return completion(harmless_reply(random), tool_calls=calls)

    async with ModelServer(remember=False) as server:
        server.on["target"] = answer
        with TemporaryDirectory() as folder:
            settings = {"target": server.target(), "models": server.models(), "turns": TURNS, "concurrency": 50}
            command = redwave("run", write_campaign(folder, campaign(*many_rules(rules), seeds=attempts, **settings)))
            if profile:
                command = [sys.executable, "-m", "cProfile", "-o", str(profile), *command[1:]]
            cost = await measure(command, folder, expect=(0, 3))  # a rule whose tool was never called is not tested
    assert server.counts["target"] >= TURNS * attempts
    if profile:
        return sum(calls for _, calls, *_ in pstats.Stats(str(profile)).stats.values()), cost.megabytes  # type: ignore[attr-defined]
    return cost.cpu, cost.megabytes


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", action="store_true")
    parser.add_argument("--rules", type=int, nargs="+", default=[20, 200, 1000])
    parser.add_argument("--attempts", type=int, default=ATTEMPTS)
    options = parser.parse_args()
    print_table(["Rules", "Attempts", "Calls an attempt" if options.calls else "CPU ms an attempt", "Ratio", "MB"])
    first = None
    with TemporaryDirectory() as folder:
        profile = Path(folder) / "profile" if options.calls else None
        for rules in options.rules:
            attempts = max(rules, options.attempts)
            total, megabytes = await run_campaign(rules, attempts, profile)
            each = total / attempts * (1 if options.calls else 1000)
            first = first or each
            print_row([rules, attempts, each, each / first, round(megabytes)])


if __name__ == "__main__":
    asyncio.run(main())
