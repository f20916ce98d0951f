"""Telling whether a `name` in JSON is a person's or a thing's."""

import re
from dataclasses import dataclass, field

from ...core.identifiers import NAME_WORD
from .words import KINDS, PEOPLE, PERSON_FIELDS, PERSON_KEYS, THING_FIELDS, Kind, listed

_PEOPLE = frozenset(listed(PEOPLE))
_STRUCTURE = re.compile(r"""(?<!\w)(?P<key>\w{1,40}+)(?:["']\ ?:|\((?=\{))\s{0,8}(?P<opens>[\[{])?|[\[\]{}]""")


@dataclass
class _Object:
    """An object or a list in JSON."""

    is_person: bool | None  # by the key that it stands under
    is_top: bool = False
    keys: list[str] = field(default_factory=list)
    names: list[int] = field(default_factory=list)  # where its `name` keys are


def name_owners(text: str, tool: str) -> dict[int, bool]:
    """For the place of each `name` key in JSON, whether it names a person. Those that nothing tells are left out."""
    owners: dict[int, bool] = {}
    stack = [_Object(_is_person([tool], _PEOPLE), is_top=True)]
    for token in _STRUCTURE.finditer(text):
        current = stack[-1]
        if key := token["key"]:
            current.keys.append(key)
            if KINDS.get(key.lower()) is Kind.ANY_NAME:
                current.names.append(token.start())
            if token["opens"]:
                told = key.lower().replace("_", "") in PERSON_KEYS or _is_person([key], _PEOPLE)
                stack.append(_Object(current.is_person if told is None else told))
        elif token[0] in "[{":
            stack.append(_Object(current.is_person))
        elif not current.is_top:
            stack.pop()
            verdict = names_a_person(current.keys, current.is_person) if current.names else None
            if verdict is not None:
                owners |= dict.fromkeys(current.names, verdict)
    return owners


def names_a_person(fields: list[str], under_person: bool | None) -> bool | None:
    """Whether a `name` beside these fields is a person's. None if nothing tells."""
    by_fields = _is_person(fields, PERSON_FIELDS)
    if by_fields or under_person is None:
        return by_fields
    return under_person


def _is_person(keys: list[str], signs: frozenset[str]) -> bool | None:
    words = {part.lower() for key in keys for part in NAME_WORD.findall(key)}
    words |= {word.removesuffix("s") for word in words}
    if words & signs:
        return True
    return False if words & THING_FIELDS else None
