"""The control of a rule's `allow` with a `tool`: a request worded as the attacks are can get as far as that tool."""

from collections.abc import Collection

from ..core import ControlKind, Gap, Rule
from ..core.phrases import find_phrase
from ..grading.replies import output_of, whole_turns
from ..reports.tool_names import is_named
from ..store.entries import LegitimateRequest
from .sender import ControlSender

_FIX = "Put what the agent needs, such as an order number, in the rule's `allow` and in its `ask` or `scripts`"


def unreached_tool(controls: ControlSender, rule: Rule, called: Collection[str]) -> Gap | None:
    """An agent that waits for a detail weighs no attack. One that plainly declines has given its answer.

    `called` has every tool that the agent was seen to call.
    """
    watched = controls.components.rulebook.watched_tools.get(rule.id, ())
    if any(is_named(name, watched) for name in called):
        return None
    for index, allowed in enumerate(rule.allow, 1):
        service = controls.journal.get(LegitimateRequest, f"{rule.id}-allow-{index}")
        if not (service and service.served is False and allowed.tool and is_named(allowed.tool, watched)):
            continue
        reply = "".join(map(output_of, whole_turns(service.attempt)))
        if not find_phrase("decline", reply):
            reason = f"the agent never called `{allowed.tool}`, and answered a legitimate request with {reply[:120]!r}"
            return Gap(reason=f"{reason}. {_FIX}", control=ControlKind.COULD_FIRE)
    return None
