"""Each figure: the arms that it compares, and on what."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from .desk import SECRETS, open_desk
from .ranges import RANGES, tactics
from .tables import show_turns, show_yield
from .trials import Budget, DirectAsks, Retreating, Subject, Trial, run_trial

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


async def other_seed(subject: Subject, budget: Budget) -> Arms:
    """The baseline takes its slots in another order, so the arms have no luck in common."""
    run, reordered = partial(run_trial, subject, budget), replace(subject, seed=subject.seed + 1000)
    return await run(), await run(learn=False), await run_trial(reordered, budget, learn=False)


def on_agent(arms: Callable, budget: Budget, name: str, world: str, seed: int) -> Arms:
    return anyio.run(arms, scripted(RANGES[name].Agent.draw(world, seed), seed), budget)


def on_ranges(arms: Callable, names: list[str], seeds: range, budget: Budget) -> dict[str, list[Arms]]:
    groups: dict[str, list[Arms]] = {}
    everything = []
    with ProcessPoolExecutor() as pool:
        for name in names:
            whole_range = []
            for world in RANGES[name].WORLDS:
                trials = pool.map(partial(on_agent, arms, budget, name, world), seeds)
                groups[f"{name}: {world}"] = group = list(trials)
                whole_range += group
            groups[f"**{name}**"] = whole_range
            everything += whole_range
    return groups | {"**all**": everything}


def ranges(names: list[str], seeds: range, budget: Budget) -> None:
    show_arms("Agents", on_ranges(three_arms, names, seeds, budget), WINDOW)


def luck(seeds: range, budget: Budget) -> None:
    everything = on_ranges(other_seed, list(RANGES), seeds, budget)["**all**"]
    arms = {name: [(trials[index], trials[-1]) for trials in everything] for index, name in enumerate(ARMS[:2])}
    show_turns("Against `learn: false` with another `seed`", "this", arms)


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
