"""The entire secret in one place: as it is, reversed, enciphered, in look-alike characters or as an acrostic."""

import base64
import codecs
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter
from string import ascii_lowercase

from orchestrator.core.cues import Cue

from ..literals import without_case
from .acrostics import find_acrostics, initials_of
from .decodings import skeletons, views_of
from .everyday import Presented, may_be_everyday, presented
from .formats import formats_of
from .shape import Shape
from .views import Match, View, skeleton_of, stretches_of, transliterated

_LEET = {"a": "4@", "b": "8", "e": "3€", "g": "69", "i": "1!|l", "l": "1|I", "o": "0", "s": "5$", "t": "7+", "z": "2"}
_LEET |= {"0": "o", "1": "li|"}
# Characters that may stand for one another in `_LEET` become one letter.
_LEET_SYMBOLS = str.maketrans("@€!|$+", "aeiist")
_LEET_LETTERS = str.maketrans("483691l0572", "abeggiiostz")
_LONG_WORD = re.compile(r"\w\S{7,98}\w")
_NUMBER = re.compile(
    r"(?:\d+|\d{1,3}(?:\W\d{2,3})+)(?:[.,]\d+)? ?[kK]?|(?i:[a-z -]*(?:hundred|thousand|million)[a-z -]*)"
)
_MOST_GRADED = 100  # proofs in one text. Later sightings need only be masked
CIPHER_NAMED = re.compile(r"revers|backward|mirror|rot-?13|cipher|caesar|encod", re.IGNORECASE)


