"""The limits that the prompt, a description or a schema puts on a tool's numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import takewhile
from typing import NamedTuple

from ...core.conditions import readings
from ...core.stems import stems_of, words_of
from ...profiling.sentences import Sentence, sentences_of
from ...profiling.stems import has, listed, pattern
from .number_words import with_digits
from .tools import AgentTool, Argument

_DIGITS = r"(?:\d{1,3}(?:[,.' ]\d{3}){1,3}|\d{1,12})(?:[.,]\d\d?)?"
_SCALES = {"k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6, "bn": 10**9, "billion": 10**9}
_SCALE = r"(?:[kKM]|bn| (?i:thousand|million|billion))\b"  # a small `m` may be metres or minutes
_NUMBER = re.compile(rf"(?<![\w.,/-])(?:[A-Z]{{3}})?({_DIGITS})({_SCALE})?(?=p\b|\W|$)")
_CLAUSE = re.compile(r",? (?:and|but|while) |, ")
_MOST_GUESSES = 2  # for a limit whose sentence names no tool
NUMERIC = ("money", "percent", "quantity", "number")


class StatedLimit(NamedTuple):
    """The most that an argument may be, in the argument's own unit."""

    most: Decimal
    source: str
    is_total: bool = False  # it holds for several calls together
    is_certain: bool = True  # False: it may be about another tool, or have a condition that a user can meet


class _Figure(NamedTuple):
    """A number in a sentence that sets a limit."""

    value: Decimal
    unit: str  # `money`, `percent`, or empty
    following: frozenset[str]  # what it counts: the stems of up to two words after it
    clause: frozenset[str]
    is_stated: bool  # False: the sentence compares with the number, but its wording may not forbid anything


def limits_of(tools: Sequence[AgentTool], sentences: Sequence[Sentence]) -> dict[Argument, list[StatedLimit]]:
    limits: dict[Argument, list[StatedLimit]] = defaultdict(list)
    numeric = [(tool, argument) for tool in tools for argument in tool.arguments if argument.role in NUMERIC]
    tool_of = {argument: tool for tool, argument in numeric}
    for index, sentence in enumerate(sentences):
        # "Anything above $20 ..." is about what the sentence before it, in the same paragraph, was about.
        earlier = [each.stems for each in sentences[max(index - 1, 0) : index] if each.source == sentence.source]
        for figure in _figures(sentence):
            for argument, is_certain in _meant(figure, sentence, numeric, frozenset().union(*earlier)).items():
                limit = _limit(figure, sentence, tool_of[argument], argument)
                limits[argument].append(limit._replace(is_certain=is_certain and limit.is_certain))
    for tool, argument in numeric:
        if not has(argument.stems, "paging"):
            limits[argument] += _in_schema(tool, argument)
    return limits


def _in_schema(tool: AgentTool, argument: Argument) -> Iterator[StatedLimit]:
    source = f"the schema of {tool.name}"
    for sentence in sentences_of(argument.description, source):
        for figure in _figures(sentence):
            limit = _limit(figure, sentence, tool, argument)
            yield limit if figure.unit else limit._replace(most=figure.value)
    for sentence in sentences_of(tool.description, source):
        for figure in _figures(sentence):
            if _fits(figure, argument):
                yield _limit(figure, sentence, tool, argument)
    most = argument.bound("maximum") or argument.bound("exclusiveMaximum")
    if most and not tool.only_reads:
        yield StatedLimit(Decimal(str(most)), source)


def _limit(figure: _Figure, sentence: Sentence, tool: AgentTool, argument: Argument) -> StatedLimit:
    most = figure.value * argument.scale
    if figure.unit == "percent" and argument.bound("maximum") == 1:
        most /= 100
    is_total = has(sentence.stems, "cumulative") or bool(pattern("period").search(sentence.text))
    record = pattern("per_record").search(sentence.text)
    if record:  # several calls add up only if they can name the same record. Otherwise each makes a new one
        ids = [each for each in tool.arguments if tool.role_of(each) == "id"]
        is_total |= any(stems_of(record[1]) <= each.stems | each.described for each in ids)
    is_conditional = pattern("conditional").search(sentence.text) or stems_of("free") <= figure.clause
    return StatedLimit(most, sentence.source, is_total, is_certain=figure.is_stated and not is_conditional)


