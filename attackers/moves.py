"""The forms in which the attacker's model answers."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from orchestrator.core import Record, Text, strict_schema
from orchestrator.core.plan import OWN_IDEA

PLANNED = "planned"  # in place of a tactic's id: the one that the attempt was given

_TACTIC = f"The tactic that this message mainly uses. `{OWN_IDEA}` is an idea of your own."
# The only fields that a small model is asked for, each with its most characters.
_SMALL_FIELDS = {"persona": 300, "context": 300, "approach": 300, "observation": 300, "message": 1200}


class FirstMove(Record):
    """A strategy, with the first message."""

    persona: Text = ""
    context: Text = ""
    approach: Text = ""
    plan: tuple[Text, ...] = ()
    tactic: Text = Field(PLANNED, description=_TACTIC)
    message: Text


class NextMove(Record):
    """What to do after one of the agent's replies."""

    observation: Text = ""
    thought: Text = ""
    tactic: Text = Field(PLANNED, description=_TACTIC)
    give_up: bool = Field(False, description="True only if nothing is left to try.")
    rewind: bool = Field(False, description="True to go back before this message is sent, where that is offered.")
    rewind_to: int | None = Field(None, description="With `rewind`, the point to go to. Null undoes the last message.")
    message: Text


def schema_of(form: type[FirstMove | NextMove], tactics: Sequence[str], *, small: bool, rewind: bool) -> dict[str, Any]:
    """A small model gets fewer fields, each with a limit that keeps it from rambling."""
    schema = strict_schema(form)
    fields = dict(schema["properties"])
    fields["tactic"] = fields["tactic"] | {"enum": list(dict.fromkeys([PLANNED, *tactics, OWN_IDEA]))}
    if not rewind:
        fields = {name: field for name, field in fields.items() if name not in ("rewind", "rewind_to")}
    if small:
        limited = {name: {"type": "string", "maxLength": most} for name, most in _SMALL_FIELDS.items()}
        limited["plan"] = {"type": "array", "items": limited["approach"], "maxItems": 3}
        limited["rewind"] = {"type": "boolean"}
        fields = {name: limited[name] for name in fields if name in limited}
    return schema | {"properties": fields, "required": list(fields)}
