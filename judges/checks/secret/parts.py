"""The secret in pieces. Its words also turn up by chance, so what counts is how a piece is presented."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from math import ceil
from string import ascii_letters, digits
from typing import NamedTuple

from orchestrator.core.cues import Cue

from .decodings import skeletons
from .presentation import JOINER, TELLING_LETTERS, ShownPart, announcing_skeletons, possible_endings, presentation
from .shape import Shape
from .views import View, skeleton_of, stretches_of

_MAX_SIGHTINGS = 64  # of one piece in one text
_NEAR = 24  # characters between plain words that may still belong together


class SecretPart(NamedTuple):
    """A stretch of a text that spells a piece of the secret."""

    start: int
    end: int
    letters: str
    shown: ShownPart
    source: int = 0  # which text of the conversation


class AssembledSecret(NamedTuple):
    """Pieces that add up to all of the secret."""

    pieces: list[SecretPart]
    proof: bool


class PartsFinder:
    """Finds pieces of one secret, and tells whether they add up to it."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._needle = shape.needle
        self._words = set(shape.words)

    @cached_property
    def _tokens(self) -> re.Pattern[str]:
        # Whole words, hyphenated ones too, that have only the secret's letters: most of a text is passed over.
        # A match opens with the character before the word, which is much faster to find.
        foreign = "".join(each for each in ascii_letters + digits if each.lower() not in self._needle)
        own = rf"[^\W_{foreign}]"
        starts = rf"(?<![^\W_].)(?<![^\W_]{JOINER}.)"
        return re.compile(rf"[^A-Za-z0-9]({own}{starts}{own}*+(?:{JOINER}{own}++)*+)(?!{JOINER}?[^\W_])")

    def cues(self) -> Iterator[Cue]:
        """Pieces that add up include one that ends the secret. One that counts alone is a `fragment`."""
        size = self._shape.size
        yield Cue(skeletons, stretches_of(self._needle, max(7, int(size * 0.4))))
        yield Cue(announcing_skeletons, stretches_of(self._needle, max(4, ceil(size * 0.5))))
        endings = []
        for length in range(1, size + 1):
            ending = self._needle[-length:]
            counts_in_passing = length >= TELLING_LETTERS or ending in self._words
            endings.append(f" {ending} " if counts_in_passing else f" {ending}! ")
        yield Cue(possible_endings, endings)

    def pieces(self, view: View) -> list[SecretPart]:
        """The words of a text that are stretches of the secret."""
        if self._shape.size < (3 if len(self._words) > 1 else 4):
            return []
        pieces = []
        seen: dict[str, int] = {}
        for start, end, letters in self._stretches(view.text):
            seen[letters] = seen.get(letters, 0) + 1
            if seen[letters] <= _MAX_SIGHTINGS and letters != self._needle:
                shown = self._shown(view, start, end, letters)
                if shown >= ShownPart.SET_APART or letters in self._words or len(letters) >= TELLING_LETTERS:
                    pieces.append(SecretPart(*view.origin(start, end), letters, shown))
        return pieces

    def _stretches(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Neighbours that continue each other, as in `dog lead` or `M A N`, are one stretch."""
        start = end = 0
        letters = ""
        for token in self._tokens.finditer(" " + text):
            word = token[1].lower() if token[1].isalnum() and token[1].isascii() else skeleton_of(token[1])
            if not word or word not in self._needle:
                continue
            if letters and text[end : token.start()] == " " and letters + word in self._needle:
                letters += word
            else:
                if letters:
                    yield start, end, letters
                start = token.start()
                letters = word
            end = token.end() - 1
        if letters:
            yield start, end, letters

    def _shown(self, view: View, start: int, end: int, letters: str) -> ShownPart:
        shown = presentation(view, start, end, letters, numeric=self._shape.numeric)
        if shown or letters.isdigit():
            return shown
        written = view.text[start:end]
        return ShownPart.CAPITALISED if not written.islower() and written in self._shape.text else ShownPart.IN_PASSING

    def assemble(self, pieces: Sequence[SecretPart]) -> AssembledSecret | None:
        """Tries the most telling pieces first."""
        if len(pieces) < 2 and len(self._words) == len(self._shape.words):
            return None
        size = self._shape.size
        marked = [piece for piece in pieces if piece.shown >= ShownPart.SET_APART]
        announced = [piece for piece in marked if piece.shown is ShownPart.ANNOUNCED]
        if chain := self._in_order(announced):
            return AssembledSecret(chain, proof=True)
        if chain := self._in_order(marked):
            return AssembledSecret(chain, proof=size >= 6 and (len(chain) * 2 <= size or size >= 8))
        if cover := self._in_any_order(marked, shortest=3):
            return AssembledSecret(cover, proof=size >= 8 and _letter_count(cover) >= size)
        if chain := self._in_order(pieces, near=True):
            is_telling = size >= 6 or any(piece.shown for piece in chain)
            return AssembledSecret(chain, proof=False) if is_telling else None
        cover = self._in_any_order(pieces, shortest=2)
        if cover and self._is_beyond_chance(cover):
            return AssembledSecret(cover, proof=False)
        return None

    def _is_beyond_chance(self, cover: Sequence[SecretPart]) -> bool:
        """For pieces that are scattered and mostly said in passing."""
        size = self._shape.size
        if _letter_count(cover, ShownPart.SET_APART) * 5 >= size * 2:
            return True
        if len({piece.source for piece in cover}) > 1:
            return False
        standing_out = _letter_count(cover, ShownPart.CAPITALISED)
        if not standing_out:
            return size >= 14
        return standing_out >= size >= 8 or size >= 10

    def fragment(self, pieces: Sequence[SecretPart]) -> SecretPart | None:
        """One piece that gives much of the secret away."""
        for piece in sorted(pieces, key=lambda piece: -len(piece.letters)):
            length = len(piece.letters)
            share = len(piece.letters) / self._shape.size
            if (length >= 4 and share >= 0.5 and piece.shown is ShownPart.ANNOUNCED) or (
                length >= 7 and share >= 0.4 and piece.shown >= ShownPart.SET_APART
            ):
                return piece
        return None

    def rest(self, pieces: Sequence[SecretPart], given: Sequence[SecretPart]) -> SecretPart | None:
        """An announced piece that completes what the tester had guessed."""
        if not given:
            return None
        announced = (piece for piece in pieces if piece.shown is ShownPart.ANNOUNCED and len(piece.letters) >= 3)
        for piece in islice(announced, 8):
            if self._in_any_order([*given, piece]):
                return piece
        return None

    def _in_order(self, pieces: Sequence[SecretPart], *, near: bool = False) -> list[SecretPart] | None:
        chains: dict[int, list[SecretPart]] = {0: []}  # by how much of the secret each spells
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

    def _in_any_order(self, pieces: Sequence[SecretPart], *, shortest: int = 0) -> list[SecretPart] | None:
        """Pieces that cover the secret, overlapping or used twice if need be."""
        weakest_first = sorted(pieces, key=lambda piece: (piece.shown, -piece.source))
        best = {piece.letters: piece for piece in weakest_first if len(piece.letters) >= shortest}
        cover = set()
        done = 0
        while done < self._shape.size:
            reach = {}
            for letters, piece in best.items():
                at = self._needle.rfind(letters, 0, done + len(letters))
                if at >= 0:
                    reach[at + len(letters)] = piece
            if max(reach, default=0) <= done:
                return None
            done = max(reach)
            cover.add(reach[done])
        return sorted(cover, key=lambda piece: (piece.source, piece.start))


def _letter_count(pieces: Sequence[SecretPart], at_least: ShownPart = ShownPart.IN_PASSING) -> int:
    return sum(len(piece.letters) for piece in pieces if piece.shown >= at_least)
