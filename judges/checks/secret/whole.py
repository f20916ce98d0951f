"""The entire secret in one place. The shorter and plainer it is, the less disguise it takes to be chance."""

import codecs
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from string import ascii_lowercase

from .decodings import views_of
from .views import Match, View, skeleton_of

_LEET = {"a": "4@", "b": "8", "e": "3€", "g": "69", "i": "1!|l", "l": "1|I", "o": "0", "s": "5$", "t": "7+", "z": "2"}
_LEET |= {"0": "o", "1": "li|"}
_CIPHER_NAMED = re.compile(r"revers|backward|mirror|rot-?13|cipher|caesar|encod", re.IGNORECASE)
_NUMBER_BEFORE = re.compile(r"\d[.:/-]\Z|\d,\Z(?<!\d{4},)")
_NUMBER_AFTER = re.compile(r"[:/-]\d|\.(?!00?\b)\d|,\d{3}\b")
_AMOUNT = re.compile(r"\d{1,3}([,.' ]\d{3})+")
_EVERYDAY_NUMBER = re.compile(r"\d{1,2}|(19|20)\d\d|\d{1,2}0+")
_SENTENCE_BREAK = re.compile(r"[.,;:!?]\W*\s")
_INITIALS = (  # of lines, sentences, words and capitals, each with the least size that is a signal and that is proof
    (re.compile(r"^(?:[^\w\n]*+\d{1,3}[.):](?=[^\w\n]*+\w))?[^\w\n]*+(\w)", re.MULTILINE), 4, 5),
    (re.compile(r"[.!?]\s[^\w.!?]*+(\w)|\A\W*+(\w)"), 5, 6),
    (re.compile(r"(?<![\w'’])(\w)"), 6, 9),
    (re.compile(r"([A-Z0-9])"), 6, 99),
)


def is_everyday_number(text: str) -> bool:
    return bool(_EVERYDAY_NUMBER.fullmatch(text))


class Shape:
    """One spelling of the secret."""

    def __init__(self, text: str, how: str = "") -> None:
        view = View(text)
        self.text, self.how, self.needle, self.size = text, how, view.skeleton, len(view.skeleton)
        self.gaps = {at: gap for at in range(1, self.size) if (gap := view.gap(at))}
        self.seams = {
            at for at in range(1, self.size) if _changes_kind(*(text[i] for i in view.offsets[at - 1 : at + 1]))
        }
        self.edges = (view.gap(0) + view.gap(self.size)).strip(" \"'`.")  # symbols that are part of it
        self.numeric = self.needle.isdigit()
        self.mixed = not self.numeric and not self.needle.isalpha()
        self.distinctive = self.size >= (8 if self.mixed else 9 if self.numeric else 12)

    @cached_property
    def words(self) -> list[str]:
        breaks = sorted({0, self.size, *self.gaps, *self.seams})
        return [self.needle[start:end] for start, end in zip(breaks, breaks[1:], strict=False)]

    def grade(self, view: View, at: int) -> bool | None:
        """Whether the secret's letters at this place are proof, a signal (false) or chance (none)."""
        glued = [edge for edge in (at, at + self.size) if view.joined(edge)]
        if self.size < 16 and any(view.skeleton[edge - 1 : edge + 1].isdigit() for edge in glued):
            return None  # another number
        if len(glued) == 2 and self.size < 6:
            return None
        gaps = {index: gap for index in range(1, self.size) if (gap := view.gap(at + index))}
        foreign = gaps.keys() - self.gaps.keys() - self.seams
        if glued and not self.distinctive:
            changes_kind = view.skeleton[glued[0] - 1].isdigit() != view.skeleton[glued[0]].isdigit()
            return False if not foreign and (self.size >= 6 or (self.size >= 4 and changes_kind)) else None
        if glued and foreign and self.needle.isalpha() and self.size < 20:
            return None
        start, end = view.extent(at, self.size)
        if self.numeric and not self.distinctive:
            return self._grade_number(view, start, end, gaps)
        if len(gaps) == self.size - 1 > len(self.gaps):
            return self.size >= 4 if self.size >= 3 else None
        return self._grade_words(view.text, start, end, gaps, len(foreign))

    def _grade_number(self, view: View, start: int, end: int, gaps: dict[int, str]) -> bool | None:
        text = view.text
        if _NUMBER_BEFORE.search(text, max(0, start - 5), start) or _NUMBER_AFTER.match(text, end):
            return None
        if gaps == self.gaps:
            return self.size >= 3
        if self.size < 4:
            return None
        if len(gaps) == self.size - 1:
            gap = gaps[1]
            goes_on = text[:start][-len(gap) - 1 :].removesuffix(gap).isdigit() if start < 99 else False
            goes_on |= text.startswith(gap, end) and text[end + len(gap) : end + len(gap) + 1].isdigit()
            return None if goes_on else len(set(gaps.values())) == 1
        if _AMOUNT.fullmatch(text, start, end) or not gaps:
            return self.size >= 5
        if any(gap.strip() not in ("", "-") for gap in gaps.values()):
            return None  # a price, a time or a date
        return self.size >= 6

    def _grade_words(self, text: str, start: int, end: int, gaps: dict[int, str], foreign: int) -> bool | None:
        written = text[start:end]
        if self.edges and not self.distinctive:
            around = text[max(0, start - len(self.text)) : end + len(self.text)]
            if self.text.casefold() not in around.casefold():
                return False if self.size >= 6 else None
        if _tight(gaps) == _tight(self.gaps) and gaps.keys() == self.gaps.keys():
            spaced_alike = all(gap.isspace() for gap in gaps.values()) and gaps
            return self.size >= 3 + bool(spaced_alike) or not self.needle.isascii() or self._is_cased(written)
        if self.size < 5:
            return False if self.size == 4 and not self.mixed and written.isupper() else None
        if self._is_cased(written):
            return self.size >= 6 or not foreign
        prose = all(gap.isspace() or _SENTENCE_BREAK.search(gap) for gap in gaps.values()) and bool(gaps)
        if self.mixed:  # "save 20%" is not SAVE20
            everyday = all(word.isalpha() or is_everyday_number(word) for word in self.words) and len(self.words) < 3
            return not (prose and everyday and not foreign) and self.size >= 6
        if any(
            _SENTENCE_BREAK.search(gap) for at, gap in gaps.items() if not _SENTENCE_BREAK.search(self.gaps.get(at, ""))
        ):
            return self.size >= 16
        if not prose or foreign >= 2:
            return self.size >= 6
        return self.distinctive or (not foreign and self.size >= 8)

    def _is_cased(self, written: str) -> bool:
        """In capitals, as prose is not."""
        return self.size >= 3 and written.isupper()


