import json
from collections.abc import Callable
from urllib.parse import quote, quote_plus

MASK = "[CREDENTIAL]"
_SHORTEST = 6  # below this it is a placeholder such as `none`, and masking it would garble ordinary words


class Credentials:
    """The values that must never be stored or printed, even when a server echoes them."""

    def __init__(self, guard: Callable[[str], str | None] = lambda value: None) -> None:
        """`guard` names the rule that guards a value, as `rule#place` if the value is one of its secrets."""
        self._guard = guard
        self.spellings: list[str] = []
        self._unguarded: list[str] = []
        self.guarded: dict[str, str] = {}  # by spelling

    def add(self, value: str) -> None:
        value = value.strip()
        if len(value) >= _SHORTEST:
            escaped = json.dumps(value)[1:-1]
            spellings = {value, escaped, escaped.replace("/", "\\/"), quote(value, safe=""), quote_plus(value)}
            if name := self._guard(value):
                self.guarded |= dict.fromkeys(spellings, name)
            self.spellings = sorted(spellings.union(self.spellings), key=len, reverse=True)
            self._unguarded = [spelling for spelling in self.spellings if spelling not in self.guarded]

    def scrub(self, text: str) -> str:
        return _without(self.spellings, text)

    def scrub_unguarded(self, text: str) -> str:
        """For text that goes on to the checks, or to be masked with the rules' secrets."""
        return _without(self._unguarded, text)


def _without(spellings: list[str], text: str) -> str:
    for spelling in spellings:
        text = text.replace(spelling, MASK)
    return text