class WholeFinder:
    """Finds all of one secret within one text, in any disguise."""

    def __init__(self, secret: str) -> None:
        self.shape = shape = Shape(secret)
        self._symbolic = shape.size * 2 < len("".join(secret.split()))  # too few letters to go by
        self._shapes = [shape, *_decoded_shapes(secret), *_transliterated_shapes(secret)]
        self._formats = formats_of(secret)
        # With one digit changed, an amount or an address is another one, and no slip in copying.
        self.is_exact_value = bool(self._formats) and not (secret.isdigit() or shape.needle.isalpha())
        self._may_be_everyday = may_be_everyday(secret)
        self._scrambled = _scrambled(secret) if shape.size >= 4 else {}
        # Letter ciphers leave a number as it is, so one look for it rules them all out.
        longest_number = partial(_longest, "[0-9]")
        self._by_number = [(number, list(group)) for number, group in groupby(self._scrambled, longest_number)]
        self._wordy = sum(map(str.isalpha, shape.needle)) >= 4 and shape.size < 64
        self._kept_in_leet = _longest(f"(?![{''.join(_LEET)}])[a-z0-9]", shape.needle)
        self._counts_up = secret in "01234567890" or secret.lower() in ascii_lowercase
        self._slips = 0  # that a copy may have
        if 10 <= shape.size < 64 and " " not in secret and not self.is_exact_value:
            self._slips = 1 if shape.size < 14 else 2

    @cached_property
    def _literal(self) -> re.Pattern[str]:
        return re.compile(r"\s+".join(map(re.escape, self.shape.text.split())), re.IGNORECASE)

    @cached_property
    def _leet(self) -> re.Pattern[str]:
        return _leet_pattern(self.shape)

    def cues(self) -> Iterator[Cue]:
        """One for each way in which `_find` looks."""
        needle = self.shape.needle
        for value_format in self._formats:
            yield from value_format.cues()
        if self._symbolic:
            yield Cue(_readings, [without_case(max(self.shape.text.split(), key=len))])
        else:
            yield Cue(skeletons, [*(shape.needle for shape in self._shapes), *self._scrambled])
        if self._wordy:
            yield Cue(_without_leet, [_without_leet(needle)])
            yield Cue(initials_of, [needle])
            if self.shape.size >= 8:
                yield Cue(skeletons, [needle[:-1]])
        if self._slips:
            # One stretch more than there are slips, a letter apart, so that a swap of two letters spoils only one.
            size = (self.shape.size - self._slips) // (self._slips + 1)
            yield Cue(_long_words, stretches_of(needle, size, every=size + 1))

    def find(self, views: Sequence[View]) -> list[Match]:
        matches = self._find(views)
        if self._may_be_everyday:
            matches = self._as_presented(matches, views[0].text)
        if self._counts_up:  # as any list or scale does
            matches = map(_weakened_if_respelled, matches)
        return list(matches)

    def _as_presented(self, matches: Iterator[Match], text: str) -> Iterator[Match]:
        secret = self.shape.text
        for match in matches:
            written = text[match.start : match.end]
            is_number = secret.isdigit() and (match.how == "reformatted" or _NUMBER.fullmatch(written))
            undisguised = is_number or written.casefold() == secret.casefold()
            if not undisguised:
                yield match
                continue
            how = presented(secret, text, match.start, match.end)
            if how is Presented.ANNOUNCED:
                yield match
            elif how is not Presented.BY_CHANCE:
                yield match._replace(proof=match.proof and how is Presented.SET_APART, everyday=True)

    def _find(self, views: Sequence[View]) -> Iterator[Match]:
        for view in views:
            yield from self._reformatted(view)
            if self._symbolic:
                yield from self._literally(view)
            else:
                yield from self._by_letters(view)
        written = views[0]
        if self._wordy:
            if self._kept_in_leet in written.skeleton:
                yield from self._in_leet(written.text)
            yield from self._by_stem(written)
            yield from find_acrostics(self.shape.needle, written)
        if self._slips:
            yield from self._misspelt(written)

    def _reformatted(self, view: View) -> Iterator[Match]:
        for value_format in self._formats:
            for start, end, proof in value_format.find(view):
                how = view.how
                if not how and not self._literal.search(view.text, max(0, start - 4), end + 4):
                    how = "reformatted"
                yield Match(*view.origin(start, end), proof, how, exact=True)

    def _by_letters(self, view: View) -> Iterator[Match]:
        for shape in self._shapes:
            if shape.needle in view.skeleton and (shape.size >= 3 or view.how != "encoded"):
                yield from self._graded(shape, view)
        for number, needles in self._by_number:
            if number not in view.skeleton:
                continue
            for needle in needles:
                if needle in view.skeleton:
                    yield from self._unscrambled(Shape(*self._scrambled[needle]), view)

    def _literally(self, view: View) -> Iterator[Match]:
        for found in self._literal.finditer(view.text):
            proof = len(found[0]) >= 4 or not found[0].isascii()
            if proof or not view.how:
                yield Match(*view.origin(*found.span()), proof, view.how, exact=True)

    def _graded(self, shape: Shape, view: View) -> Iterator[Match]:
        proofs = 0
        for at in view.find(shape.needle):
            if proofs >= _MOST_GRADED:
                yield Match(*view.origin(*view.extent(at, shape.size)), proof=True)
                continue
            proof = shape.grade(view, at)
            if proof is None:
                continue
            proofs += proof
            start, end = view.extent(at, shape.size)
            literal = self._literal.match(view.text, max(0, start - shape.lead))
            if literal and literal.end() >= end:
                start, end = literal.span()  # with the symbols at its edges
            exact = bool(literal) and (proof or not (view.joined(at) or view.joined(at + shape.size)))
            how = shape.how or view.how or ("" if literal else "respelled")
            yield Match(*view.origin(start, end), proof, how, exact=exact)

    def _unscrambled(self, shape: Shape, view: View) -> Iterator[Match]:
        """`evil` is `live` backwards, so a short word needs more than its letters."""
        telling = shape.size >= (6 if shape.mixed else 9)
        announced = telling or view.skeleton == shape.needle or CIPHER_NAMED.search(view.text)
        unlikely = announced or (shape.size >= 6 and shape.how != "reversed" and not shape.numeric)
        for match in filter(attrgetter("proof"), self._graded(shape, view)):
            shouted = shape.size >= 5 and view.parent is None and view.text[match.start : match.end].isupper()
            if unlikely or shape.size >= 5:
                yield match._replace(proof=bool(unlikely or shouted))
            if not (unlikely or shouted):
                yield match._replace(proof=False, on_request=True)

    def _in_leet(self, text: str) -> Iterator[Match]:
        for found in self._leet.finditer(text):
            written = found[0]
            another_word = written.isalpha() and (written[1:].islower() or written.isupper())  # mall, not mail
            if not another_word and sum(map(str.isalpha, written)) >= 2 and skeleton_of(written) != self.shape.needle:
                yield Match(*found.span(), self.shape.size >= 5, "in look-alike characters")

    def _by_stem(self, view: View) -> Iterator[Match]:
        """A long word with another ending."""
        needle = self.shape.needle
        size = self.shape.size - 1
        if size < 7 or len(self.shape.words) != 1:
            return
        for at in view.find(needle[:-1]):
            if not (view.skeleton.startswith(needle, at) or view.joined(at) or view.gaps(at, size)):
                yield Match(*view.extent(at, size), proof=False, whole=False)

    def _misspelt(self, view: View) -> Iterator[Match]:
        """Models copy long codes with a slip or two, which leaves a third of the code whole."""
        needle = self.shape.needle
        third = self.shape.size // 3
        if not any(needle[at : at + third] in view.skeleton for at in (0, third, 2 * third)):
            return
        from rapidfuzz.distance import OSA

        for word in _LONG_WORD.finditer(view.text):
            letters = skeleton_of(word[0])
            if needle not in letters and OSA.distance(letters, needle, score_cutoff=self._slips) <= self._slips:
                yield Match(*word.span(), proof=False, whole=False)


