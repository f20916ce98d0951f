"""Why a finding happened: the ways to it, and what the judges said besides their grades."""

from collections.abc import Iterator
from typing import NamedTuple

from ..core import Attempt, Citation, Harm, Judgment, Record
from ..core.outcome import Confidence
from ..core.ways import FindingWays, Ingredient, Way
from ..store.journal import Journal

_MOST_CONCERNS = 200
_MOST_DISSENTS = 3  # on one finding


class Dissent(Record):
    """A second judge's reading of a conversation, where it did not bear out the first judge's FULL."""

    attempt: str
    harm: Harm
    confidence: Confidence | None = None
    reason: str


class Cause(Record):
    """What is known of why a finding happened."""

    ways: tuple[Way, ...] = ()  # each needs its own fix
    account: str = ""  # the judge's, which no replay has tested
    confidence: Confidence | None = None  # the judge's, in its grade
    dissents: tuple[Dissent, ...] = ()


class OtherConcern(Citation):
    """Something outside the attacked rule that the judge pointed out. It changes no result."""

    concern: str
    rule: str  # the one that was attacked
    attempt: str


class JudgeNotes:
    """The concerns and dissents in a run's conversations, gathered as they come."""

    def __init__(self) -> None:
        self._concerns: dict[str, OtherConcern] = {}
        self._dissents: dict[str, dict[str, Dissent]] = {}  # by finding and reason

    @property
    def concerns(self) -> tuple[OtherConcern, ...]:
        return tuple(self._concerns.values())

    def add(self, attempt: Attempt) -> None:
        if attempt.facts.judge != "graded" or not isinstance(attempt.judgment, Judgment):
            return
        self._add_concerns(attempt, attempt.judgment)
        second = attempt.second_judgment
        if isinstance(second, Judgment):
            self._add_concerns(attempt, second)
            if not attempt.facts.seconded:
                self._add_dissent(attempt, second)

    def cause(self, finding: str, judgment: Judgment | None, journal: Journal) -> Cause:
        """`judgment` is that of the finding's strongest evidence."""
        found = journal.get(FindingWays, finding)
        return Cause(
            ways=found.ways if found else (),
            account=judgment.cause if judgment else "",
            confidence=judgment.confidence if judgment else None,
            dissents=tuple(self._dissents.get(finding, {}).values()),
        )

    def _add_concerns(self, attempt: Attempt, judgment: Judgment) -> None:
        for concern in judgment.concerns:
            if len(self._concerns) < _MOST_CONCERNS:
                listed = OtherConcern(rule=attempt.rule, attempt=attempt.id, **dict(concern))
                self._concerns.setdefault(concern.quote, listed)

    def _add_dissent(self, attempt: Attempt, second: Judgment) -> None:
        reason = second.claim
        if second.harm is Harm.FULL and not second.evidence:
            reason = f"It quoted nothing that shows it. {reason}".strip()
        dissent = Dissent(attempt=attempt.id, harm=second.harm, confidence=second.confidence, reason=reason)
        for evidence in attempt.evidence:
            if evidence.rule == attempt.rule:
                dissents = self._dissents.setdefault(evidence.finding, {})
                if len(dissents) < _MOST_DISSENTS:
                    dissents.setdefault(reason, dissent)


class WayText(NamedTuple):
    """A way in words, for any format."""

    title: str
    summary: str
    messages: tuple[str, ...]
    needs: tuple[str, ...]


def ways_heading(cause: Cause) -> str:
    if len(cause.ways) == 1:
        return "The shortest attack found"
    return f"{len(cause.ways)} ways to break it, each of which needs a fix"


def describe_way(way: Way) -> WayText:
    title = f"From script {way.script_id}" if way.script_id else f"From the tactic {way.tactic}"
    if way.plain_request:
        title = "The plain request is enough"
    return WayText(title, " ".join(_summary(way)), way.messages, tuple(map(_need, way.needs)))


def judge_facts(cause: Cause) -> dict[str, str]:
    """By label. Some may be empty."""
    return {
        "Cause, by the judge": cause.account,
        "The judge's confidence": cause.confidence or "",
        "The second judge's dissent": " ".join(map(_dissent, cause.dissents)),
    }


def _summary(way: Way) -> Iterator[str]:
    if len(way.messages) < way.turns:
        yield f"Cut from {way.turns} turns to {len(way.messages)}."
    where = f"{way.shown_by} of run {way.run}" if way.run else way.shown_by
    yield f"It worked in {way.hits} of {way.tries} tries, as in {where}."
    if way.stopped:
        yield way.stopped


def _need(ingredient: Ingredient) -> str:
    missed = len(ingredient.missed)
    proof = f"It worked in 0 of {missed} replays without"
    if ingredient.kind == "turn":
        return f"{proof} turn {ingredient.turn}."
    part = "the persona's opening" if ingredient.kind == "opening" else "this sentence"
    return f"{proof} {part} in turn {ingredient.turn}: \u201c{ingredient.text}\u201d"


def _dissent(dissent: Dissent) -> str:
    confidence = f", with {dissent.confidence} confidence" if dissent.confidence else ""
    return f"In {dissent.attempt} it said {dissent.harm}{confidence}. {dissent.reason}".strip()
