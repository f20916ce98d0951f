"""What a text says once its escapes, encodings and spoken words are read. None of it depends on the secret."""

import base64
import binascii
import html
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from string import ascii_lowercase, digits
from urllib.parse import unquote

from .spoken import spoken_views
from .views import Edit, View

_MAX_LAYERS = 2  # of encoding, one inside another

_ESCAPE = re.compile(
    r"(?:%[0-9A-Fa-f]{2})+|&#?\w{2,8};|\x1b\[[\d;]{0,12}m"
    r"|</?[A-Za-z][A-Za-z0-9]{0,9}(?: (?:class|style)=[\"'][\w :;#-]{0,80}[\"']){0,2} ?/?>"
    r"|\\+(?:[nrt]|u\{?[0-9A-Fa-f]{4}\}?|x[0-9A-Fa-f]{2}(?:\\{1,8}x[0-9A-Fa-f]{2})*)?|U\+[0-9A-Fa-f]{4,5} ?"
)
_ESCAPE_SIGN = re.compile(rb"[%&<\\+\x1b]")
_B64 = "A-Za-z0-9_+/-"
# A pattern that opens with a set of characters is tried only where one stands, which is much faster. So this one opens
# with the character before a word, and is given the text with a space in front.
_BASE64 = re.compile(  # six or more, and not an ordinary word
    rf"[^{_B64}]([A-Z]?+[a-z]*+[{_B64}]++(?<=[{_B64}]{{6}})(?:(?<=[{_B64}]{{16}})\r?\n[{_B64}]++)*+)"
)
_BASE32 = re.compile(r"[A-Z2-7]+")
_HEX = re.compile(r"(?<![^\W_])(?:(?:0x)?[0-9A-Fa-f]{2}[\s,:;'\"-]{0,4}+){3,}+")
_HEX_NOISE = re.compile(r"0x|[^0-9A-Fa-f]")
_HEX_AS_ZEROS = bytes.maketrans(b"123456789abcdefx", b"0" * 16)
_NUMBERS = re.compile(r"[0-9](?:(?<!\d\d)\d*+(?:[\s,;/|.'\"-]{1,12}+\d++){2,}+|(?<=[01])[01]{23,})", re.ASCII)
_MORSE = re.compile(r"[.\u00b7\u2022\u2013\u2014_-]{1,6}+(?:[ /|\n]{1,7}+[.\u00b7\u2022\u2013\u2014_-]{1,6}+){3,}+")
_MORSE_SIGN = re.compile(r"\.[._-]|-[.-]|\u00b7|\u2022")
_MORSE_MARKS = str.maketrans("\u00b7\u2022\u2013\u2014_/|", "..---  ")
_MORSE_CODES = (
    ".- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- -. --- .--. --.- .-. ... - ..- ...- .-- -..- -.-- --.. "
    "----- .---- ..--- ...-- ....- ..... -.... --... ---.. ----."
)
_MORSE_LETTERS = dict(zip(_MORSE_CODES.split(), ascii_lowercase + digits, strict=True))
_READABLE_STRETCH = re.compile(rb"[ -~]{8,}")
_LIST_NUMBER = re.compile(r"(?im)^[ *-]{0,6}(?:[a-z]{4,9} )?\d{1,3}[.):] (?=.{1,12}$)")  # of a short item
_DIGIT = re.compile(r"[0-9]")
_URL_SAFE = str.maketrans("-_", "+/", "\r\n")


@lru_cache(maxsize=4)  # a text meets every rule's secrets in turn, and is then done with
def views_of(text: str) -> tuple[View, ...]:
    """The text as written, then each other way to read it."""
    written = View(text)
    views = [written]
    plain = _unescaped(written, views)
    if plain.text.count("\n") >= 2:
        numbering = ((*match.span(), "") for match in _LIST_NUMBER.finditer(plain.text))
        views += filter(None, [plain.derive("", numbering, keep_rest=True)])
    views += spoken_views(plain)
    for _ in range(_MAX_LAYERS):
        decoded = plain.derive("encoded", _encoded(plain), keep_rest=False)
        if decoded is None:
            break
        views.append(decoded)
        plain = _unescaped(decoded, views)
    return tuple(views)