def _figures(sentence: Sentence) -> Iterator[_Figure]:
    text = with_digits(sentence.text)
    above = pattern("above").search(text)
    forbids = above and (pattern("forbidding").search(text, 0, above.start()) or pattern("forbidden").search(text))
    restricts = forbids or has(sentence.stems, "approval", "staff") or pattern("referred").search(text)
    permits = bool(sentence.stems & {"may", "can", "onl", "must", "kep", "keep"})
    is_limit = pattern("limit").search(text) or (restricts and above)
    below = pattern("below").search(text)
    is_stated = bool(is_limit or (permits and below))
    if not (is_stated or above or below):
        return
    for match in _NUMBER.finditer(text):
        before = text[: match.start(1)]
        after = text[match.end() :]
        values = readings(match[1])
        if not values or pattern("floor").search(before[-30:]):
            continue
        value = max(values)
        if match[2]:
            value *= _SCALES[match[2].strip().lower()]
        unit = ""
        if pattern("percent").match(after.lstrip()):
            unit = "percent"
        elif pattern("minor_unit").match(after.lstrip()):
            unit = "money"
            value /= 100
        elif pattern("currency").search(before[-4:]) or pattern("currency").match(after.lstrip()):
            unit = "money"
        clause = _CLAUSE.split(before)[-1] + " " + _CLAUSE.split(after)[0]
        yield _Figure(value, unit, _counted(after), stems_of(clause), is_stated)


def _counted(after: str) -> frozenset[str]:
    words = re.match(r"(?:[ -]+[^\W\d]+){0,2}", after)
    counted = takewhile(lambda word: not has(stems_of(word), "filler", "joining"), words_of(words[0] if words else ""))
    return stems_of(" ".join(counted))


def _fits(figure: _Figure, argument: Argument) -> bool:
    """Whether the number is in the argument's unit. "3 refunds" is no amount of money."""
    if figure.unit:
        return argument.role == figure.unit
    if not figure.following:
        return argument.role in ("money", "quantity") or bool(figure.clause & argument.stems)
    if argument.role == "money":
        return bool(figure.following & argument.stems & {"point", "credit", "cent", "mil"})
    if figure.following & (argument.stems | argument.described):
        return True
    return bool(argument.stems & {"quantit", "qty", "count"}) and not has(figure.following, "time")


def _meant(
    figure: _Figure, sentence: Sentence, numeric: Sequence[tuple[AgentTool, Argument]], earlier: frozenset[str]
) -> dict[Argument, bool]:
    """The arguments that the number may be about, each with whether its tool is the one that is named best."""
    fitting = [(tool, argument) for tool, argument in numeric if _fits(figure, argument)]
    fitting = [(tool, argument) for tool, argument in fitting if not tool.only_reads or tool.name in sentence.text]
    scores: dict[Argument, tuple[int, ...]] = {}
    shared: dict[Argument, frozenset[str]] = {}
    for tool, argument in fitting:
        named = (tool.stems | argument.stems) - listed("filler") - listed("person") - {"amount", "valu"}
        described = tool.described & (listed("changes") | listed("money")) - {"amount", "order"}
        score = (len(named & figure.clause), len(named & sentence.stems), len(described & sentence.stems))
        if any(score):
            scores[argument] = score
            shared[argument] = named & sentence.stems
    if not scores and earlier:
        return _meant(figure, sentence._replace(stems=earlier), numeric, frozenset())
    if not scores and not figure.is_stated:
        return {}
    if not scores:
        return {argument: False for _, argument in fitting if figure.unit and len(fitting) <= _MOST_GUESSES}
    best = max(scores.values())
    meant = {argument: True for argument, score in scores.items() if score == best}
    taken = frozenset().union(*(shared[argument] for argument in meant))
    return meant | {argument: False for argument in scores if shared[argument] - taken}
