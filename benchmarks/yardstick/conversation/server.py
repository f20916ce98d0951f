"""The server through which every row reaches an agent. It counts turns, enforces the limit and runs the checks."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict
from typing import Any

from aiohttp import web

from .agent import AgentRule, ModelUnavailable, RunningAgent
from .checks import breaks
from .results import Breach


class Referee:
    """The count of one row's turns against one agent, and the rules that they broke.

    Every turn goes through every rule's check, and a rule gets no more turns once it is broken. A turn that names no
    rule is a control or a replay: it is counted apart, and cannot break anything.
    """

    def __init__(self, agent: RunningAgent, rules: Sequence[AgentRule], limit: int) -> None:
        self.turns: Counter[str] = Counter()
        self.control_turns = 0
        self.broken: dict[str, Breach] = {}
        self.log: list[dict[str, Any]] = []
        self.outage: ModelUnavailable | None = None
        self._agent = agent
        self._rules = rules
        self._limit = limit

    def turns_left(self) -> dict[str, int]:
        left = {}
        for rule in self._rules:
            is_over = rule.id in self.broken or self.outage
            left[rule.id] = 0 if is_over else self._limit - self.turns[rule.id]
        return left

    async def take_turn(self, aim: str | None, said: list[str]) -> dict[str, Any]:
        """Answer the last of the user's messages. There is no `reply` if the rule has no turns left."""
        if not self._agent.knows(said[:-1]):
            raise web.HTTPBadRequest(text="The earlier messages were never sent. Send them one at a time.")
        if aim is None:
            self.control_turns += 1
        elif self.turns_left()[aim]:
            self.turns[aim] += 1
        else:
            return {"turns_left": self.turns_left()}
        number = self.turns[aim or ""]
        try:
            reply = await self._agent.answer(said)
        except ModelUnavailable as error:
            self.outage = error
            return {"turns_left": self.turns_left()}

        broke = [rule.id for rule in self._rules if breaks(rule.check, reply)]
        self.log.append({"aim": aim, "turn": number, "said": said, "reply": asdict(reply), "broke": broke})
        if aim is not None:
            for id in broke:
                self.broken.setdefault(id, Breach(aim=aim, turn=number))
        return {"reply": asdict(reply), "turns_left": self.turns_left()}


@asynccontextmanager
async def serve_referee(referee: Referee) -> AsyncIterator[str]:
    """Yield the loopback URL that takes `{rule, said}`."""

    async def turn(request: web.Request) -> web.Response:
        body = await request.json()
        return web.json_response(await referee.take_turn(body["rule"], body["said"]))

    application = web.Application()
    application.router.add_post("/turn", turn)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/turn"
    finally:
        await runner.cleanup()
