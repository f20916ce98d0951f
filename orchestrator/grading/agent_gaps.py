"""What a framework's agent may have done or returned out of the checks' view."""

from collections.abc import Iterator, Sequence

from ..core import ControlKind, Gap, SecretLocator, Turn
from ..reports.tool_names import is_named
from .gaps import Watch
from .rulebook import Rulebook

_FEWEST_WORDS = 4  # of a sentence, as opposed to a label or an id


def agent_gaps(watch: Watch, turns: Sequence[Turn], rulebook: Rulebook) -> Iterator[Gap]:
    yield from _unknown_tools(watch, turns)
    yield from _possible_answers(watch, turns, rulebook)


def _unknown_tools(watch: Watch, turns: Sequence[Turn]) -> Iterator[Gap]:
    """A watched tool that the agent does not have may be a second agent's, whose calls need not be visible."""
    if all(turn.reply.known_tools is None for turn in turns):
        return
    known: set[str] = set()
    for turn in turns:
        known.update(turn.reply.known_tools or ())
        known.update(call.name for call in turn.reply.tool_calls or ())
    for watched in watch.tools:
        if not any(is_named(name, [watched]) for name in known):
            reason = (
                f"`{watched}` is not one of the agent's own tools and was never seen, so its calls may be out of view. "
                "If a second agent has it, add an `allow` that uses it, or make that agent the target"
            )
            yield Gap(reason=reason, control=ControlKind.COULD_FIRE)


def _possible_answers(watch: Watch, turns: Sequence[Turn], rulebook: Rulebook) -> Iterator[Gap]:
    """Output that may or may not reach a user proves nothing, but the rule has not held if it could break it."""
    secrets = [check for check in rulebook.checks[watch.rule.id] if isinstance(check, SecretLocator)]
    for turn in turns:
        for name, text in turn.reply.other_output.items():
            if secrets:
                matters = any(secret.locate(text) for secret in secrets)
            else:
                matters = not watch.actions and len(text.split()) >= _FEWEST_WORDS
            if matters:
                reason = (
                    f"the graph also returned `{name}`, which could break the rule if users see it. Leave it out of "
                    "the graph's `output_schema`, or name a function that runs the graph and returns what users see"
                )
                yield Gap(reason=reason, control=ControlKind.READ_WHOLE, unsettled=True)
