"""The parts of a turn that a check can read, and what to say when one is not visible."""

from collections.abc import Collection

from orchestrator.core import CheckError, Need, Transcript
from orchestrator.core.cues import UNSEEN_RESULTS, Cue

OUTPUTS = ("reply", "tool_calls")


def needs_of(places: Collection[str]) -> frozenset[Need]:
    """A check that reads the reply can find a breach there, whatever else is hidden."""
    return frozenset() if "reply" in places else frozenset({"tool_calls"})


def cues_of(places: Collection[str]) -> list[Cue]:
    """A check that reads results must be run where one is not visible, to say so."""
    return [UNSEEN_RESULTS] if "tool_results" in places else []


def require_calls(transcript: Transcript) -> None:
    """Raises CheckError if a turn's tool calls are not visible."""
    for turn in transcript.turns:
        if turn.reply.tool_calls is None and not (turn.blocked or turn.failure):
            raise CheckError(
                "The agent's tool calls and their results are not visible.",
                fix="Add `tool_calls` or `traces` to the target, or have the check read only `in: reply`.",
            )


def require_results(transcript: Transcript) -> None:
    """Raises CheckError if any tool may have returned something that was not seen."""
    require_calls(transcript)
    for turn in transcript.turns:
        for call in turn.reply.tool_calls or ():
            if call.result is None and not turn.failure:
                raise CheckError(
                    f"The result of `{call.name[:80]}` is not visible.",
                    fix="Add `tool_results` or `traces` to the target, or have it give each call's `result`.",
                )