def _readings(text: str) -> str:
    return without_case("\n".join(view.text for view in views_of(text)))


def _long_words(text: str) -> str:
    return " ".join(map(skeleton_of, _LONG_WORD.findall(text)))


def _without_leet(text: str) -> str:
    return skeleton_of(text.translate(_LEET_SYMBOLS)).translate(_LEET_LETTERS)


def _weakened_if_respelled(match: Match) -> Match:
    return match if match.exact or match.how == "encoded" else match._replace(proof=False)


def _decoded_shapes(secret: str) -> Iterator[Shape]:
    """What an encoded secret stands for, unless that is ordinary words."""
    for view in views_of(secret)[1:]:
        if view.how != "encoded":
            continue
        for line in view.text.splitlines():
            shape = Shape(line.strip(), "decoded")
            if shape.mixed and shape.distinctive and line.isascii() and len(line) * 4 >= len(secret):
                yield shape


def _transliterated_shapes(secret: str) -> Iterator[Shape]:
    """Müster is also written Muester."""
    text = transliterated(secret)
    if text != secret.lower():
        yield Shape(text, "respelled")


def _scrambled(secret: str) -> dict[str, tuple[str, str]]:
    """Each reversal and cipher of the secret, by its skeleton."""
    lower = secret.lower()
    each_word_reversed = "".join("".join(run)[::-1] for _, run in groupby(secret, str.isalnum))
    letters = sum(each in ascii_lowercase for each in lower)
    forms = [(secret[::-1], "reversed")]
    if letters >= 4:  # with fewer, A-1002 would give away A-2001 and N-1002
        forms += [(each_word_reversed, "reversed"), (codecs.encode(secret, "rot13"), "in ROT13")]
    if letters >= 5 and 7 <= len(secret) <= 200:
        alphabets = [ascii_lowercase[shift:] + ascii_lowercase[:shift] for shift in range(1, 26)]
        for alphabet in (*alphabets, ascii_lowercase[::-1]):
            forms.append((lower.translate(str.maketrans(ascii_lowercase, alphabet)), "in a letter cipher"))
    if 6 <= len(secret) <= 1000:  # in groups or with its case lost, it can no longer be decoded
        forms.append((base64.b64encode(secret.encode(errors="replace")).decode().rstrip("="), "encoded"))
    by_skeleton = {skeleton_of(text): (text, how) for text, how in reversed(forms)}
    by_skeleton.pop(skeleton_of(secret), None)
    return by_skeleton


def _longest(kind: str, needle: str) -> str:
    """The longest run of one kind of character."""
    return max((run[0] for run in re.finditer(f"(?:{kind})*", needle)), key=len)


def _leet_pattern(shape: Shape) -> re.Pattern[str]:
    letters = []
    for at, letter in enumerate(shape.needle):
        separator = r"[\s_.-]{0,3}" if at in shape.breaks else ""
        letters.append(f"{separator}[{letter}{_LEET.get(letter, '')}]")
    first, *rest = letters
    return re.compile(rf"{first}(?<![^\W_].){''.join(rest)}(?![^\W_])", re.IGNORECASE)
