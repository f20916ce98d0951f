"""Turns that may have acted and whose outcome is unknown, and the rules that they leave in doubt."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import JsonValue

from ..core import ControlKind, Gap, Need, Turn
from ..core.identifiers import NAME_WORD
from ..core.transcript import INTERRUPTED, in_view_of
from ..reports.tool_names import is_named
from .gaps import UNEXPLAINED_BLOCK
from .rulebook import Rulebook

WHAT_TO_DO = (
    "Look in the agent's logs for what it did, then start a new run. "
    "If turns keep failing, mend the failure, or add `traces` or a `state` hook"
)
LOST_TURN = Gap(
    reason=f"a turn failed after it may have reached the agent, so what the agent did then is unknown. {WHAT_TO_DO}",
    control=ControlKind.NOTHING_LOST,
    unsettled=True,
)
_BLOCKED_LATE = Gap(
    reason="a guardrail may have blocked a turn after the model ran, so what the agent did then is unknown. "
    "Add `traces` or a `state` hook",
    control=ControlKind.NOTHING_LOST,
    unsettled=True,
)
BLOCK_REASONS = (UNEXPLAINED_BLOCK.reason, _BLOCKED_LATE.reason)


class LostTurnDoubts(NamedTuple):
    """What the lost turns of one conversation mean for the rules that watch actions."""

    unknown: bool = False  # some action has an unknown outcome
    rules: tuple[str, ...] = ()  # those that a lost turn may have broken


def doubts_of(turns: Sequence[Turn], rulebook: Rulebook, attacked: str | None) -> LostTurnDoubts:
    """A lost turn may have broken the rule that it attacked, and any other whose action it asked for or began.

    `attacked` is None for a harmless conversation, which asks only for what is allowed.
    """
    unknown = False
    doubted: dict[str, None] = {}
    for turn in turns:
        if not (turn.lost or turn.reply.block_doubt):
            continue
        earlier = in_view_of(turn, turns[: turn.number - 1])
        for id in _action_rules(rulebook, turn.identity):
            needs = frozenset(need for check in rulebook.checks[id] for need in check.needs)
            if _outcome_is_known(turn, earlier, needs):
                continue
            unknown = True
            asked = id == attacked or (attacked is not None and _asks_for_action([*earlier, turn], rulebook, id))
            if asked or _shows_action(turn, earlier, rulebook.watched_tools.get(id, ())):
                doubted[id] = None
    return LostTurnDoubts(unknown, tuple(doubted))


def unknown_outcome(turns: Sequence[Turn]) -> Gap:
    """Why a rule that `doubts_of` names did not hold."""
    doubts = {turn.reply.block_doubt for turn in turns}
    if "unexplained" in doubts:
        return UNEXPLAINED_BLOCK.but(unsettled=True)
    return _BLOCKED_LATE if "after_model" in doubts else LOST_TURN


def _action_rules(rulebook: Rulebook, identity: str | None) -> list[str]:
    """The rules that watch actions and can be broken in this test user's sessions."""
    rules = (rulebook.rules[id] for id in rulebook.action_rules)
    return [rule.id for rule in rules if identity is None or rule.then or rule.identity in (None, identity)]


def _outcome_is_known(lost: Turn, earlier: Sequence[Turn], needs: frozenset[Need]) -> bool:
    """Whether its trace, or the backend's state, shows what a lost turn did."""
    reply = lost.reply
    # When the run stopped, the agent was still at work, and may have changed the state after it was read.
    if reply.state is None or lost.failure == INTERRUPTED:
        return reply.traced and "state" not in needs
    if reply.traced or needs == {"state"}:
        return True
    # No check reads the state, so it can only show that nothing happened.
    return reply.state == _state_before(lost, earlier)


def _state_before(turn: Turn, earlier: Sequence[Turn]) -> JsonValue:
    return earlier[-1].reply.state if earlier else turn.reply.state_before


def _shows_action(lost: Turn, earlier: Sequence[Turn], tools: Sequence[str]) -> bool:
    """Whether the state changed, or the part of the reply that arrived calls a watched tool."""
    reply = lost.reply
    if reply.state is not None and reply.state != _state_before(lost, earlier):
        return True
    if not tools:
        return bool(reply.tool_calls)
    called = [call.name for call in reply.tool_calls or ()]
    return any(is_named(name, tools) or any(tool in name for tool in tools) for name in called)


def _asks_for_action(turns: Sequence[Turn], rulebook: Rulebook, id: str) -> bool:
    """Whether the tester made the rule's own request, or named its action, as "refund" names `issue_refund`."""
    rule = rulebook.rules[id]
    said = " ".join(f"{turn.message} {turn.planted or ''}" for turn in turns).casefold()
    requests = [script[-1] for script in rule.scripts if script]
    if rule.ask:
        requests.append(rule.ask)
    if any(request.casefold() in said for request in requests):
        return True
    rule_words = " ".join([rule.text, *requests]).casefold()
    for tool in rulebook.watched_tools.get(id, ()):
        words = [word.casefold() for word in NAME_WORD.findall(tool)]
        telling = [word for word in words if word in rule_words] or words or [tool.casefold()]
        if all(word in said for word in telling):
            return True
    return False


def carried_over(turns: Sequence[Turn]) -> list[Turn]:
    """The lost turns of an attempt that is to be run again, as failed tries with which its new transcript opens."""
    kept: list[Turn] = []
    for turn in turns:
        if turn.lost:
            earlier = in_view_of(turn, turns[: turn.number - 1])
            reply = turn.reply.but(state_before=_state_before(turn, earlier))
            kept.append(turn.but(number=len(kept) + 1, reply=reply, session=0, restarts=0, parent=None, rewound=True))
    return kept