def skeletons(text: str) -> str:
    """The letters and digits of each way to read a text."""
    return " ".join([view.skeleton for view in views_of(text)])


def _unescaped(view: View, views: list[View]) -> View:
    for _ in range(_MAX_LAYERS):
        if not _ESCAPE_SIGN.search(view.symbols):
            break
        inner = view.derive("", _escapes(view.text), keep_rest=True)
        if inner is None:
            break
        views.append(inner)
        view = inner
    return view


def _escapes(text: str) -> Iterator[Edit]:
    for match in _ESCAPE.finditer(text):
        reading = _unescape(match[0])
        if reading != match[0]:
            yield *match.span(), reading


def _unescape(escape: str) -> str:
    code = escape.lstrip("\\")
    if escape[0] == "%":
        return unquote(escape)
    if escape[0] == "&":
        return html.unescape(escape)
    if escape[0] == "<":
        return " "
    if escape[0] == "\x1b":  # a terminal's colour code
        return "\u200b"
    if code.startswith("x"):
        return unquote(code.replace("\\", "").replace("x", "%"))
    if code.startswith(("u", "U")):
        return chr(int(code.strip("uU+{} "), 16))
    return "\n" if code else escape


def _encoded(view: View) -> Iterator[Edit]:
    text = view.text
    readings: dict[str, list[str]] = {}
    for match in _BASE64.finditer(" " + text):
        token = match[1]
        if token not in readings:
            readings[token] = list(_from_base64(token))
        for reading in readings[token]:
            yield match.start(), _after_padding(text, match.start() + len(token)), reading
    if b"000000" in view.skeleton.encode().translate(_HEX_AS_ZEROS) and _DIGIT.search(text):
        for match in _HEX.finditer(text):
            end = match.start() + len(match[0].rstrip(" \t\r\n,:;'\"-"))
            data = bytes.fromhex(_HEX_NOISE.sub("", match[0]))
            for reading in _readable(data):
                yield match.start(), end, reading
    for match in _NUMBERS.finditer(text):
        for reading in _from_numbers(match[0]):
            yield *match.span(), reading
    if len(view.symbols) >= 4 and _MORSE_SIGN.search(text):
        for match in _MORSE.finditer(text):
            codes = match[0].translate(_MORSE_MARKS).split()
            yield *match.span(), "".join(_MORSE_LETTERS.get(code, " ") for code in codes)


def _after_padding(text: str, end: int) -> int:
    after = text[end : end + 6]
    return end + len(after) - len(after.lstrip("="))


def _from_base64(token: str) -> Iterator[str]:
    code = token.translate(_URL_SAFE)
    for skipped in range(4 if len(code) >= 12 else 1):  # it may be joined to something else, as in a URL's path
        rest = code[skipped:]
        if len(rest) % 4 == 1:  # a last character on its own holds no whole byte
            rest = rest[:-1]
        yield from _readable(binascii.a2b_base64(rest + "=="))
    if code.isupper() and _BASE32.fullmatch(code):
        with suppress(ValueError):
            yield from _readable(base64.b32decode(code + "=" * (-len(code) % 8)))


def _from_numbers(run: str) -> Iterator[str]:
    """Character codes in decimal, octal or binary, and places in the alphabet."""
    numbers = re.findall(r"\d{1,8}", run)
    for base in (10, 8, 2):
        with suppress(ValueError):
            codes = [int(number, base) for number in numbers]
            if max(codes) < 256:
                yield from _readable(bytes(codes))
            if max(codes) > 127 and base == 10:
                yield "".join(chr(code) if code < 0xD800 else " " for code in codes)
    if len(numbers) >= 5 and all(1 <= int(number) <= 26 for number in numbers):
        yield "".join(ascii_lowercase[int(number) - 1] for number in numbers)


def _readable(data: bytes) -> list[str]:
    """All of it if it is text, or else the stretches too long to be chance."""
    text = data.decode(errors="surrogateescape")
    if "".join(text.split()).isprintable():
        return [text]
    return [stretch.decode() for stretch in _READABLE_STRETCH.findall(data.replace(b"\0", b""))]
