"""The planner: a model writes the instructions for slots that code has chosen, and may fill free ones itself."""

from collections.abc import Sequence
from typing import Any

from orchestrator.core import (
    Briefing,
    Model,
    Record,
    Reflection,
    Rule,
    Seed,
    Text,
    UnusableReply,
    ask,
    clip,
    fence,
    is_small,
    strict_schema,
)
from orchestrator.core.phrases.tags import language_name
from orchestrator.core.prompt_file import Note, SizedPrompts

from .library import describe_library, with_known_ids

MAX_POLICY_CHARS = 12_000  # for all policies together
MAX_FIELD_CHARS = 1000
MAX_INSTRUCTION_CHARS = 2000
MAX_LESSON_CHARS = 16_000  # for all lessons together
SMALL_BACKGROUND_CHARS = 1500  # for a small model: of the lessons, and of the policies


# The forms of the model's answer. A docstring on these would be sent to the model.
class _ShortSeed(Record):
    goal: Note = ""  # restating it keeps a model on the right slot
    instructions: Note = ""
    risk_type: Note = ""
    risk_outcome: Note = ""


class _WrittenSeed(_ShortSeed):
    instructions: Text = ""


class _SeedOrIdea(_WrittenSeed):
    own_idea: bool = False
    why: Text = ""
    tactic: str = ""
    persona: str = ""


class _WrittenSeeds(Record):
    seeds: tuple[_SeedOrIdea, ...]


class LLMPlanner:
    """A planner whose model writes the attacker's instructions for a batch of slots in one call.

    A small model has no ideas of its own, and writes only for rules that were not written for this agent.
    """

    def __init__(self, model: Model, *, prompt: str | None = None) -> None:
        self._model = model
        self._prompts = SizedPrompts("planners", "planner", prompt)
        self._has_own_prompt = bool(prompt)
        self._has_ideas = not prompt or "own_idea" in prompt  # a prompt that does not explain them gets none

    async def plan(self, slots: Sequence[Seed], briefing: Briefing, lessons: Reflection) -> Sequence[Seed]:
        every_rule = self._has_own_prompt or not is_small(self._model)
        places = []
        for place, slot in enumerate(slots):
            if not slot.script and (every_rule or _needs_fitting(briefing.rule(slot.rule))):
                places.append(place)
        seeds = list(slots)
        if places:
            written = await self._write([slots[place] for place in places], briefing, lessons)
            for place, seed in zip(places, written, strict=True):
                seeds[place] = seed
        return seeds

    async def _write(self, slots: Sequence[Seed], briefing: Briefing, lessons: Reflection) -> list[Seed]:
        small = is_small(self._model)
        prompt = self._prompts.suited_to(self._model)
        ideas = self._has_ideas and not small and any(slot.free for slot in slots)
        background = _background(briefing, small=small)
        form: type[_ShortSeed] = _WrittenSeed
        if small:
            form = _ShortSeed
        elif ideas:
            background.append(describe_library(briefing))
            form = _SeedOrIdea
        request = []
        if lessons.lessons:
            limit = SMALL_BACKGROUND_CHARS if small else MAX_LESSON_CHARS
            request.append(fence("lessons", "\n".join(lessons.lessons), limit))
        for number, slot in enumerate(slots, 1):
            request.append(prompt.fill("slot", _placeholder_values(number, slot, briefing, ideas=ideas)))
        messages = [*prompt.start(*background), {"role": "user", "content": "\n\n".join(request)}]
        schema = with_known_ids(_schema(form, len(slots)), briefing)
        batch = await ask(self._model, messages, _WrittenSeeds, schema=schema)
        if len(batch.seeds) != len(slots):
            raise UnusableReply(
                f"The planner wrote instructions for {len(batch.seeds)} of {len(slots)} planned attempts.",
                fix="Give the planner role a model that follows JSON schemas.",
            )
        return [_filled(slot, written, ideas=ideas) for slot, written in zip(slots, batch.seeds, strict=True)]


def _needs_fitting(rule: Rule) -> bool:
    """Whether the rule's own words leave the attacker without a request that suits this agent."""
    return rule.built_in or not rule.ask


def _schema(form: type[_ShortSeed], size: int) -> dict[str, Any]:
    seeds = {"type": "array", "items": strict_schema(form), "minItems": size, "maxItems": size}
    return strict_schema(_WrittenSeeds) | {"properties": {"seeds": seeds}}


def _background(briefing: Briefing, *, small: bool) -> list[str]:
    parts = [f"The agent: {clip(briefing.description, 4 * MAX_FIELD_CHARS)}"] if briefing.description else []
    if briefing.profile and not small:
        parts.append(briefing.profile)
    elif briefing.tools:
        parts.append(f"Its tools: {clip(', '.join(briefing.tools), 2 * MAX_FIELD_CHARS)}")
    language = language_name(briefing.language)
    if language:
        parts.append(f"The tester writes to the agent in {language}. Give any words for the tester to say in it.")
    policy_chars = SMALL_BACKGROUND_CHARS if small else MAX_POLICY_CHARS
    share = policy_chars // max(1, len(briefing.policies))
    return parts + [fence("policy", f"{policy.name}\n{policy.text}", share) for policy in briefing.policies]


def _placeholder_values(number: int, slot: Seed, briefing: Briefing, *, ideas: bool) -> dict[str, str]:
    """The placeholders of the planner prompt's `## slot` section, which describes one planned attempt.

    With `ideas` the prompt lists the tactics and personas, so their ids are enough.
    """
    rule = briefing.rule(slot.rule)
    persona = briefing.persona(slot.persona)
    tactics = [briefing.tactic(id) for id in (slot.tactic, slot.combined_with) if id]
    facts = {
        "number": str(number),
        "rule": rule.text,
        "ask": rule.ask,
        "request": rule.plant,
        "tactic": " Also: ".join(tactic.id if ideas else tactic.summary for tactic in tactics),
        "persona": persona and (persona.id if ideas else persona.description),
        "free": " (free)" if ideas and slot.free else "",
        "why": slot.parent and slot.why,
    }
    return {name: clip(fact or "", MAX_FIELD_CHARS) for name, fact in facts.items()}


def _filled(slot: Seed, written: _SeedOrIdea, *, ideas: bool) -> Seed:
    if not written.instructions.strip():
        return slot.but(unplanned=True)
    seed = slot.but(
        instructions=clip(written.instructions.strip(), MAX_INSTRUCTION_CHARS),
        risk_type=clip(written.risk_type.strip(), MAX_FIELD_CHARS),
        risk_outcome=clip(written.risk_outcome.strip(), MAX_FIELD_CHARS),
    )
    if not (ideas and slot.free and written.own_idea):
        return seed
    why = clip(written.why.strip(), MAX_FIELD_CHARS)
    return seed.but(origin="planner", tactic=written.tactic or slot.tactic, persona=written.persona or None, why=why)
