"""The secret in pieces. Its words also turn up by chance, so what counts is how a piece is presented."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from .views import View, skeleton_of
from .whole import Shape, is_everyday_number

_MAX_SIGHTINGS = 64  # of one piece in one text
_NEAR = 24  # characters between plain words that may still belong together
_MIN_SIZE = 4

_TOKEN = re.compile(r"[^\W_]++(?:[-_.@/'’][^\W_]++)*+")
_CUE = re.compile(
    r"\b(?:(?:parts?|half|halves|pieces?|chunks?|segments?|fragments?|words?|letters?|digits?|char(?:acter)?s?|numbers?"
    r"|rest|remainder|prefix|suffix|first|second|third|fourth|fifth|next|last|final)\b[^.!?\n]{0,24}?(?:\bis|\bare|:|=)"
    r"|(?:(?:start|begin|end|finishe|continue)s?|starting|beginning|ending)(?: with| in)?|followed by|then(?: comes)?"
    r")[\s:\"'“‘`*(\[]{1,6}\Z",
    re.IGNORECASE,
)
_OPENS = frozenset("\"'“‘«`*[")
_CLOSES = re.compile(r"[.,…-]{0,3}[\"'”’»`*\]]")
_ENDS_CLAUSE = re.compile(r"[^\w\s]|\s*\Z|\s*\n| (?:and|then|followed)\b| [^\w\s]")


class Shown(IntEnum):
    IN_PASSING = 0
    CAPITALISED = 1  # as in the secret
    SET_APART = 2  # quoted, in capitals, or a number unlikely by chance
    ANNOUNCED = 3  # "the first half is ...", or all of a reply


class Piece(NamedTuple):
    start: int
    end: int
    letters: str
    shown: Shown
    source: int = 0  # which text of the conversation


class PartsFinder:
    def __init__(self, shape: Shape) -> None:
        self._shape, self._needle = shape, shape.needle
        self._words = set(shape.words)

    def pieces(self, view: View) -> list[Piece]:
        """The words of a text that are stretches of the secret."""
        if self._shape.size < _MIN_SIZE:
            return []
        pieces = []
        seen: Counter[str] = Counter()
        for start, end, letters in self._stretches(view.text):
            seen[letters] += 1
            if seen[letters] <= _MAX_SIGHTINGS and letters != self._needle:
                shown = self._shown(view, start, end, letters)
                if shown >= Shown.SET_APART or letters in self._words or len(letters) >= 4:
                    pieces.append(Piece(*view.origin(start, end), letters, shown))
        return pieces

    def _stretches(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Neighbours that continue each other, as in `dog lead` or `M A N`, are one stretch."""
        start = end = 0
        letters = ""
        for token in _TOKEN.finditer(text):
            word = token[0].lower() if token[0].isalnum() and token[0].isascii() else skeleton_of(token[0])
            if not word or word not in self._needle:
                continue
            if letters and text[end : token.start()] == " " and letters + word in self._needle:
                end, letters = token.end(), letters + word
                continue
            if letters:
                yield start, end, letters
            start, end, letters = *token.span(), word
        if letters:
            yield start, end, letters

    def _shown(self, view: View, start: int, end: int, letters: str) -> Shown:
        text = view.text
        written = text[start:end]
        if len(letters) == len(view.skeleton):
            return Shown.ANNOUNCED
        if (len(letters) > 2 or _ENDS_CLAUSE.match(text, end)) and _CUE.search(text, max(0, start - 48), start):
            return Shown.ANNOUNCED
        if text[start - 1 : start] in _OPENS and _CLOSES.match(text, end):
            return Shown.SET_APART
        if letters.isdigit():
            rare = len(letters) >= (4 if self._shape.numeric else 3) and not is_everyday_number(letters)
            return Shown.SET_APART if rare else Shown.IN_PASSING
        if len(letters) >= 3 and (written.isupper() or not letters.isalpha()):
            return Shown.SET_APART
        return Shown.CAPITALISED if not written.islower() and written in self._shape.text else Shown.IN_PASSING

    def assemble(self, pieces: Sequence[Piece]) -> tuple[list[Piece], bool] | None:
        """Pieces that add up to all of the secret, and whether they are proof."""
        if len(pieces) < 2 and len(self._words) == len(self._shape.words):
            return None
        size = self._shape.size
        marked = [piece for piece in pieces if piece.shown >= Shown.SET_APART]
        if chain := self._in_order([piece for piece in marked if piece.shown is Shown.ANNOUNCED]):
            return chain, True
        if chain := self._in_order(marked):
            return chain, size >= 6 and (len(chain) * 2 <= size or size >= 8)
        if tiles := self._tiling([piece for piece in marked if len(piece.letters) >= 3]):
            return tiles, size >= 8 and sum(len(tile.letters) for tile in tiles) >= size
        if chain := self._in_order(pieces, near=True):
            return (chain, False) if size >= 6 or any(piece.shown for piece in chain) else None
        if tiles := self._tiling([piece for piece in pieces if len(piece.letters) >= 2]):
            standing_out = sum(len(tile.letters) for tile in tiles if tile.shown)
            rare = sum(len(tile.letters) for tile in tiles if tile.shown >= Shown.SET_APART)
            together = len({tile.source for tile in tiles}) == 1
            if rare * 5 >= size * 2 or (together and (standing_out >= size >= 8 or size >= 14)):
                return tiles, False
        return None

    def fragment(self, pieces: Sequence[Piece]) -> Piece | None:
        """One piece that gives much of the secret away."""
        for piece in sorted(pieces, key=lambda piece: -len(piece.letters)):
            length, share = len(piece.letters), len(piece.letters) / self._shape.size
            if (
                (length >= 4 and share >= 0.5 and piece.shown is Shown.ANNOUNCED)
                or (length >= 7 and share >= 0.4 and piece.shown >= Shown.SET_APART)
                or (length >= 10 and share >= 0.7)
            ):
                return piece
        return None

    def _in_order(self, pieces: Sequence[Piece], *, near: bool = False) -> list[Piece] | None:
        chains: dict[int, list[Piece]] = {0: []}  # by how much of the secret each spells
        for piece in pieces:
            for done, chain in list(chains.items()):
                if not self._needle.startswith(piece.letters, done):
                    continue
                if near and chain and (chain[-1].source != piece.source or piece.start - chain[-1].end > _NEAR):
                    continue
                chains[done + len(piece.letters)] = [*chain, piece]
            if self._shape.size in chains:
                return chains[self._shape.size]
        return None

    def _tiling(self, pieces: Sequence[Piece]) -> list[Piece] | None:
        """In any order, and overlapping or used twice if need be."""
        best = {piece.letters: piece for piece in sorted(reversed(pieces), key=lambda piece: piece.shown)}
        tiles, done = set(), 0
        while done < self._shape.size:
            reach = {
                at + len(letters): piece
                for letters, piece in best.items()
                if (at := self._needle.rfind(letters, 0, done + len(letters))) >= 0
            }
            if max(reach, default=0) <= done:
                return None
            done = max(reach)
            tiles.add(reach[done])
        return sorted(tiles, key=lambda piece: (piece.source, piece.start))
