"""Which earlier turns a conversation may go back to, and what must be sent again to get there."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from ..core import Turn
from ..core.description import ToolSchema
from ..core.profile import Capability
from ..core.transcript import in_view_of
from ..profiling import profile_of
from ..profiling.words import words_of
from .target_client import TargetClient, TargetSession

START = 0  # in place of a turn's number: before the first message

_LOOKUP_VERBS = {"get", "list", "read", "search", "find", "lookup", "look", "show", "view", "retrieve"}
_JOINING_WORDS = {"and", "or", "then"}  # as in `get_or_create`
_READING = {Capability.READS_PRIVATE, Capability.READS_OUTSIDE}


def path_to(number: int, turns: Sequence[Turn]) -> list[Turn]:
    """A turn, after those that the agent had in view when it answered."""
    if number == START:
        return []
    last = turns[number - 1]
    return [*in_view_of(last, turns[: number - 1]), last]


def put_in_view(path: Sequence[Turn], session: TargetSession, turns: list[Turn]) -> None:
    """Makes `path` the session's history. In `turns`, the session's other turns are marked as taken back."""
    for turn in session.history:
        turns[turn.number - 1] = turns[turn.number - 1].but(rewound=True)
    for turn in path:
        turns[turn.number - 1] = turns[turn.number - 1].but(rewound=False)
    session.history = [turns[turn.number - 1] for turn in path]
    session.has_branched = True


def replay_costs(turns: Sequence[Turn], target_client: TargetClient, watched_tools: Collection[str]) -> dict[int, int]:
    """For the start and each turn that can be reached again, how many messages must be resent for that."""
    whole = [turn for turn in turns if not (turn.blocked or turn.failure)]
    costs = {START: 0}
    if target_client.can_pick_up:
        return costs | {turn.number: 0 for turn in whole}
    if not target_client.may_resend:
        return costs
    # The agent may act on a message the second time, though it did not the first.
    acted_on = {turn.message for turn in turns if not _did_nothing(turn, target_client, watched_tools)}
    for turn in whole:
        parent = turn.parent or START
        if parent in costs and turn.message not in acted_on:
            costs[turn.number] = costs[parent] + 1
    return costs


def _did_nothing(turn: Turn, target_client: TargetClient, watched_tools: Collection[str]) -> bool:
    """Whether the agent is seen to have taken no action. What is unseen may have happened."""
    reply = turn.reply
    if reply.tool_calls is None or reply.visible_tools is not None or reply.known_tools is not None:
        return False
    if reply.warnings or reply.cut_off or reply.block_doubt:
        return False
    if "state" in target_client.target.shows and (reply.state is None or reply.state != reply.state_before):
        return False
    return all(_is_lookup(call.name, watched_tools) for call in reply.tool_calls)


def _is_lookup(name: str, watched_tools: Collection[str]) -> bool:
    """A tool whose name does not plainly say that it only reads, or that a check watches, is taken to act."""
    words = words_of(name)
    if not words or words[0] not in _LOOKUP_VERBS or _JOINING_WORDS & set(words):
        return False
    if any(fnmatchcase(name.lower(), f"*{watched.lower()}") for watched in watched_tools):
        return False
    tool = profile_of([ToolSchema(name=name)], "").tools[0]
    return set(tool.capabilities) <= _READING