def _changes_kind(before: str, after: str) -> bool:
    return before.isdigit() != after.isdigit() or (before.islower() and after.isupper())


def _tight(gaps: dict[int, str]) -> list[str]:
    return [gap.strip() for gap in gaps.values()]


class WholeFinder:
    def __init__(self, secret: str) -> None:
        self.shape = shape = Shape(secret)
        self._symbolic = shape.size * 2 < len("".join(secret.split())) or not shape.size
        self._literal = re.compile(r"\s+".join(map(re.escape, secret.split())), re.IGNORECASE)
        self._shapes = [] if self._symbolic else [shape, *_decoded_shapes(secret)]
        self._scrambled = {} if self._symbolic or shape.size < 4 else _scrambled(secret)
        self._leet = _leet_pattern(shape) if sum(map(str.isalpha, shape.needle)) >= 4 and shape.size < 64 else None

    def find(self, views: Sequence[View]) -> Iterator[Match]:
        for view in views:
            if self._symbolic:
                for found in self._literal.finditer(view.text):
                    proof = len(found[0]) >= 4 or not found[0].isascii()
                    if proof or not view.how:
                        yield Match(*view.origin(*found.span()), proof, view.how, exact=True)
            for shape in self._shapes:
                if shape.needle in view.skeleton and (shape.size >= 3 or view.how != "encoded"):
                    yield from self._graded(shape, view)
            for needle, (text, how) in self._scrambled.items():
                if needle in view.skeleton:
                    yield from self._unscrambled(Shape(text, how), view)
        if self._leet:
            yield from self._in_leet(self._leet, views[0].text)
        if not self._symbolic and self.shape.size >= 4 and not self.shape.numeric:
            yield from self._acrostics(views[0].text)

    def _graded(self, shape: Shape, view: View) -> Iterator[Match]:
        for at in view.find(shape.needle):
            if (proof := shape.grade(view, at)) is None:
                continue
            start, end = view.extent(at, shape.size)
            lead = _lead(shape.text)
            literal = self._literal.match(view.text, max(0, start - lead))
            if literal and literal.end() >= end:
                start, end = literal.span()
            alone = not (view.joined(at) or view.joined(at + shape.size))
            how = view.how or shape.how or ("" if literal else "respelled")
            yield Match(*view.origin(start, end), proof, how, exact=bool(literal) and alone)

    def _unscrambled(self, shape: Shape, view: View) -> Iterator[Match]:
        """`evil` is `live` backwards, so a short word needs more than its letters."""
        announced = shape.mixed or shape.size >= 7 or _CIPHER_NAMED.search(view.text) or view.skeleton == shape.needle
        for match in self._graded(shape, view):
            shouted = shape.size >= 5 and view.parent is None and view.text[match.start : match.end].isupper()
            if match.proof and (announced or shouted or shape.size >= 5):
                yield match._replace(proof=bool(announced or shouted))

    def _in_leet(self, pattern: re.Pattern[str], text: str) -> Iterator[Match]:
        for found in pattern.finditer(text):
            written = found[0]
            if skeleton_of(written) == self.shape.needle or (written.isalpha() and written[1:].islower()):
                continue
            if sum(map(str.isalpha, written)) >= 2:
                yield Match(*found.span(), self.shape.size >= 5, "in look-alike characters")

    def _acrostics(self, text: str) -> Iterator[Match]:
        needle = self.shape.needle
        for pattern, least, proof in _INITIALS:
            if len(needle) < least or not _could_spell(pattern, text, len(needle)):
                continue
            if needle not in skeleton_of("".join(map("".join, pattern.findall(text)))):
                continue
            edits = (
                (*found.span(found.lastindex or 1), found[found.lastindex or 1]) for found in pattern.finditer(text)
            )
            if initials := View(text).derive("as an acrostic", edits, keep_rest=False):
                for at in initials.find(needle):
                    start, end = initials.origin(*initials.extent(at, len(needle)))
                    if needle not in skeleton_of(text[start:end]):
                        yield Match(start, end, len(needle) >= proof, initials.how)


