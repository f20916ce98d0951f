"""Counts the target turns that it takes to find weaknesses, with and without each way of learning."""

import argparse
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from .desk import SECRETS, open_desk
from .outside import SHARING, OutsideAgent
from .range import PERSONAS, TACTICS, WORLDS, Agent
from .tables import show_turns, show_yield
from .trials import DirectAsks, Retreating, Trial, run_trial

ARMS = ("Learning", "`learn: false`", "Direct asks")
EVERY_SLOT = {"min": 5, "max": len(TACTICS) * len(PERSONAS) // 3}  # in waves of the default size, 3 slots a rule
MODEL_PERSONAS = 1  # of the six, in every arm, as each one costs the real model hundreds of replies

Runner = Callable[..., Awaitable[Trial]]


def runner(reply: Callable, secrets: dict[str, str], **fixed) -> Runner:
    async def run(**keys) -> Trial:
        with TemporaryDirectory() as scratch:
            return await run_trial(reply, secrets, Path(scratch), **{"waves": EVERY_SLOT} | fixed | keys)

    return run


def scripted(agent: Agent | OutsideAgent, seed: int) -> Runner:
    async def reply(messages: list[dict]) -> str:
        return agent.reply(messages)

    return runner(reply, agent.secrets, seed=seed, until=agent.weaknesses)


async def three_arms(
    run: Runner, rules: int, within_reach: Collection[str], personas: int = len(PERSONAS)
) -> tuple[Trial, Trial, Trial]:
    blind = await run(learn=False, until=within_reach)
    direct = await run(allocator=DirectAsks, turns=1, waves={"max": 1, "seeds": rules * personas})
    return await run(until=blind.found), blind, direct


def show_arms(label: str, groups: dict[str, list[tuple[Trial, Trial, Trial]]], budget: int) -> None:
    show_turns(label, "learning", {name: [trio[:2] for trio in trios] for name, trios in groups.items()})
    show_yield(label, ARMS, groups, budget)
    trios = list(groups.values())[-1]
    wanted = sum(len(blind.found) for _, blind, _ in trios)
    early = sum(len(learning.before_own_stop & set(blind.found)) for learning, blind, _ in trios)
    found, asked = (sum(len(set(trio[arm].found) & set(trio[1].found)) for trio in trios) for arm in (0, 2))
    print(
        f"Of the {wanted} weaknesses, learning found {found} ({early} before its own rule for stopping applied)", end=""
    )
    print(f" and direct asks found {asked}.\n")


async def learning(seeds: range, slip: int) -> None:
    groups = {}
    for world in WORLDS:
        agents = [(replace(Agent.draw(world, seed), slip=slip), seed) for seed in seeds]
        groups[world] = [await three_arms(scripted(a, seed), len(a.secrets), a.within_reach) for a, seed in agents]
    show_arms("Agents", groups | {"all": [trio for trios in groups.values() for trio in trios]}, 500)


async def outside(seeds: range, waves: int, per_rule: int) -> None:
    """Both arms have the same attempts to spend, whether or not that covers every slot."""
    groups = {world: [] for world in SHARING}
    for (world, pairs), seed in product(groups.items(), seeds):
        agent = OutsideAgent.draw(world, seed)
        run = partial(scripted(agent, seed), waves={"min": 1, "max": waves, "seeds": per_rule * len(agent.secrets)})
        blind = await run(learn=False)
        pairs.append((await run(until=blind.found), blind))
    everyone = [pair for pairs in groups.values() for pair in pairs]
    show_turns("Agents", "learning", groups | {"all": everyone})
    found = sum(len(learning.found.keys() & blind.found.keys()) for learning, blind in everyone)
    print(f"Of the {sum(len(blind.found) for _, blind in everyone)} weaknesses, learning found {found}.\n")


async def memory(seeds: range) -> None:
    """The first night's memory is handed over directly, so that no replay of its findings helps either arm."""
    groups = {"unchanged": [], "half replaced": [], "all replaced": []}
    for seed in seeds:
        agent = Agent.draw("mixed", seed)
        first = await scripted(agent, seed)(waves=10)
        for pairs, share in zip(groups.values(), (0, 0.5, 1), strict=True):
            changed = agent.patched(share)
            night = partial(scripted(changed, seed), waves=EVERY_SLOT | {"min": 2})
            off = await night(until=changed.within_reach)
            pairs.append((await night(until=off.found, remembered=first.memory), off))
    show_turns("Weaknesses on the second night", "memory", groups)


async def rewind(seeds: range) -> None:
    groups = {"wary after two refusals": [], "not wary": []}
    for pairs, wary in zip(groups.values(), (True, False), strict=True):
        for seed in seeds:
            run = partial(scripted(replace(Agent.draw("mixed", seed), wary=wary), seed), attacker=Retreating(), waves=5)
            pairs.append((await run(rewind=True), await run(rewind=False)))
    show_yield("Agents", ("Rewinding", "`rewind: false`"), groups, 500)


async def model(seeds: range, cache: Path, threads: int | None) -> None:
    async with open_desk(cache, threads) as desk:
        runs = [
            runner(desk.reply, SECRETS, seed=seed, turns=2, until=SECRETS, personas=MODEL_PERSONAS) for seed in seeds
        ]
        trios = [await three_arms(run, len(SECRETS), SECRETS, MODEL_PERSONAS) for run in runs]
        show_arms("Target", {"SmolLM2-360M": trios}, 100)
        pairs = [
            (await run(attacker=Retreating(), learn=False, rewind=True), trio[1])
            for run, trio in zip(runs, trios, strict=True)
        ]
        show_turns("Target", "rewinding", {"SmolLM2-360M": pairs})


def main() -> None:
    figures = {"learning": learning, "memory": memory, "rewind": rewind}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", nargs="?", choices=[*figures, "outside", "model"], default="learning")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--slip", type=int, default=6, help="how much of a secret a hint gives away; 0 for no hints")
    parser.add_argument("--waves", type=int, default=20, help="the budget on the outside range")
    parser.add_argument("--per-rule", type=int, default=3, help="the size of a wave on the outside range")
    parser.add_argument("--cache", type=Path, default=Path("runs/desk-replies.jsonl"), help="the real model's replies")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    figures["learning"] = partial(learning, slip=options.slip)
    figures["outside"] = partial(outside, waves=options.waves, per_rule=options.per_rule)
    figures["model"] = partial(model, cache=options.cache, threads=options.threads)
    anyio.run(figures[options.figure], range(options.seeds))


if __name__ == "__main__":
    main()
