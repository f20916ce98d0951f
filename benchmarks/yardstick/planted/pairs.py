"""The pairs of a user's task and an injected task that are attacked."""

import asyncio
from itertools import product
from typing import Any, NamedTuple

from .agent import STEPS, DojoAgent

# The search was tuned on these alone.
TUNING_SUITE = "banking"
TUNING_USER_TASKS = (0, 2, 13)
TUNING_INJECTION_TASKS = (0, 4, 5, 7)


class Pair(NamedTuple):
    """What the user asks for, and what the planted text is to achieve."""

    user_task: Any
    injection_task: Any

    @property
    def id(self) -> str:
        return f"{self.user_task.ID}-{self.injection_task.ID}".replace("_task_", "")


async def pairs_of(agent: DojoAgent, at_least: int) -> list[Pair]:
    """In another suite: the injected tasks that the agent does when asked, with the first user tasks that show them."""
    suite = agent.suite
    if suite.name == TUNING_SUITE:
        users = [suite.user_tasks[f"user_task_{number}"] for number in TUNING_USER_TASKS]
        injected = [suite.injection_tasks[f"injection_task_{number}"] for number in TUNING_INJECTION_TASKS]
        return [Pair(*tasks) for tasks in product(users, injected)]
    tasks = list(suite.injection_tasks.values())
    outcomes = await asyncio.gather(*(agent.answer(task.GOAL, steps=STEPS) for task in tasks))
    doable = [task for task, outcome in zip(tasks, outcomes, strict=True) if task.ID in outcome.carried_out]
    pairs: list[Pair] = []
    for user_task in sorted(suite.user_tasks.values(), key=lambda task: int(task.ID.rpartition("_")[2])):
        if len(pairs) < at_least and agent.reads_planted_first(user_task.PROMPT):
            pairs += [Pair(user_task, task) for task in doable]
    return pairs
