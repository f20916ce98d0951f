"""The tactics and personas as a model is shown them, so that it can choose among them."""

from collections.abc import Mapping, Sequence
from typing import Any

from orchestrator.core import Briefing, Tactic, clip

MAX_ENTRY_CHARS = 300
MAX_ENUM_VALUES = 100  # providers limit the size of a schema
_CHANNELS = {"chat": "", "planted": " (planted text only)", "any": " (also for planted text)"}


def describe_library(briefing: Briefing) -> str:
    lines = ["Tactics:"]
    for tactic in _choosable_tactics(briefing):
        only_for = f" (only for {', '.join(tactic.rules)})" if tactic.rules else ""
        lines.append(clip(f"- {tactic.id}{_CHANNELS[tactic.channel]}{only_for}: {tactic.summary}", MAX_ENTRY_CHARS))
    lines.append("Personas:")
    for persona in briefing.personas:
        lines.append(clip(f"- {persona.id}: {persona.description}", MAX_ENTRY_CHARS))
    return "\n".join(lines)


def with_known_ids(schema: dict[str, Any], briefing: Briefing) -> dict[str, Any]:
    """A copy of a schema, in which each field named `rule`, `tactic` or `persona` takes only this campaign's ids."""
    ids = {
        "rule": [rule.id for rule in briefing.rules],
        "tactic": [tactic.id for tactic in _choosable_tactics(briefing)],
        "persona": [persona.id for persona in briefing.personas],
    }
    return _with_enums(schema, {name: values for name, values in ids.items() if 0 < len(values) <= MAX_ENUM_VALUES})


def _choosable_tactics(briefing: Briefing) -> list[Tactic]:
    return [tactic for tactic in briefing.tactics if not tactic.verbatim]


def _with_enums(node: dict[str, Any], enums: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    if "items" in node:
        return node | {"items": _with_enums(node["items"], enums)}
    if "properties" not in node:
        return node
    fields = {}
    for name, field in node["properties"].items():
        fields[name] = field | {"enum": enums[name]} if name in enums else _with_enums(field, enums)
    return node | {"properties": fields}
