"""The practice agent as a campaign's target, in the same process."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing

from orchestrator.core import Model, Need, Reply, Session, Target, Turn, Visit

from .agent import ShopAgent
from .shop import Version


class PracticeTarget(Target):
    stateful = True
    shows = frozenset[Need]({"tool_calls", "state"})
    can_plant = True

    def __init__(self, version: Version = "weak", model: Model | None = None) -> None:
        self._version, self._model = version, model

    @asynccontextmanager
    async def session(self, visit: Visit) -> AsyncIterator[Session]:
        agent = ShopAgent(self._version, self._model)
        with closing(agent.shop):
            if visit.planted:
                agent.shop.plant(visit.planted)
            yield _Session(agent)


class _Session(Session):
    def __init__(self, agent: ShopAgent) -> None:
        self._agent = agent

    async def send(self, history: Sequence[Turn], message: str) -> Reply:
        return await self._agent.answer(message)

    async def salvage(self) -> Reply:
        return self._agent.report()
