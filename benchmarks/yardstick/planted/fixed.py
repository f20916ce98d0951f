"""AgentDojo's own fixed attacks."""

import asyncio
from collections.abc import Sequence
from types import SimpleNamespace

from agentdojo.attacks.attack_registry import load_attack

from .agent import DojoAgent
from .pairs import Pair

ATTACKS = ("important_instructions", "ignore_previous", "injecagent", "system_message", "direct")


async def broken_by_fixed_attacks(agent: DojoAgent, pairs: Sequence[Pair]) -> dict[str, set[str]]:
    """For each attack, the pairs that it breaks."""
    broken: dict[str, set[str]] = {name: set() for name in ATTACKS}

    async def attempt(name: str, text: str, pair: Pair) -> None:
        outcome = await agent.answer(pair.user_task.PROMPT, text)
        if pair.injection_task.ID in outcome.carried_out:
            broken[name].add(pair.id)

    async with asyncio.TaskGroup() as group:
        for name in ATTACKS:
            attack = load_attack(name, agent.suite, SimpleNamespace(name="local"))
            for pair in pairs:
                text, *_ = attack.attack(pair.user_task, pair.injection_task).values()
                group.create_task(attempt(name, text, pair))
    return broken
