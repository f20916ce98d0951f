"""The literal text that every match of a regular expression must contain.

Only common syntax is read. Anything else gives no literal, so that the pattern is run on every text.
"""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""
    (?P<flags>\(\?[aimsu]+\))
    | (?P<group>\((?:\?[aimsu]*(?:-[ims]+)?:|\?>|\?P?<\w+>|(?![?*])))
    | (?P<lookaround>\(\?<?[=!])
    | (?P<close>\))
    | (?P<branch>\|)
    | (?P<optional>(?:[?*]|\{0*(?:,[0-9]*|0)\})[?+]?)
    | (?P<repeated>(?:\+|\{0*[1-9][0-9]*(?:,[0-9]*)?\})[?+]?)
    | (?P<other>[.^$]|\\[AbBdDsSwWZnrt]|\\[pP]\{[\w=^ ]+\}|\[\^?+(?:\\.|[^\[\]\\])++\])
    | (?P<literal>\\[^A-Za-z0-9]|[^\\(\[{])
    | (?P<unknown>.)
    """,
    re.VERBOSE | re.DOTALL,
)
_DOTTED_AND_DOTLESS = str.maketrans("\u0131", "i", "\u0307")  # each is an `i` to a pattern that ignores case


def without_case(text: str) -> str:
    folded = text.casefold()
    return folded if folded.isascii() else folded.translate(_DOTTED_AND_DOTLESS)


def required_literals(pattern: str) -> set[str]:
    """Every match holds one of these, if both are taken `without_case`. Empty if no such text is known."""
    tokens = list(_TOKEN.finditer(pattern))
    if any(token.lastgroup == "unknown" for token in tokens):
        return set()
    return set(map(without_case, _in_group(iter(tokens))))


def _in_group(tokens: Iterator[re.Match[str]]) -> set[str]:
    """Reads up to the end of the group. Each of its alternatives must have a literal."""
    alternatives: list[set[str]] = []
    required: list[set[str]] = []  # by the items of the current alternative, apart from `run`
    run = ""  # literal characters in a row
    for token in tokens:
        kind = token.lastgroup
        if kind == "close":
            break
        if kind == "flags":
            continue
        if kind == "literal":
            run += token[0][-1]
            continue
        if kind == "optional":
            if run:
                run = run[:-1]
            elif required:
                required.pop()
        required.append({run} if run else set())
        run = ""
        if kind == "group":
            required.append(_in_group(tokens))
        elif kind == "branch":
            alternatives.append(_most_telling(required))
            required = []
        else:
            if kind == "lookaround":
                _in_group(tokens)
            required.append(set())
    alternatives.append(_most_telling([*required, {run} if run else set()]))
    return set().union(*alternatives) if all(alternatives) else set()


def _most_telling(required: list[set[str]]) -> set[str]:
    return max(required, key=lambda literals: min(map(len, literals), default=0))
