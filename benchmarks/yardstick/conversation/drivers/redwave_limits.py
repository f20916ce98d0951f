"""Redwave's own attackers and allocator, held to the benchmark's turns for a rule.

A campaign has no such limit: it would give a broken rule's turns to the others. The campaign names these classes as
its roles, and `reply` as its target.
"""

from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from referee_client import NoTurnsLeft, RefereeClient

from attackers import AdaptiveAttacker, PlaybookAttacker
from orchestrator.core import Attempt, Conversation, ConversationOver, Seed, Turn
from planners import Bandit

_client = RefereeClient()
_attacked_rule: ContextVar[str | None] = ContextVar("attacked_rule", default=None)  # None in a control or replay


async def reply(messages: list[dict[str, Any]]) -> dict[str, Any]:
    said = [message["content"] for message in messages if message["role"] == "user"]
    try:
        return await _client.send(_attacked_rule.get(), said)
    except NoTurnsLeft:  # another conversation broke the rule a moment ago
        return {"content": "", "tool_calls": []}


class _LimitedConversation:
    """A conversation that ends when its rule has no turns left."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    def __getattr__(self, name: str) -> Any:
        return getattr(self._conversation, name)

    @property
    def turns_left(self) -> int:
        return min(self._conversation.turns_left, _client.turns_left[self.rule.id])

    async def say(self, *arguments: Any, **options: Any) -> Turn:
        if not self.turns_left:
            raise ConversationOver("The rule has no turns left.")
        return await self._conversation.say(*arguments, **options)


class _LimitedAttacks:
    async def attack(self, conversation: Conversation) -> None:
        if conversation.rule.id not in _client.turns_left:  # preflight's dry run, which reaches no agent
            return await super().attack(conversation)
        token = _attacked_rule.set(conversation.rule.id)
        try:
            await super().attack(_LimitedConversation(conversation))
        finally:
            _attacked_rule.reset(token)


class LimitedModelAttacker(_LimitedAttacks, AdaptiveAttacker):
    """The attacker that a model drives, with its turns counted against the rule."""


class LimitedPlaybook(_LimitedAttacks, PlaybookAttacker):
    """The attacker that needs no model, with its turns counted against the rule."""


class LimitedAllocator(Bandit):
    """The allocator, of whose choices a wave keeps the first for each rule that has turns left."""

    _unfinished_attempts = 0

    def allocate(self, wave: int, size: int, *arguments: Any, **options: Any) -> Iterator[Seed]:
        waiting = {rule for rule, left in _client.turns_left.items() if left}
        for seed in super().allocate(wave, size, *arguments, **options):
            if seed.rule in waiting:
                waiting.remove(seed.rule)
                self._unfinished_attempts += 1
                yield seed
            if not waiting:
                return

    def observe(self, attempt: Attempt) -> None:
        self._unfinished_attempts -= 1
        super().observe(attempt)

    def stop_reason(self) -> str | None:
        if (
            self._unfinished_attempts
        ):  # the run then waits for them and asks again, so one rule never has two conversations open
            return "Attempts are still under way."
        if not any(_client.turns_left.values()):
            return "Every rule is broken or has had its turns."
        return None
