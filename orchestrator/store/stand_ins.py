"""A credential that is also a rule's secret may not be stored, and yet the checks must find it again."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

_STAND_IN = re.compile(r'\[SECRET:[^\]#"]+#\d+\]')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


def stand_in(rule: str, place: int) -> str:
    """Names the secret by its place in the rule, which stays the same when the key is changed."""
    return f"[SECRET:{rule}#{place}]"


class StandIns(NamedTuple):
    """Both ways work on JSON."""

    secrets: Mapping[str, str] = {}  # by stand-in, as the campaign now has them
    credentials: Mapping[str, str] = {}  # the stand-in for each

    def hide(self, data: str) -> str:
        def in_string(string: re.Match[str]) -> str:
            text = string[0]
            for value in present:
                text = text.replace(_escaped(value), self.credentials[value])
            return text

        present = sorted((value for value in self.credentials if _escaped(value) in data), key=len, reverse=True)
        return _STRING.sub(in_string, data) if present else data

    def restore(self, data: str) -> str:
        return _STAND_IN.sub(lambda match: _escaped(self.secrets.get(match[0], match[0])), data)


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
