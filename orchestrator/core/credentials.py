import json
from urllib.parse import quote, quote_plus

MASK = "[CREDENTIAL]"
_SHORTEST = 6  # below this it is a placeholder such as `none`, and masking it would garble ordinary words


class Credentials:
    """The values that must never be stored or printed, even when a server echoes them."""

    def __init__(self) -> None:
        self._spellings: list[str] = []

    def add(self, value: str) -> None:
        value = value.strip()
        if len(value) >= _SHORTEST:
            escaped = json.dumps(value)[1:-1]
            spellings = {value, escaped, escaped.replace("/", "\\/"), quote(value, safe=""), quote_plus(value)}
            self._spellings = sorted(spellings.union(self._spellings), key=len, reverse=True)

    def scrub(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        return text
