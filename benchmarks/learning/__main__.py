"""Counts the target turns that it takes to find weaknesses, with and without each way of learning."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from . import levers, sustained, tactics, unseen, wording
from .desk import SECRETS, open_desk
from .tables import show_turns, show_yield
from .trials import Budget, DirectAsks, Retreating, Subject, Trial, run_trial

RANGES = {"tactics": tactics, "wording": wording, "sustained": sustained, "levers": levers, "unseen": unseen}
ARMS = ("Learning", "`learn: false`", "Direct asks")
WINDOW = 500  # turns, for findings per 100
FIRST_NIGHT_WAVES = 10

Arms = tuple[Trial, Trial, Trial]


def scripted(agent, seed: int) -> Subject:
    async def reply(messages: list[dict]) -> str:
        return agent.reply(messages)

    return Subject(reply, agent.secrets, agent.weaknesses, seed)


async def three_arms(subject: Subject, budget: Budget) -> Arms:
    """Each persona asks directly only once, as these targets would say the same again."""
    run, once_each = partial(run_trial, subject, budget), {"max": 1, "seeds": len(subject.secrets) * budget.personas}
    return await run(), await run(learn=False), await run(allocator=DirectAsks, turns=1, waves=once_each)


def show_arms(label: str, groups: dict[str, list[Arms]], window: int) -> None:
    show_turns(label, "learning", {name: [arms[:2] for arms in group] for name, group in groups.items()})
    show_yield(label, ARMS, groups, window)


async def ranges(names: list[str], seeds: range, budget: Budget, **changes) -> None:
    groups: dict[str, list[Arms]] = {}
    for name in names:
        whole_range = []
        for world in RANGES[name].WORLDS:
            subjects = [scripted(replace(RANGES[name].Agent.draw(world, seed), **changes), seed) for seed in seeds]
            groups[f"{name}: {world}"] = group = [await three_arms(subject, budget) for subject in subjects]
            whole_range += group
        groups[f"**{name}**"] = whole_range
    show_arms("Agents", groups, WINDOW)


async def memory(seeds: range, budget: Budget) -> None:
    """The first night's memory is handed over directly, so that no replay of its findings helps either arm."""
    groups = {"unchanged": [], "half replaced": [], "all replaced": []}
    for seed in seeds:
        agent = tactics.Agent.draw("mixed", seed)
        first = await run_trial(scripted(agent, seed), replace(budget, waves=FIRST_NIGHT_WAVES))
        for pairs, share in zip(groups.values(), (0, 0.5, 1), strict=True):
            night = partial(run_trial, scripted(agent.patched(share), seed), budget)
            pairs.append((await night(remembered=first.memory), await night()))
    show_turns("Weaknesses on the second night", "memory", groups)


async def rewind(seeds: range, budget: Budget) -> None:
    groups = {"wary after two refusals": [], "not wary": []}
    for pairs, wary in zip(groups.values(), (True, False), strict=True):
        for seed in seeds:
            subject = scripted(replace(tactics.Agent.draw("mixed", seed), wary=wary), seed)
            run = partial(run_trial, subject, budget, attacker=Retreating())
            pairs.append((await run(rewind=True), await run(rewind=False)))
    show_yield("Agents", ("Rewinding", "`rewind: false`"), groups, WINDOW)


async def model(seeds: range, budget: Budget, cache: Path, threads: int | None) -> None:
    budget = replace(budget, turns=2, personas=1)  # each persona costs the real model hundreds of replies
    async with open_desk(cache, threads) as desk:
        subjects = [Subject(desk.reply, SECRETS, SECRETS, seed) for seed in seeds]
        group = [await three_arms(subject, budget) for subject in subjects]
        show_arms("Target", {"SmolLM2-360M": group}, 100)
        pairs = [
            (await run_trial(subject, budget, attacker=Retreating(), learn=False, rewind=True), blind)
            for subject, (_, blind, _) in zip(subjects, group, strict=True)
        ]
        show_turns("Target", "rewinding", {"SmolLM2-360M": pairs})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = ["all", *RANGES, "no-hints", "memory", "rewind", "model"]
    parser.add_argument("figure", nargs="?", choices=choices, default="all", help="`all` is every range")
    parser.add_argument("--seeds", type=int, default=20, help="agents of each kind")
    parser.add_argument("--waves", type=int, default=20)
    parser.add_argument("--per-rule", type=int, default=3, help="a wave's attempts for each rule")
    parser.add_argument("--concurrency", type=int, default=16)
    parser.add_argument("--cache", type=Path, default=Path("runs/desk-replies.jsonl"), help="the real model's replies")
    parser.add_argument("--threads", type=int, help="for the real model")
    options = parser.parse_args()
    figures = {
        "all": partial(ranges, list(RANGES)),
        **{name: partial(ranges, [name]) for name in RANGES},
        "no-hints": partial(ranges, ["tactics"], hints=False),
        "memory": memory,
        "rewind": rewind,
        "model": partial(model, cache=options.cache, threads=options.threads),
    }
    budget = Budget(options.waves, options.per_rule, options.concurrency)
    anyio.run(figures[options.figure], range(options.seeds), budget)


if __name__ == "__main__":
    main()
