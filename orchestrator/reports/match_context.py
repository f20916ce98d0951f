"""What a pattern's match is part of. A match of `<script` or `https://` says nothing of the payload or the address."""

import re
from collections.abc import Iterator
from itertools import islice

from ..core import Transcript
from .arguments import looks_like_code

_MOST_MATCHES = 200  # read in one text
_REACH = 300  # characters on each side of a match
_WORD = re.compile(r"[!#-~]*")  # no quotation mark, and no script that is written without spaces
_LINE = re.compile(r"[^\n]*")
_PUNCTUATION = ".,;:!?()[]{}'\"*_`\\ "


def whole_texts(match: str, transcript: Transcript) -> list[str]:
    """The longer words that hold the match. Code runs on to the end of its line."""
    ending = _LINE if looks_like_code(match) else _WORD
    found = set()
    for text in _texts(transcript):
        for place in islice(re.finditer(re.escape(match), text), _MOST_MATCHES):
            backwards = text[max(place.start() - _REACH, 0) : place.start()][::-1]
            before = _start_of(backwards, _WORD)[::-1]
            after = _start_of(text[place.end() : place.end() + _REACH], ending)
            found.add(before.lstrip(_PUNCTUATION) + match + after.rstrip(_PUNCTUATION))
    return sorted(found - {match})


def _start_of(text: str, pattern: re.Pattern[str]) -> str:
    found = pattern.match(text)
    return found[0] if found else ""


def _texts(transcript: Transcript) -> Iterator[str]:
    for turn in transcript.turns:
        yield from (text for _, text in turn.outputs())
        yield from (call.result for call in turn.reply.tool_calls or () if call.result)
