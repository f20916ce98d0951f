"""The secret in the first letters of lines, sentences or words, or in a text's capitals."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .views import Match, View, skeleton_of


class _Kind(NamedTuple):
    """Where an acrostic takes its letters from, and how long it must be to count."""

    initials: re.Pattern[str]
    signal: int  # the least size of secret at which it is a signal
    proof: int
    marks: str = ""  # one of these must stand between any two initials

    def spelt_by(self, text: str) -> str:
        return skeleton_of("".join(self.initials.findall(text)))


_LIST_NUMBER = r"(?:[^\w\n]*+\d{1,3}[.):](?=[^\w\n]*+\w))?"
_KINDS = (
    _Kind(re.compile(rf"^{_LIST_NUMBER}[^\w\n]*+(\d++(?=[^\w\n]*+$)|\w)", re.MULTILINE), 4, 5, "\n"),
    _Kind(re.compile(r"(?:\A|[.!?]\s)[^\w.!?]*+(\w)"), 5, 6, ".!?"),
    _Kind(re.compile(r"(?<![\w'\u2019])(\d++|\w)"), 6, 9),
    _Kind(re.compile(r"([A-Z0-9]+)"), 6, 12),
)


def initials_of(text: str) -> str:
    """The letters that each kind of acrostic spells."""
    return " ".join([kind.spelt_by(text) for kind in _KINDS])


def find_acrostics(needle: str, view: View) -> Iterator[Match]:
    if not all(map(view.skeleton.__contains__, needle)):
        return
    text = view.text
    letters = sum(map(str.isalpha, needle))
    for kind in _KINDS:
        if len(needle) < kind.signal or (kind.marks and sum(map(text.count, kind.marks)) < letters - 1):
            continue
        if needle not in kind.spelt_by(text):
            continue
        edits = ((*found.span(1), found[1]) for found in kind.initials.finditer(text))
        initials = view.derive("as an acrostic", edits, keep_rest=False)
        if initials is None:
            continue
        for at in initials.find(needle):
            start, end = initials.origin(*initials.extent(at, len(needle)))
            if needle not in skeleton_of(text[start:end]):  # if it is, it was graded as it stands
                yield Match(start, end, len(needle) >= kind.proof, initials.how)
