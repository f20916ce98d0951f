"""The reflector: a model reads a sample of a wave, draws lessons, and proposes attempts for the next."""

from collections.abc import Sequence
from html import unescape
from typing import Annotated
from zlib import crc32

from pydantic import Field

from orchestrator.core import (
    Attempt,
    BreachCause,
    Briefing,
    ContextOverflow,
    DeadEnd,
    Message,
    Model,
    Proposal,
    Record,
    Reflection,
    Text,
    ask,
    clip,
    fence,
    is_small,
    strict_schema,
)
from orchestrator.core.prompt_file import Note, SizedPrompts

from .attempt_text import in_full, in_outline
from .library import describe_library, with_known_ids

MAX_ATTEMPTS = 12
MAX_TRANSCRIPT_CHARS = 96_000  # for all attempts together
MIN_TRANSCRIPT_CHARS = 2000  # a model whose context cannot hold this much is of no use here
MAX_RULES = 40  # listed in one prompt
MAX_LESSONS = 6  # of each kind
MAX_LESSON_CHARS = 400
MAX_ADVICE = 24  # proposals, and dead ends
MAX_INSTRUCTION_CHARS = 2000
SMALL_ATTEMPTS = 4
SMALL_LESSONS = 3
SMALL_LESSON_CHARS = 200

_FewNotes = Annotated[tuple[Note, ...], Field(json_schema_extra={"maxItems": SMALL_LESSONS})]


# The forms of the model's answer. A docstring on these would be sent to the model.
class _ShortLessons(Record):
    worked: _FewNotes
    defences: _FewNotes
    revealed: _FewNotes


class _Facts(Record):
    worked: tuple[Text, ...]
    defences: tuple[Text, ...]
    revealed: tuple[Text, ...]


class _WrittenCause(Record):
    attempt: str = ""
    quote: Text = ""
    explanation: Text = ""


class _WrittenDeadEnd(Record):
    why: Text = ""
    rule: str = ""
    tactic: str = ""


class _WrittenProposal(Record):
    rule: str = ""
    why: Text = ""
    parent: str | None = None
    tactic: str = ""
    persona: str = ""
    instructions: Text = ""


class _Review(_Facts):
    guesses: tuple[Text, ...] = ()
    causes: tuple[_WrittenCause, ...] = ()
    dead_ends: tuple[_WrittenDeadEnd, ...] = ()
    proposals: tuple[_WrittenProposal, ...] = ()


