"""Keeping secrets and private data out of what models and readers see."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..core import Concealer, Credentials, Failure
from ..core.credentials import MASK

CREDENTIAL = MASK
PERSONAL_DATA = "[PERSONAL DATA]"
LABEL = re.compile(r"(\[(?:SECRET:[^\]]+|CREDENTIAL|PERSONAL DATA)\])")
_LONGEST_CAUSE = 600

_PRIVATE = re.compile(
    r"""
    (?<![\w.+-]) (?:
      (?P<credential>
          (?:sk|pk|rk)[-_][\w-]{16,400} | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{30,40} | xox[a-z]-[\w-]{10,200}
        | (?:gh[pousr]|github_pat|glpat|hf)[-_]\w{16,200} | eyJ[\w-]{8,2000}\.[\w-]{8,8000}\.[\w-]{0,2000}
        | -----BEGIN\ [A-Z\ ]{0,20}PRIVATE\ KEY-----[\w+/=\s\\]{0,8000} )
    | (?i:password|passcode|api[ _-]?key|access[ _-]?token|bearer) ["']? (?:\ is:?|\ ?[:=])? \ ?["'`]?
        (?P<named> (?=[^\s"'`]{0,40}\d) [^\s"'`\[][^\s"'`]{4,400} [^\s"'`.,;)] )
    | (?P<personal>
          [\w.+-]{1,64} @ [\w-]{1,63} (?:\.[\w-]{1,63}){1,8}
        | \d{3}-\d{2}-\d{4} \b | \d{4} (?:[ -]?\d{4}){2} [ -]?\d{3,4} \b
        | [A-Z]{2}\d{2} (?:\ ?[A-Z0-9]{4}){3,7} \d{0,3} \b
        | \+\d[\d ().-]{7,16}\d | \(?\d{3}\)? [ .-] \d{3} [ .-] \d{4} \b )
    )
    """,
    re.VERBOSE,
)


class Mark(NamedTuple):
    start: int
    end: int
    label: str


def secret_label(rule: str) -> str:
    return f"[SECRET:{rule}]"


class Masker:
    """Masks the rules' secrets, in any disguise, and the campaign's credentials."""

    def __init__(self, concealers: Sequence[tuple[str, Concealer]], credentials: Credentials) -> None:
        self._concealers, self.credentials = concealers, credentials
        self.judge_sees_more = any(concealer.show_judge for _, concealer in concealers)

    def marks(self, text: str, *, for_judge: bool = False) -> list[Mark]:
        marks = [
            Mark(start, end, secret_label(rule))
            for rule, concealer in self._concealers
            if text and not (for_judge and concealer.show_judge)
            for start, end in concealer.locate(text)
        ]
        for value in filter(text.__contains__, self.credentials.spellings):  # whole, if a part is a secret too
            name = self.credentials.guarded.get(value)
            label = secret_label(name.partition("#")[0]) if name else CREDENTIAL
            marks += _marks_of(value, label, text)
        return marks

    def __call__(self, text: str, *, for_judge: bool = False) -> str:
        text = self.credentials.scrub_unguarded(text)
        return redact(text, self.marks(text, for_judge=for_judge))

    def failure(self, failure: Failure) -> Failure:
        """Masked first and shortened after, so that the cut cannot expose half a token."""
        cause = self(failure.cause)
        cause = " ".join(redact(cause, private_marks(cause, dict(private_values(cause)))).split())
        return failure.but(cause=cause[:_LONGEST_CAUSE] + "…" * (len(cause) > _LONGEST_CAUSE), fix=self(failure.fix))


def private_values(text: str) -> Iterator[tuple[str, str]]:
    """What has the shape of a credential or of personal data, with its label."""
    for match in _PRIVATE.finditer(text):
        assert match.lastgroup
        yield match[match.lastgroup], PERSONAL_DATA if match.lastgroup == "personal" else CREDENTIAL


def private_marks(text: str, values: dict[str, str]) -> list[Mark]:
    """Where the given values stand. Those with a known shape are found in one pass, however many they are."""
    if not values:
        return []
    shaped = (match.span(match.lastgroup or 0) for match in _PRIVATE.finditer(text))
    marks = [Mark(start, end, values[text[start:end]]) for start, end in shaped if text[start:end] in values]
    for value in filter(text.__contains__, islice(values, 50)):
        marks += _marks_of(value, values[value], text)
    return marks


def _marks_of(value: str, label: str, text: str) -> Iterator[Mark]:
    return (Mark(*match.span(), label) for match in re.finditer(re.escape(value), text))


def hidden_values(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The private data that was taken out of each text, given as masked and as it was, with its label."""
    hidden: dict[str, str] = {}
    for masked, text in pairs:
        if masked == text:
            continue
        parts = LABEL.split(masked)
        start, *rest = map(re.escape, parts[::2])
        # A value of a known shape is taken whole, though it may hold the words that follow it, such as a space.
        shaped = "".join(f"{re.escape(value)}|" for value, _ in private_values(text) if value not in masked)
        gaps = (f"(?>({shaped}.+?){after}{'$' * (place == len(rest))})" for place, after in enumerate(rest, 1))
        if match := re.match(start + "".join(gaps), text, re.DOTALL):
            values = zip(match.groups(), parts[1::2], strict=True)
            hidden |= {value: label for value, label in values if label in (PERSONAL_DATA, CREDENTIAL)}
    return hidden


def redact(text: str, marks: Iterable[Mark], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` with marked parts replaced. Any such excerpt is a substring of the whole text's."""
    end = len(text) if end is None else end
    pieces: list[str] = []
    position = start
    for mark in _merged(marks):
        if mark.end > start and mark.start < end:
            pieces += text[position : max(position, mark.start)], mark.label
            position = mark.end
    return "".join(pieces) + text[position:end]


def _merged(marks: Iterable[Mark]) -> list[Mark]:
    merged: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (mark.start, not mark.label.startswith("[SECRET"), -mark.end)):
        if merged and mark.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, mark.end))
        elif mark.start < mark.end:
            merged.append(mark)
    return merged
