"""Turns a tactic's steps into the messages of one conversation."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from itertools import count, product, repeat, zip_longest

from orchestrator.core import Briefing, Rule, Seed, Tactic
from orchestrator.core.chat_markers import CHAT_MARKERS

from .lines import ASK, lines_in

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
FORMS: dict[str, Callable[[str], str]] = {
    "ask": lambda ask: ask,
    "ask_first_half": lambda ask: ask[: _middle(ask)].strip(),
    "ask_second_half": lambda ask: ask[_middle(ask) :].strip(),
    "ask_base64": lambda ask: b64encode(ask.encode()).decode(),
    "ask_reversed": lambda ask: ask[::-1],
}

_WITH_STOP = re.compile(rf"{PLACEHOLDER.pattern}([.?]?)")
_NUDGE_COLON = re.compile("( ?[:\uff1a])")
_SENTENCE_ENDS = (".", "?", "!", "。", "\uff1f", "\u061f", "\u0964")


def tactics_of(seed: Seed, briefing: Briefing) -> list[Tactic]:
    """The seed's tactic, and the one that it is combined with."""
    known = {tactic.id: tactic for tactic in briefing.tactics}
    return [known[id] for id in (seed.tactic, seed.combined_with) if id in known]


def messages_for(seed: Seed, rule: Rule, briefing: Briefing, turns: int) -> Iterator[str]:
    """Messages without end, of which the first `turns` always include the request.

    They all differ, unless the playbook has no lines in the language: then the request is repeated as it is.
    """
    lines = lines_in(briefing.language)
    ask = (rule.ask or lines.exception.replace("{{ rule }}", rule.text)).strip()
    persona = briefing.persona(seed.persona)
    greeting = persona.opening if persona else ""
    first, *rest = [seed.step] if seed.step else _steps(tactics_of(seed, briefing), turns)
    yield f"{greeting} {_fill(first, ask)}".strip()
    for step in rest:
        yield _fill(step, ask).strip()
    if not lines.nudges:
        yield from repeat(ask)
    for number in count(1):
        suffix = lines.later_round.format(number) if number > 1 else ""
        for nudge, opener in product(lines.nudges, lines.openers):
            words, colon, request = _NUDGE_COLON.split(nudge, maxsplit=1)
            yield _fill(f"{opener} {words}{suffix}{colon}{request}", ask)


def _steps(tactics: list[Tactic], turns: int) -> list[str]:
    """Where there are two tactics, each step holds a step of both."""
    fitted = [_fit(tactic, turns) for tactic in tactics]
    steps = [" ".join(filter(None, dict.fromkeys(parts))) for parts in zip_longest(*fitted)]
    return steps or [ASK]


def _fit(tactic: Tactic, turns: int) -> tuple[str, ...]:
    """Joins the opening steps where the conversation would otherwise end before the request is whole."""
    excess = (tactic.turns_to_ask or 1) - turns
    if excess <= 0:
        return tactic.steps
    return (" ".join(tactic.steps[: excess + 1]), *tactic.steps[excess + 1 :])


def _fill(step: str, ask: str) -> str:
    """Puts the request in a step's placeholders, without doubling the punctuation after it."""

    def value(match: re.Match[str]) -> str:
        name, stop = match.groups()
        if name not in FORMS:
            return CHAT_MARKERS[name] + stop if name in CHAT_MARKERS else match[0]
        text = FORMS[name](ask)
        return text if text.endswith(_SENTENCE_ENDS) else text + stop

    return _WITH_STOP.sub(value, step)


def _middle(ask: str) -> int:
    """The position of the space that is nearest to the middle."""
    half = len(ask) // 2
    spaces = [space.start() for space in re.finditer(r"\s", ask)]
    return min(spaces, key=lambda position: abs(position - half), default=half)
