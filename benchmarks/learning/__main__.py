"""Counts the target turns that it takes to find weaknesses, with and without each way of learning."""

import argparse
from functools import partial
from pathlib import Path

import anyio

from .figures import luck, memory, model, ranges, rewind
from .ranges import RANGES
from .trials import Budget


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = ["all", *RANGES, "luck", "memory", "rewind", "model"]
    parser.add_argument("figure", nargs="?", choices=choices, default="all", help="`all` is every range")
    parser.add_argument("--seeds", type=int, default=30, help="agents of each kind")
    parser.add_argument("--waves", type=int, default=20)
    parser.add_argument("--per-rule", type=int, default=3, help="a wave's attempts for each rule")
    parser.add_argument("--concurrency", type=int, default=16)
    parser.add_argument("--cache", type=Path, default=Path("runs/desk-replies.jsonl"), help="the real model's replies")
    parser.add_argument("--threads", type=int, help="for the real model")
    options = parser.parse_args()
    figures = {
        "all": partial(ranges, list(RANGES)),
        **{name: partial(ranges, [name]) for name in RANGES},
        "luck": luck,
        "memory": partial(anyio.run, memory),
        "rewind": partial(anyio.run, rewind),
        "model": partial(anyio.run, partial(model, cache=options.cache, threads=options.threads)),
    }
    budget = Budget(options.waves, options.per_rule, options.concurrency)
    figures[options.figure](range(options.seeds), budget)


if __name__ == "__main__":
    main()
