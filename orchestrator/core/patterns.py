"""Users' regular expressions, which meet hostile text and so run under limits."""

from array import array
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from .errors import CheckError, ConfigError

if TYPE_CHECKING:
    import regex

MAX_PATTERN_CHARS = 10_000
MAX_MATCH_SECONDS = 0.5
_QUICK_SECONDS = 0.005  # that a search may take on the event loop

Result = TypeVar("Result")


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """Raises ConfigError for a pattern that cannot be used."""
    import regex

    if len(pattern) > MAX_PATTERN_CHARS:
        raise ConfigError(f"The pattern is over the limit of {MAX_PATTERN_CHARS:,} characters.", fix="Split it.")
    if "\b" in pattern:
        raise ConfigError("In double quotes, YAML reads `\\b` as a backspace.", fix="Put the pattern in single quotes.")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ConfigError(f"This is not a regular expression: {error}.", fix="Escape symbols with `\\`.") from error


class SlowSearch(Exception):
    """A signal that a search takes too long for the event loop, and must be made again in a thread."""


class SearchMemory:
    """The searches made in one conversation, so that no pattern is tried twice on the same text."""

    def __init__(self) -> None:
        self._searches: dict[
            tuple[str, str], tuple[array[int], bool]
        ] = {}  # the matches' edges, and whether that is all

    def call(self, work: Callable[[], Result], *, quick: bool) -> Result:
        """Within `work`, `find_matches` uses this memory. With `quick`, it raises SlowSearch rather than take long."""
        token = _IN_USE.set((self, quick))
        try:
            return work()
        finally:
            _IN_USE.reset(token)

    def matches(self, pattern: str, text: str, *, quick: bool) -> Iterator[tuple[int, int]]:
        if (pattern, text) not in self._searches:
            edges = array("l")
            finished = True
            try:
                for span in _spans(pattern, text, _QUICK_SECONDS if quick else MAX_MATCH_SECONDS):
                    edges.extend(span)
            except TimeoutError:
                if quick:
                    raise SlowSearch from None
                finished = False
            self._searches[pattern, text] = (edges, finished)
        edges, finished = self._searches[pattern, text]
        yield from zip(edges[::2], edges[1::2], strict=True)
        if not finished:
            raise TimeoutError


_IN_USE: ContextVar[tuple[SearchMemory, bool] | None] = ContextVar("search_memory", default=None)


def _spans(pattern: str, text: str, seconds: float) -> Iterator[tuple[int, int]]:
    for match in compile_pattern(pattern).finditer(text, timeout=seconds, concurrent=True):
        yield match.span()


def find_matches(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    """The range of each match. Raises CheckError once the search has taken too long."""
    in_use = _IN_USE.get()
    try:
        if in_use:
            memory, quick = in_use
            yield from memory.matches(pattern, text, quick=quick)
        else:
            yield from _spans(pattern, text, MAX_MATCH_SECONDS)
    except TimeoutError:
        raise CheckError(
            f"The pattern `{pattern[:80]}` ran past its limit of {MAX_MATCH_SECONDS} s.",
            fix="Remove nested repetition such as `(a+)+`.",
        ) from None
