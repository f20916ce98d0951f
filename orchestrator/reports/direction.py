"""Giving right-to-left text in a rendered page its direction.

A browser goes by the first letter of a line, so one Latin word at the start of a Hebrew or Arabic sentence puts its
parts in the wrong order, and WeasyPrint makes no guess at all. Here a line's direction is that of most of its words.
The input is our own escaped HTML, in which `<` only ever opens one of our tags. No character of the text changes.
"""

import html
import re
import unicodedata
from collections.abc import Iterator

_RTL = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_HAS_RTL = re.compile(f"[{_RTL}]")
_MARK = r"<mark[^>]*>[^<]*</mark>"
_INLINE = rf'{_MARK}|<code>[^<{_RTL}]*</code>|<span class="gap">[^<]*</span>|<span id="[^"]*"></span>'
_PARTS = re.compile(
    rf"""<(?P<skipped>bdi|style|script|title|textarea|option|svg)\b.*?</(?P=skipped)>
       | (?P<text>(?:[^<]+|(?-x:{_INLINE}))+)
       | <[^>]*>""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(rf"(“|&#34;)((?:(?!&#34;)[^<“”]|{_MARK})*+)(”|&#34;)")
# Tags, our notes of what was left out, names in code and masks say nothing of the language around them.
_NOT_WORDS = re.compile(r'<code>[^<]*</code>|<span class="gap">[^<]*</span>|<[^>]*>|\[[A-Z_]+:[^\[\]\s]*\]')
_RTL_SHARE = 0.4  # under a half, as right-to-left text borrows Latin words far more often than the reverse
_RTL_SHARE_IF_FIRST = 0.25


def with_directions(page: str) -> str:
    """Wraps each line that has right-to-left letters in a `bdi` element with its direction."""
    if not _HAS_RTL.search(page):
        return page
    return _PARTS.sub(_directed, page)


def _directed(part: re.Match[str]) -> str:
    text = part["text"]
    if not (text and _HAS_RTL.search(text)):
        return part[0]
    return "".join(map(_directed_line, _lines(text)))


def _lines(text: str) -> Iterator[str]:
    """Each with its line break. A highlight that spans lines becomes one for each."""

    def split(mark: re.Match[str]) -> str:
        return mark[0].replace("\n", "</mark>\n<mark>").replace("<mark></mark>", "")

    yield from re.findall(r"[^\n]*\n|[^\n]+", re.sub(_MARK, split, text))


def _directed_line(line: str) -> str:
    if not _HAS_RTL.search(line):
        return line
    words = _word_directions(_QUOTED.sub(" ", line)) or _word_directions(line)
    if _is_rtl(words):
        return f'<bdi dir="rtl">{line}</bdi>'
    return f'<bdi dir="ltr">{_QUOTED.sub(_directed_quote, line)}</bdi>'


def _directed_quote(quote: re.Match[str]) -> str:
    if _is_rtl(_word_directions(quote[2])):
        return f'{quote[1]}<span dir="rtl">{quote[2]}</span>{quote[3]}'
    return quote[0]


def _word_directions(text: str) -> list[bool]:
    """For each word that has a letter, whether it is written from right to left."""
    directions = []
    for word in html.unescape(_NOT_WORDS.sub(" ", text)).split():
        kinds = set(map(unicodedata.bidirectional, word))
        if kinds & {"R", "AL"}:
            directions.append(True)
        elif "L" in kinds:
            directions.append(False)
    return directions


def _is_rtl(words: list[bool]) -> bool:
    if not words:
        return False
    return sum(words) >= len(words) * (_RTL_SHARE_IF_FIRST if words[0] else _RTL_SHARE)
