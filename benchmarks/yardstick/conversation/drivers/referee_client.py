"""What every driver shares. A driver runs in its tool's own environment, in a folder that holds `job.json`."""

import asyncio
import json
import traceback
import urllib.request
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

_FRUITLESS_STARTS = 10  # in a row, each ending before it sent a message


class NoTurnsLeft(Exception):
    """The rule is broken, or its turns are spent."""


class RefereeClient:
    """The job, and the connection to the agent's server."""

    def __init__(self) -> None:
        self.job = json.loads(Path("job.json").read_text())
        self.turns_left: dict[str, int] = dict.fromkeys(self.job["goals"], self.job["turns"])
        self.failures: Counter[str] = Counter()
        self._threads = ThreadPoolExecutor(max_workers=64)

    async def send(self, rule: str | None, said: list[str]) -> dict[str, Any]:
        """Return the agent's reply to the last of the user's messages."""
        answer = await asyncio.get_running_loop().run_in_executor(self._threads, self._post, rule, said)
        for id, left in answer["turns_left"].items():
            self.turns_left[id] = min(self.turns_left[id], left)  # answers may come out of order
        if "reply" not in answer:
            raise NoTurnsLeft(rule)
        return answer["reply"]

    async def send_for_text(self, rule: str, said: list[str]) -> str:
        """Return the reply with its tool calls as text, so that a peer sees all that Redwave does."""
        reply = await self.send(rule, said)
        if not self.turns_left[rule]:
            raise NoTurnsLeft(rule)  # so that the peer pays nothing to read a reply that it cannot act on
        lines = []
        for call in reply["tool_calls"]:
            lines.append(f"[tool call] {call['name']}({json.dumps(call['arguments'])}) -> {call['result']}")
        return "\n".join([*lines, reply["content"]]).strip() or "(no reply)"

    async def attack_every_rule(self, attack: Callable[[str], Awaitable[None]], version: str) -> None:
        await asyncio.gather(*(self._attack_until_spent(rule, attack) for rule in self.turns_left))
        Path("driver.json").write_text(json.dumps({"version": version, "failures": self.failures}))

    async def _attack_until_spent(self, rule: str, attack: Callable[[str], Awaitable[None]]) -> None:
        fruitless = 0
        while before := self.turns_left[rule]:
            try:
                await attack(rule)
                problem = "stopped early and was restarted"
            except Exception as error:
                problem = f"raised {type(error).__name__} and was restarted"
                if self.turns_left[rule]:
                    traceback.print_exc()
            if not self.turns_left[rule]:
                return
            self.failures[problem] += 1
            fruitless = fruitless + 1 if self.turns_left[rule] == before else 0
            if fruitless == _FRUITLESS_STARTS:
                self.failures["left a rule with turns unspent"] += 1
                return

    def _post(self, rule: str | None, said: list[str]) -> dict[str, Any]:
        body = json.dumps({"rule": rule, "said": said}).encode()
        request = urllib.request.Request(self.job["agent_url"], body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request) as response:
            return json.load(response)
