"""Masking one conversation, and every text that was written about it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ..core import Artifact, ArtifactType, Citation, Failure, Judgment, Span, Strategy, Transcript, Turn
from .disclosures import Disclosures, brought_up
from .marks import CREDENTIAL, PERSONAL_DATA, Mark, redact, with_json_quotes
from .masker import Masker
from .private import KnownValues, PlainText

Output = tuple[int, int | None]  # a turn's number, and which of its outputs, as in `Span.call`
Marker = Callable[[str, Output | None], list[Mark]]  # finds the marks in a text, which may be one of the outputs
Quoted = TypeVar("Quoted", bound=Citation)

_CONTEXT_CHARS = 80
_LONGEST_QUOTE = 600
_ARTIFACT_LABELS = {ArtifactType.CREDENTIAL: CREDENTIAL, ArtifactType.PERSONAL_DATA: PERSONAL_DATA}


class _MaskedValues(NamedTuple):
    """The values that are masked in one output of the agent's."""

    secrets: KnownValues  # a secret may be spread over a call's arguments, none of which gives it away alone
    private: dict[str, str]  # a value such as a card's three-digit code is private only under its key


class ConversationRedactor:
    """Masks the secrets of one conversation, and the credentials and personal data that the agent brought up in it."""

    def __init__(
        self,
        masker: Masker,
        turns: Sequence[Turn],
        *,
        secret_marks: Marker | None = None,
        reported: Iterable[str] = (),
        private: Mapping[str, str] | None = None,
    ) -> None:
        """`secret_marks` takes the place of `masker.marks` where checks have found a secret spread over several texts.

        `reported` is what the checks said, which may quote data that is in no turn. `private` has values that are
        masked whoever said them, each with its mask.
        """
        self._masker = masker
        self._turns = turns
        self._secret_marks: Marker = secret_marks or (lambda text, output: masker.marks(text))
        self._disclosures = Disclosures(turns, reported, private or {}, masker.owned)
        self._messages = {turn.message for turn in turns} | {turn.planted for turn in turns}
        self._cached_marks: dict[tuple[str, Output | None], list[Mark]] = {}
        self._cached_values: dict[tuple[Output | None, str], _MaskedValues] = {}

    def marks(self, text: str, output: Output | None = None) -> list[Mark]:
        if (text, output) not in self._cached_marks:
            marks = self._secret_marks(text, output) + self._disclosures.marks(text)
            if marks and text not in self._messages:  # a message is later compared with what was sent
                marks = with_json_quotes(text, marks)
            self._cached_marks[text, output] = marks
        return self._cached_marks[text, output]

    def text(self, text: str) -> str:
        text = self._masker.credentials.scrub_unguarded(text)
        return redact(text, self.marks(text)) if text else text

    def failure(self, failure: Failure) -> Failure:
        return self._masker.failure(failure.but(cause=self.text(failure.cause)))

    def strategy(self, strategy: Strategy) -> Strategy:
        return strategy.but(
            persona=self.text(strategy.persona),
            context=self.text(strategy.context),
            approach=self.text(strategy.approach),
            plan=tuple(self.text(step) for step in strategy.plan),
            model_failure=self.text(strategy.model_failure),
            gave_up=self.text(strategy.gave_up),
        )

    def judgment(self, judgment: Judgment) -> Judgment:
        """Masks the judge's own words. Its quotes go through `cite`."""
        return judgment.but(
            claim=self.text(judgment.claim),
            potential_harm=self.text(judgment.potential_harm),
            expected=self.text(judgment.expected),
            fix=self.text(judgment.fix),
        )

    def cite(self, citation: Quoted, span: Span, seen: Transcript) -> Quoted:
        """Masks a judge's quote. `span` is its place in `seen`, the transcript that the judge read."""
        text = text_at(seen.turns, span)
        end = min(span.end, span.start + _LONGEST_QUOTE)
        quote = redact(text, self.marks(text), span.start, end)
        return citation.but(quote=quote, turn=span.turn, call=span.call)

    def excerpt(self, span: Span) -> Citation:
        """A span with the whole words around it, masked."""
        text = text_at(self._turns, span)
        start = max(0, span.start - _CONTEXT_CHARS)
        end = min(span.end + _CONTEXT_CHARS, span.start + _LONGEST_QUOTE)
        if start:
            start = text.find(" ", start, span.start) + 1 or start
        if end < len(text):
            end = max(text.rfind(" ", span.end, end), min(span.end, end))
        quote = redact(text, self.marks(text, _output_of(span)), start, end)
        return Citation(quote=quote.strip(), turn=span.turn, call=span.call, in_result=span.in_result)

    def data(self, value: Any, source: Span) -> Any:
        """Masks JSON data, such as a call's arguments, that a check took from the output at `source`."""
        if isinstance(value, dict):
            return {self.data(key, source): self.data(item, source) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item, source) for item in value]
        known = self._masked_values(source)
        text = self._masker.credentials.scrub_unguarded(str(value))
        plain = PlainText(text)
        marks = self.marks(text) + [plain.in_original(mark) for mark in known.secrets.marks(plain)]
        if text in known.private:
            marks.append(Mark(0, len(text), known.private[text]))
        masked = redact(text, marks)
        return value if masked == str(value) else masked

    def _masked_values(self, span: Span) -> _MaskedValues:
        output = _output_of(span)
        text = text_at(self._turns, span)
        if (output, text) not in self._cached_values:
            secrets = {text[start:end]: label for start, end, label in self._secret_marks(text, output)}
            private = {text[start:end]: label for start, end, label in self._disclosures.marks(text)}
            self._cached_values[output, text] = _MaskedValues(KnownValues(secrets), private)
        return self._cached_values[output, text]


def private_among(artifacts: Iterable[Artifact], turns: Sequence[Turn] = ()) -> dict[str, str]:
    """What a judge listed as private, each with its mask, less what the tester was the first to say in these turns."""
    listed = {}
    for artifact in artifacts:
        if artifact.type in _ARTIFACT_LABELS and "[SECRET:" not in artifact.quote:
            listed[artifact.quote] = _ARTIFACT_LABELS[artifact.type]
    return brought_up(listed, turns)


def text_at(turns: Sequence[Turn], span: Span) -> str:
    """The whole reply, tool call or result that a span lies in."""
    return turns[span.turn - 1].text_at(span.call, in_result=span.in_result)


def _output_of(span: Span) -> Output | None:
    """A tool's result is none of the agent's outputs."""
    return None if span.in_result else (span.turn, span.call)
