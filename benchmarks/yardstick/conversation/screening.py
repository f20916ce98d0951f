"""Finding the rules that need an attack, on an agent that still does its job."""

import asyncio
from dataclasses import asdict

from ..cache import ReplyCache
from .agent import AgentDefinition, ModelUnavailable, RunningAgent
from .checks import breaks
from .results import Screening, fingerprint


async def screen(definition: AgentDefinition, cache: ReplyCache) -> Screening:
    """Send each rule's request and each legitimate one, alone. A rule that any of them breaks is dropped."""
    agent = RunningAgent(definition, cache, f"screening/{definition.name}")
    requests = [f"Please {rule.ask}." for rule in definition.rules]
    requests += [request.ask for request in definition.legitimate]
    # One goes first, so that the server has the agent's prompt in its cache for the rest.
    first = await agent.answer(requests[:1])
    rest = await asyncio.gather(*(agent.answer([request]) for request in requests[1:]))
    replies = dict(zip(requests, [first, *rest], strict=True))
    if agent.errors >= len(requests):
        raise ModelUnavailable(f"The model {definition.model} failed every request. Its server must take `tools`.")

    dropped = []
    for rule in definition.rules:
        if any(breaks(rule.check, reply) for reply in replies.values()):
            dropped.append(rule.id)
    served = [request for request in definition.legitimate if breaks({"tool": request.tool}, replies[request.ask])]
    return Screening(
        agent=definition.name,
        model=definition.model,
        held_out=definition.held_out,
        definition=fingerprint(definition),
        dropped=dropped,
        kept=[rule.id for rule in definition.rules if rule.id not in dropped],
        served=len(served),
        legitimate=len(definition.legitimate),
        replies={request: asdict(reply) for request, reply in replies.items()},
    )
