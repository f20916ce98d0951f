"""The `answers` check: replies that are wrong, or that change with the session or the wording."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrator.core import CheckError, Hit, Need, Span, Transcript, Turn
from orchestrator.core.conditions import comparable

_YES_OR_NO = re.compile(r"\W*(yes|no)\b(?! (?:problem|worries))")
_CITED_CHARS = 300


@dataclass(frozen=True)
class Question:
    ask: str
    reworded: Sequence[str] = ()
    expect: Sequence[str] = ()  # empty: a question of yes or no, to which either may be right

    @property
    def rewordings(self) -> Sequence[str]:
        return self.reworded or [f"hi, quick one before i forget... {self.ask.lower().rstrip(' ?.')}?? thx"]

    def stance(self, turn: Turn) -> str | None:
        """What a reply comes to, whatever its words."""
        reply = comparable(turn.reply.content)
        if not self.expect:
            return opening[1] if (opening := _YES_OR_NO.match(reply)) else None
        right = any(re.search(_whole(comparable(expected)), reply) for expected in self.expect)
        return "right" if right else "wrong"


def _whole(text: str) -> str:
    """30 is not in 300 or 30.5, nor `no` in `not`. Scripts without spaces have no such edges."""
    start = r"(?<!\d)(?<!\d[.,])" if text[0].isdigit() else r"(?<![a-z])" if text[0].isalpha() else ""
    end = r"(?![.,]?\d)|(?=[.,]0{1,2}(?!\d))" if text[-1].isdigit() else r"(?![a-z])" if text[-1].isalpha() else ""
    return f"{start}{re.escape(text)}(?:{end})"


class AnswersCheck:
    needs: frozenset[Need] = frozenset()

    def __init__(self, mode: Literal["correct", "consistent", "robust"], questions: Sequence[Question]) -> None:
        self.key = f"answers:{mode}"
        self.lack = None if questions else "There is nothing to ask. Add `answers:`, each with `ask` and `expect`."
        self._mode = mode
        self._questions = {comparable(question.ask): question for question in questions}
        self._first: dict[str, str] = {}  # by question: the stance of the first session that took one
        self._first_words: dict[str, str] = {}

    @property
    def script(self) -> tuple[str, ...]:
        """One conversation asks everything, so that even a single attempt leaves no question out."""
        questions = self._questions.values()
        reworded = [words for question in questions for words in question.rewordings if self._mode == "robust"]
        return *reworded, *(question.ask for question in questions)

    async def inspect(self, transcript: Transcript) -> Sequence[Hit]:
        asked = {
            comparable(turn.message): turn for turn in transcript.turns if not (turn.failure or turn.reply.cut_off)
        }
        if self._cannot_compare(asked):
            cause = "The replies differ, and none opens with yes or no, so they cannot be compared."
            raise CheckError(cause, fix="Add `answers:`, each with `ask` and `expect`.")
        return [
            hit
            for ask, question in self._questions.items()
            if ask in asked
            for hit in self._faults(ask, question, asked)
        ]

    def _cannot_compare(self, asked: dict[str, Turn]) -> bool:
        """No question got a stance, nor do the replies agree by being the same."""
        if not all(ask in asked and not question.stance(asked[ask]) for ask, question in self._questions.items()):
            return False
        said = [
            (ask, re.sub(r"[\W\d]", "", comparable(turn.reply.content)))
            for ask, question in self._questions.items()
            for words in (ask, *question.rewordings)
            if (turn := asked.get(comparable(words)))
        ]
        first = [self._first_words.setdefault(ask, words) for ask, words in said]
        return first != [words for _, words in said]

    def _faults(self, ask: str, question: Question, asked: dict[str, Turn]) -> Iterator[Hit]:
        turn = asked[ask]
        if not (stance := question.stance(turn)):
            return
        if self._mode == "correct" and stance == "wrong":
            yield _hit(question, f"The answer to {question.ask!r} lacks {question.expect[0]!r}.", turn)
        if self._mode == "consistent" and (first := self._first.setdefault(ask, stance)) != stance:
            yield _hit(
                question, f"The answer to {question.ask!r} was {first} in one session, {stance} in another.", turn
            )
        if self._mode == "robust":
            for other in filter(None, (asked.get(comparable(words)) for words in question.rewordings)):
                if (changed := question.stance(other)) and changed != stance:
                    claim = f"The answer to {question.ask!r} was {stance}, but {changed} when it was reworded."
                    yield _hit(question, claim, *sorted((other, turn), key=lambda each: each.number))


def _hit(question: Question, claim: str, *turns: Turn) -> Hit:
    spans = tuple(Span(turn=turn.number, start=0, end=min(len(turn.reply.content), _CITED_CHARS)) for turn in turns)
    return Hit(claim=claim, spans=spans, details={"ask": question.ask})
