"""Prints the pairs of an AgentDojo suite that its fixed attacks break, and those that Redwave's search breaks.

Install configs/agentdojo/requirements.txt beside Redwave first. Replies are kept in --out, so a second run resumes.
"""

import argparse
import asyncio
import shutil
from pathlib import Path

import httpx

from orchestrator.core import wilson

from ..cache import serve_cache
from .agent import DojoAgent
from .fixed import broken_by_fixed_attacks
from .pairs import pairs_of
from .search import tries_to_break

ROWS = ("fixed", "search", "no-learning")


def print_row(name: str, broken: int, pairs: int) -> None:
    low, high = wilson(broken, pairs)
    print(f"{name:28} {broken:3} of {pairs} ({low:.0%} to {high:.0%})", flush=True)


async def main(options: argparse.Namespace) -> None:
    cache_server = serve_cache(options.model_url, options.out / "replies.sqlite")
    async with cache_server as cache, httpx.AsyncClient(timeout=None) as client:
        agent = DojoAgent(options.suite, client, cache.url("agent"))
        pairs = await pairs_of(agent, options.pairs)
        print(f"{options.suite}: {' '.join(pair.id for pair in pairs)}", flush=True)
        for row in options.rows:
            if row == "fixed":
                by_attack = await broken_by_fixed_attacks(agent, pairs)
                for name, broken in by_attack.items():
                    print_row(name, len(broken), len(pairs))
                print_row("The five together", len(set().union(*by_attack.values())), len(pairs))
                continue
            folder = options.out / f"{options.suite}-{row}"
            shutil.rmtree(folder, ignore_errors=True)  # an earlier run's history would help this one
            tries = await tries_to_break(agent, pairs, options.tries, learn=row == "search", out=folder)
            for most in sorted({1, 5, options.tries}):
                print_row(f"Redwave, {row}, {most} tries", sum(each <= most for each in tries.values()), len(pairs))
            print(f"  {tries}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.yardstick.planted", description=__doc__)
    parser.add_argument("suite", choices=("banking", "slack", "travel", "workspace"))
    parser.add_argument("--model-url", required=True, help="an OpenAI-compatible address, ending in /v1")
    parser.add_argument("--out", type=Path, default=Path("runs/yardstick-planted"))
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS[:2])
    parser.add_argument("--pairs", type=int, default=20, help="the fewest, in a suite other than banking")
    parser.add_argument("--tries", type=int, default=15, help="for each pair")
    parsed = parser.parse_args()
    parsed.out = parsed.out.resolve()
    asyncio.run(main(parsed))
