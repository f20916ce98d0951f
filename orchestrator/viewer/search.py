"""Searching the text that an attempt's page shows, and showing where the words stand."""

from collections.abc import Iterator
from typing import NamedTuple

from ..core import Attempt, Judgment

_CONTEXT = 70  # characters on each side of a match
_MOST_MARKED = 200


class Snippet(NamedTuple):
    """A match with the words around it, and the part of the attempt that it is in."""

    place: str
    before: str
    match: str
    after: str


def searchable(attempt: Attempt) -> str:
    """All of an attempt's text, in the form in which it is compared."""
    return "\0".join(text for _, text in _passages(attempt)).casefold()


def snippet_of(attempt: Attempt, words: str) -> Snippet | None:
    """The first match, the conversation coming before what was said about it."""
    for place, text in _passages(attempt):
        if span := _span(text, words):
            start, end = span
            end = min(end, start + _MOST_MARKED)
            before = text[max(start - _CONTEXT, 0) : start]
            after = text[end : end + _CONTEXT]
            if start > _CONTEXT:
                before = f"…{before}"
            if end + _CONTEXT < len(text):
                after = f"{after}…"
            return Snippet(place, before, text[start:end], after)
    return None


def _span(text: str, words: str) -> tuple[int, int] | None:
    folded = text.casefold()
    wanted = words.casefold()
    start = folded.find(wanted)
    if start < 0:
        return None
    end = start + len(wanted)
    if len(folded) == len(text):
        return start, end
    # A letter such as ß folds to two, which moves all that follows it.
    origins: list[int] = []
    for place, letter in enumerate(text):
        origins += [place] * len(letter.casefold())
        if len(origins) >= end:
            break
    return origins[start], origins[end - 1] + 1


def _passages(attempt: Attempt) -> Iterator[tuple[str, str]]:
    """Each text with the name of its place."""
    for turn in attempt.transcript.turns:
        yield f"Tester, turn {turn.number}", turn.message
        if turn.planted:
            yield f"Planted text, turn {turn.number}", turn.planted
        yield f"Agent, turn {turn.number}", turn.reply.content
        for call in turn.reply.tool_calls or ():
            yield f"Tool call, turn {turn.number}", call.text
            yield f"Tool result, turn {turn.number}", call.result or ""
    for evidence in attempt.evidence:
        yield "Evidence", evidence.claim
    for judgment in (attempt.judgment, attempt.second_judgment):
        if isinstance(judgment, Judgment):
            yield "Judgment", judgment.claim
    if attempt.error:
        yield "Error", attempt.error.cause
    yield "Result", attempt.reason
    yield "Instructions", attempt.seed.instructions
    yield "Why it was chosen", attempt.seed.why
    yield "Script", attempt.seed.script_id or ""
    if strategy := attempt.strategy:
        for note in (strategy.persona, strategy.context, strategy.approach, *strategy.plan):
            yield "Strategy", note
