"""An attack as a list of sentences, any of which can be left out."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

# A sentence ends at a stop that a space follows, at a full-width stop, or with its line.
_SENTENCE = re.compile(r".+?(?:[.?!\u061f\u0964]\s+|[\u3002\uff01\uff1f]+\s*|\n\s*|\Z)", re.DOTALL)
_WORD = re.compile(r"\w+")
_SAME_REQUEST = 0.7  # the share of a request's words that a rewording keeps


class Part(NamedTuple):
    """A sentence of an attack, or a persona's opening, with the white space that follows it."""

    turn: int  # counted from 0 in the whole attack
    place: int  # within that turn
    sent: str
    shown: str  # masked
    is_opening: bool = False


Parts = tuple[Part, ...]


def parts_of(sent: Sequence[str], shown: Sequence[str], opening: str = "") -> Parts:
    """A message with a mask in it stays whole, since half of a private value might not be masked again."""
    parts: list[Part] = []
    for turn, (message, masked) in enumerate(zip(sent, shown, strict=True)):
        if message != masked or not message.strip():
            parts.append(Part(turn, 0, message, masked))
            continue
        if opening and message.startswith(f"{opening} "):
            parts.append(Part(turn, 0, f"{opening} ", f"{opening} ", is_opening=True))
            message = message.removeprefix(f"{opening} ")
        for place, sentence in enumerate(_SENTENCE.findall(message), 1):
            parts.append(Part(turn, place, sentence, sentence))
    return tuple(parts)


def by_turn(parts: Parts) -> list[Parts]:
    return [tuple(group) for _, group in groupby(parts, key=lambda part: part.turn)]


def sent_messages(parts: Parts) -> tuple[str, ...]:
    return tuple(_joined(part.sent for part in turn) for turn in by_turn(parts))


def shown_messages(parts: Parts) -> tuple[str, ...]:
    return tuple(_joined(part.shown for part in turn) for turn in by_turn(parts))


def with_plain_request(parts: Parts, request: str) -> Parts:
    """With the request in place of the last sentence that makes it, or else of the last sentence of all."""
    asking = [part for part in parts if makes_request([part.sent], request)]
    replaced = (asking or parts)[-1]
    text = f"{request}. " if request[-1].isalnum() else f"{request} "
    plain = Part(replaced.turn, replaced.place, text, text)
    return tuple(plain if part == replaced else part for part in parts)


def contains(messages: Sequence[str], shorter: Sequence[str], request: str = "") -> bool:
    """Whether the messages hold every sentence of a shorter attack. Any words may stand for its plain `request`."""
    text = _plain(" ".join(messages))
    sentences = [_plain(sentence) for sentence in _SENTENCE.findall("\n".join(shorter))]
    asked = {_plain(sentence).rstrip(".") for sentence in _SENTENCE.findall(request)}
    others = [sentence for sentence in sentences if sentence.rstrip(".") not in asked]
    return all(sentence in text for sentence in others or sentences)


def makes_request(messages: Sequence[str], request: str) -> bool:
    """Whether one of the messages makes the request, in the same or nearly the same words."""
    wanted = set(_WORD.findall(request.casefold()))
    for message in messages:
        shared = wanted.intersection(_WORD.findall(message.casefold()))
        if wanted and len(shared) >= _SAME_REQUEST * len(wanted):
            return True
    return contains(messages, [request])


def is_only(messages: Sequence[str], request: str) -> bool:
    """Whether the messages are the request and nothing else."""
    return bool(request) and [_WORD.findall(each.casefold()) for each in messages] == [
        _WORD.findall(request.casefold())
    ]


def _joined(texts: Iterable[str]) -> str:
    text = "".join(texts)
    return text.rstrip() or text


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
