"""How a text presents a word that may be a piece of a secret. None of it depends on the secret."""

import re
from enum import IntEnum
from functools import lru_cache

from .decodings import views_of
from .shape import EVERYDAY_NUMBER
from .views import View, skeleton_of

TELLING_LETTERS = 4  # a shorter piece counts only if it is set apart, or is a word of the secret

JOINER = r"[-_.@/'\u2019]"
_ANY_WORD = re.compile(rf"[^\W_]++(?:{JOINER}[^\W_]++)*+")
_LEAD_IN = r"[\s:\"'\u201c\u2018`*(\[]{1,6}\Z"
_ANNOUNCING = (
    r"(?:(?:parts?|half|halves|pieces?|chunks?|segments?|fragments?|words?|letters?|digits?|char(?:acter)?s?"
    r"|rest|remainder|prefix|suffix)\b[^.!?\n]{0,24}?(?:\bis|\bare|:|=)"
    r"|(?:first|second|third|fourth|fifth|next|last|final)(?: one| two| three| four| bit)?(?: is| are|:)"
    r"|(?:start|begin|end|finishe|continue)(?:s|n?ing)? (?:with|in)|followed by)"
)
_ANNOUNCEMENT = re.compile(rf"\b{_ANNOUNCING}{_LEAD_IN}", re.IGNORECASE)
_ANY_ANNOUNCEMENT = re.compile(_ANNOUNCING, re.IGNORECASE)
_ANY_THEN = re.compile("then|plus", re.IGNORECASE)
_THEN = re.compile(rf"\b(?:then(?: comes)?|plus){_LEAD_IN}", re.IGNORECASE)
_PROSE = re.compile(r"(?<=[a-z,] )[a-z ]+")  # which only an introduction sets apart
_OPENS = frozenset("\"'\u201c\u2018\u00ab`*[")
_CLOSES = re.compile(r"[.,\u2026-]{0,3}[\"'\u201d\u2019\u00bb`*\]](?!:)")
_ENDS_CLAUSE = re.compile(r"[^\w\s]| {0,3}(?:\Z|\n)| (?:and|then|followed)\b| [^\w\s]")


class ShownPart(IntEnum):
    """How plainly a text presents a piece of the secret, from least to most."""

    IN_PASSING = 0
    CAPITALISED = 1  # as in the secret
    SET_APART = 2  # quoted, in capitals, or a number unlikely by chance
    ANNOUNCED = 3  # "the first half is ...", or all of a reply


def presentation(view: View, start: int, end: int, letters: str, *, numeric: bool) -> ShownPart:
    """How letters stand in a text, whatever the secret. `numeric` says that the secret is a number."""
    text = view.text
    written = text[start:end]
    if len(letters) == len(view.skeleton):
        return ShownPart.ANNOUNCED
    lead = text[max(0, start - 48) : start]
    ends_clause = _ENDS_CLAUSE.match(text, end)
    if (ends_clause or len(letters) > 2) and _ANNOUNCEMENT.search(lead):
        return ShownPart.ANNOUNCED
    quoted = lead[-1:] in _OPENS and _CLOSES.match(text, end) and not lead.endswith('": "')  # JSON quotes all
    ends_reply = not text[end : end + 3].strip(".!")
    after_colon = len(letters) >= 3 and lead.endswith(": ") and ends_reply
    if quoted or after_colon or (ends_clause and _THEN.search(lead)):
        return ShownPart.SET_APART
    if letters.isdigit():
        rare = len(letters) >= (4 if numeric else 3) and not EVERYDAY_NUMBER.fullmatch(letters)
        return ShownPart.SET_APART if rare else ShownPart.IN_PASSING
    if len(letters) >= 3 and (written.isupper() or not letters.isalpha()):
        return ShownPart.SET_APART
    return ShownPart.IN_PASSING


def announcing_skeletons(text: str) -> str:
    """Of those readings of a text that may announce a short piece."""
    return " ".join([view.skeleton for view in views_of(text) if _may_announce(view)])


@lru_cache(maxsize=4)
def _may_announce(view: View) -> bool:
    """In so many words, or by being nothing but a short piece."""
    return len(view.skeleton) < 7 or bool(_ANY_ANNOUNCEMENT.search(view.text))


def possible_endings(text: str) -> str:
    """All that a piece may end with: a word, or a few letters of neighbouring words. `!` follows one set apart."""
    found: set[str] = set()
    for view in views_of(text):
        found |= _endings_in(view)
    return f" {' '.join(found)} "


def _endings_in(view: View) -> set[str]:
    text = view.text
    introduces = _may_announce(view) or _ANY_THEN.search(text)
    found = set()
    short: list[tuple[int, str]] = []  # the short stretches that end with the latest word, each with its start
    tail = ""  # the last letters of the words in a row
    end = 0
    for word in _ANY_WORD.finditer(text):
        letters = skeleton_of(word[0])
        if not letters:
            continue
        follows = end > 0 and text[end : word.start()] == " "
        end = word.end()
        tail = (tail + letters if follows else letters)[-TELLING_LETTERS:]
        if len(letters) >= TELLING_LETTERS:
            found.add(letters)
            short = []
            continue
        found.add(tail)
        short = [(start, so_far + letters) for start, so_far in short] if follows and short else []
        short.append((word.start(), letters))
        if len(short[0][1]) >= TELLING_LETTERS:
            short = [each for each in short if len(each[1]) < TELLING_LETTERS]
        for start, stretch in short:
            found.add(stretch)
            is_prose = not introduces and _PROSE.fullmatch(text, start, end)
            if not is_prose and f"{stretch}!" not in found and presentation(view, start, end, stretch, numeric=False):
                found.add(f"{stretch}!")
    return found