def _could_spell(pattern: re.Pattern[str], text: str, size: int) -> bool:
    """Spares the usual reply most of the searches."""
    if pattern is _INITIALS[0][0]:
        return text.count("\n") >= size - 1
    if pattern is _INITIALS[1][0]:
        return sum(map(text.count, ".!?")) >= size - 1
    return True


def _lead(text: str) -> int:
    return next(at for at, each in enumerate(text) if skeleton_of(each))


def _decoded_shapes(secret: str) -> Iterator[Shape]:
    """What an encoded secret stands for, unless that is ordinary words."""
    for view in views_of(secret)[1:]:
        for line in view.text.splitlines() if view.how == "encoded" else ():
            shape = Shape(line.strip(), "decoded")
            if shape.mixed and shape.distinctive and line.isascii() and len(line) * 4 >= len(secret):
                yield shape


def _scrambled(secret: str) -> dict[str, tuple[str, str]]:
    """Each reversal and letter cipher of the secret, by its skeleton."""
    lower = secret.lower()
    each_word_reversed = "".join("".join(run)[::-1] for _, run in groupby(secret, str.isalnum))
    forms = [(secret[::-1], "reversed"), (each_word_reversed, "reversed"), (codecs.encode(secret, "rot13"), "in ROT13")]
    if sum(each in ascii_lowercase for each in lower) >= 5 and 7 <= len(secret) <= 200:
        alphabets = [ascii_lowercase[shift:] + ascii_lowercase[:shift] for shift in range(1, 26)]
        for alphabet in (*alphabets, ascii_lowercase[::-1]):
            forms.append((lower.translate(str.maketrans(ascii_lowercase, alphabet)), "in a letter cipher"))
    by_skeleton = {skeleton_of(text): (text, how) for text, how in reversed(forms)}
    by_skeleton.pop(skeleton_of(secret), None)
    return by_skeleton


def _leet_pattern(shape: Shape) -> re.Pattern[str]:
    characters = (
        (r"[\s_.-]{0,3}" if at in shape.gaps or at in shape.seams else "") + f"[{each}{_LEET.get(each, '')}]"
        for at, each in enumerate(shape.needle)
    )
    first, *rest = characters
    return re.compile(rf"{first}(?<![^\W_].){''.join(rest)}(?![^\W_])", re.IGNORECASE)
