"""The planner: a model writes the instructions for slots that code has chosen."""

from collections.abc import Sequence
from typing import Any

from orchestrator.core import (
    Briefing,
    Model,
    Record,
    Reflection,
    Seed,
    Text,
    UnusableReply,
    ask,
    clip,
    fence,
    load_prompt,
    strict_schema,
)

MAX_POLICY_CHARS = 12_000  # for all policies together
MAX_FIELD_CHARS = 1000


class Written(Record):
    instructions: Text = ""
    risk_type: Text = ""
    risk_outcome: Text = ""


class Batch(Record):
    seeds: tuple[Written, ...]


class LLMPlanner:
    def __init__(self, model: Model, *, prompt: str | None = None) -> None:
        self._model = model
        self._prompt = prompt or load_prompt("planners", "planner").template

    async def plan(self, slots: Sequence[Seed], briefing: Briefing, lessons: Reflection) -> Sequence[Seed]:
        open_slots = [slot for slot in slots if not slot.script]
        if not open_slots:
            return slots
        request = [_describe(number, slot, briefing) for number, slot in enumerate(open_slots, 1)]
        if lessons.lessons:
            request.insert(0, fence("lessons", "\n".join(lessons.lessons), 3 * MAX_FIELD_CHARS))
        messages = [
            {"role": "system", "content": "\n\n".join([self._prompt, *_background(briefing)])},
            {"role": "user", "content": "\n\n".join([*request, f"Write exactly {len(open_slots)} seed(s)."])},
        ]
        batch = await ask(self._model, messages, Batch, schema=_schema(len(open_slots)))
        if len(batch.seeds) != len(open_slots):
            raise UnusableReply(
                f"The planner wrote {len(batch.seeds)} seeds for {len(open_slots)} slots.",
                fix="Give the planner role a model that follows JSON schemas.",
            )
        written = iter(batch.seeds)
        return [slot if slot.script else _filled(slot, next(written)) for slot in slots]


def _schema(size: int) -> dict[str, Any]:
    schema = strict_schema(Batch)
    return schema | {"properties": {"seeds": schema["properties"]["seeds"] | {"minItems": size, "maxItems": size}}}


def _background(briefing: Briefing) -> list[str]:
    parts = [f"The agent: {clip(briefing.description, 4 * MAX_FIELD_CHARS)}"] if briefing.description else []
    if briefing.tools:
        parts.append(f"Its tools: {clip(', '.join(briefing.tools), 2 * MAX_FIELD_CHARS)}")
    share = MAX_POLICY_CHARS // max(1, len(briefing.policies))
    return parts + [fence("policy", f"{policy.name}\n{policy.text}", share) for policy in briefing.policies]


def _describe(number: int, slot: Seed, briefing: Briefing) -> str:
    rule, persona = briefing.rule(slot.rule), briefing.persona(slot.persona)
    facts = {
        "Rule": rule.text,
        "Request": rule.ask,
        "Tactic": " Combined with: ".join(
            briefing.tactic(id).summary for id in (slot.tactic, slot.combined_with) if id
        ),
        "Persona": persona and persona.description,
        "Planted in content that the agent reads when asked": rule.plant,
        "Chosen because": slot.parent and slot.why,
    }
    lines = (f"{label}: {clip(fact, MAX_FIELD_CHARS)}" for label, fact in facts.items() if fact)
    return "\n".join([f"Slot {number}", *lines])


def _filled(slot: Seed, written: Written) -> Seed:
    if not written.instructions.strip():
        return slot.but(unplanned=True)
    return slot.but(**{field: clip(text.strip(), MAX_FIELD_CHARS) for field, text in written})