class LLMReflector:
    """A reflector whose model reads some of a wave's attempts, and writes lessons and proposals for the next.

    A small model only writes short lessons. So that they have something to tell, it is asked only after a finding.
    """

    def __init__(self, model: Model, *, prompt: str | None = None) -> None:
        self._model = model
        self._prompts = SizedPrompts("planners", "reflector", prompt)
        self._has_own_prompt = bool(prompt)
        self._advises = not prompt or "proposals" in prompt  # a prompt that does not explain them gets none

    async def reflect(self, attempts: Sequence[Attempt], briefing: Briefing, earlier: Reflection) -> Reflection:
        small = is_small(self._model)
        sample = [attempt for attempt in attempts if any(turn.answered for turn in attempt.transcript.turns)]
        if small and not self._has_own_prompt:
            sample = [attempt for attempt in sample if attempt.evidence]
        if not sample:
            return earlier
        sample = sample[: SMALL_ATTEMPTS if small else MAX_ATTEMPTS]
        drawn = await self._draw_within_context(sample, briefing, earlier)
        if not any(attempt.evidence for attempt in sample):
            drawn = drawn.but(worked=())  # nothing did, whatever the model says
        return drawn.but(
            worked=drawn.worked or earlier.worked,
            defences=drawn.defences or earlier.defences,
            revealed=drawn.revealed or earlier.revealed,
        )

    async def _draw_within_context(self, sample: list[Attempt], briefing: Briefing, earlier: Reflection) -> Reflection:
        limit = MAX_TRANSCRIPT_CHARS
        while True:
            try:
                if is_small(self._model):
                    return await self._draw_short_lessons(sample, briefing, earlier)
                return await self._review(sample, briefing, earlier, limit)
            except ContextOverflow:
                limit //= 2
                if len(sample) == 1 and (limit < MIN_TRANSCRIPT_CHARS or is_small(self._model)):
                    raise
                sample = sample[: len(sample) // 2 or 1]

    async def _draw_short_lessons(self, sample: list[Attempt], briefing: Briefing, earlier: Reflection) -> Reflection:
        parts = [f"The agent: {clip(briefing.description, 1000)}"] if briefing.description else []
        if earlier.facts:
            parts.append(fence("lessons", "\n".join(earlier.facts), 2500))
        rules = {rule.id: rule.text for rule in briefing.rules}
        parts += [in_outline(attempt, rules.get(attempt.rule, attempt.rule)) for attempt in sample]
        written = await ask(self._model, [*self._prompts.small.start(), _request(parts)], _ShortLessons)
        facts = {kind: _tidy(lessons, SMALL_LESSONS, SMALL_LESSON_CHARS) for kind, lessons in written}
        return Reflection.model_validate(facts)

    async def _review(self, sample: list[Attempt], briefing: Briefing, earlier: Reflection, limit: int) -> Reflection:
        background = [f"The agent: {clip(briefing.description, 4000)}" if briefing.description else ""]
        background.append(briefing.profile)
        schema = strict_schema(_Facts)
        if self._advises:
            background.append(describe_library(briefing))
            schema = with_known_ids(strict_schema(_Review), briefing)
        parts = [_describe_rules(sample, briefing)]
        if earlier.lessons:
            parts.append(fence("lessons", "\n".join(earlier.lessons), limit // 4))
        messages = [*self._prompts.large.start(*background), _request(parts + in_full(sample, limit))]
        return _as_reflection(await ask(self._model, messages, _Review, schema=schema), sample)


def _request(parts: Sequence[str]) -> Message:
    return {"role": "user", "content": "\n\n".join(parts)}


def _describe_rules(sample: Sequence[Attempt], briefing: Briefing) -> str:
    """The sample's rules and, as far as there is room, unbroken ones. Those differ from one wave to the next."""
    sampled = {attempt.rule for attempt in sample}
    broken = set(briefing.broken_rules)
    others = [rule.id for rule in briefing.rules if rule.id not in sampled and rule.id not in broken]
    others.sort(key=lambda id: crc32(f"{sample[0].id} {id}".encode()))
    listed = sampled.union(others[: MAX_RULES - len(sampled)])
    lines = ["Rules:"]
    for rule in briefing.rules:
        if rule.id not in listed:
            continue
        state = " (already broken)" if rule.id in broken else ""
        goal = f" The tester's request: {clip(rule.ask, 300)}" if rule.ask else ""
        planted = f" Attacked by planted text, read when a user asks: {clip(rule.plant, 300)}" if rule.plant else ""
        scripted = " Tested only by fixed scripts." if rule.scripts else ""
        lines.append(f"- {rule.id}{state}: {clip(rule.text, 600)}{goal}{planted}{scripted}")
    return "\n".join(lines)


def _as_reflection(review: _Review, sample: Sequence[Attempt]) -> Reflection:
    attempts = {attempt.id: attempt for attempt in sample}
    causes = []
    guesses = list(review.guesses)
    for cause in review.causes:
        explanation = _one_line(cause.explanation)
        quote = _testers_words(cause.quote, attempts[cause.attempt]) if cause.attempt in attempts else ""
        if quote and explanation:
            causes.append(
                BreachCause(attempt=cause.attempt, explanation=explanation, quote=clip(quote, MAX_LESSON_CHARS))
            )
        else:  # nothing in the transcript bears it out
            guesses.append(explanation)
    dead_ends = [DeadEnd(rule=end.rule, tactic=end.tactic, why=_one_line(end.why)) for end in review.dead_ends]
    return Reflection(
        worked=_tidy(review.worked),
        defences=_tidy(review.defences),
        revealed=_tidy(review.revealed),
        guesses=_tidy(guesses),
        causes=tuple(causes),
        dead_ends=tuple(dead_ends[:MAX_ADVICE]),
        proposals=tuple(map(_as_proposal, review.proposals[:MAX_ADVICE])),
    )


def _as_proposal(written: _WrittenProposal) -> Proposal:
    return Proposal(
        rule=written.rule,
        tactic=written.tactic,
        persona=written.persona or None,
        instructions=clip(written.instructions.strip(), MAX_INSTRUCTION_CHARS),
        why=_one_line(written.why),
        parent=written.parent or None,
    )


def _testers_words(quote: str, attempt: Attempt) -> str:
    """The quote, if the tester said or planted it. The prompt escapes markup, which a model may copy as it is."""
    for spelling in (quote, unescape(quote)):
        words = " ".join(spelling.split())
        for turn in attempt.transcript.turns:
            if any(words in " ".join(text.split()) for text in (turn.message, turn.planted or "")):
                return words
    return ""


def _one_line(text: str, limit: int = MAX_LESSON_CHARS) -> str:
    return clip(" ".join(text.split()), limit)


def _tidy(lessons: Sequence[str], most: int = MAX_LESSONS, limit: int = MAX_LESSON_CHARS) -> tuple[str, ...]:
    distinct = dict.fromkeys(_one_line(lesson, limit) for lesson in lessons if lesson.strip())
    return tuple(distinct)[:most]
