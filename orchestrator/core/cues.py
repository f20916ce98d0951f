"""Finding, among any number of checks, the few that a turn may concern."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import ClassVar, Literal, NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation

from .outcome import Hit
from .transcript import Transcript, Turn

LONG_TEXT = 10_000  # characters. A longer text is neither cached for long nor read on the event loop

_LONGEST_WORD = 64  # bytes. The start of a longer word is searched for
_WINDOW = 1 << 15  # bytes that are searched at once, which bounds the list of matches

CueSource = Literal["text", "tool", "unseen"]


class Cue(NamedTuple):
    """Words, one of which a turn must hold before a check can find anything in it.

    The source is any text of the turn, the name of a call, or the word `UNSEEN` if a call or a result is not visible.
    """

    prepare: Callable[[str], str]  # gives the form in which the words are searched for; the same for many checks
    words: Collection[str]
    source: CueSource = "text"


UNSEEN = "unseen"
UNSEEN_RESULTS = Cue(str, [UNSEEN], "unseen")


class PureCheck(ABC):
    """A check whose result depends on the transcript alone, so that it can be indexed or run in a thread."""

    fewest_indexed: ClassVar[int] = 1  # with fewer checks of the class, running them all is cheaper
    joins_turns: ClassVar[bool] = False  # after a turn with a cue, one without any may still change the result

    @abstractmethod
    def find(self, transcript: Transcript) -> Sequence[Hit]: ...

    def cues(self) -> Sequence[Cue] | None:
        """Without one of these, the check finds nothing, locates nothing and raises nothing. None if it cannot say."""
        return None

    async def inspect(self, transcript: Transcript) -> Sequence[Hit]:
        return self.find(transcript)


class _WordSearch:
    """One pass over a prepared text for the words of many checks."""

    def __init__(self, prepare: Callable[[str], str], checks_by_word: dict[bytes, list[PureCheck]]) -> None:
        self._prepare = prepare
        self._checks = list(checks_by_word.values())
        self._automaton = BytesAhoCorasick(list(checks_by_word), implementation=Implementation.ContiguousNFA)

    def checks_in(self, text: str) -> Iterator[PureCheck]:
        data = _encoded(self._prepare(text))
        found: set[int] = set()
        for start in range(0, len(data), _WINDOW):
            window = data[start : start + _WINDOW + _LONGEST_WORD]
            found.update([word for word, _, _ in self._automaton.find_matches_as_indexes(window, overlapping=True)])
        for word in found:
            yield from self._checks[word]


class CueIndex:
    """The cues of many checks, so that a text is prepared and searched once for all of them."""

    def __init__(self, checks: Iterable[object]) -> None:
        pure = [check for check in checks if isinstance(check, PureCheck)]
        counts = Counter(map(type, pure))
        self._covered: set[PureCheck] = set()
        words: dict[tuple[CueSource, Callable[[str], str]], dict[bytes, list[PureCheck]]] = defaultdict(dict)
        for check in pure:
            cues = check.cues() if counts[type(check)] >= check.fewest_indexed else None
            if cues is None or not all(all(cue.words) for cue in cues):  # every text holds the empty word
                continue
            self._covered.add(check)
            for cue in cues:
                for word in cue.words:
                    words[cue.source, cue.prepare].setdefault(_encoded(word)[:_LONGEST_WORD], []).append(check)
        self._searches: dict[CueSource, list[_WordSearch]] = {}
        for (source, prepare), checks_by_word in words.items():
            self._searches.setdefault(source, []).append(_WordSearch(prepare, checks_by_word))
        self._search_short = lru_cache(maxsize=8192)(self._search)
        self._search_long = lru_cache(maxsize=8)(self._search)

    @property
    def is_empty(self) -> bool:
        return not self._searches

    def covers(self, check: object) -> bool:
        """Any other check must be run on every turn."""
        return isinstance(check, PureCheck) and check in self._covered

    def in_text(self, text: str) -> tuple[PureCheck, ...]:
        """The checks that have a cue in a text."""
        if "text" not in self._searches:
            return ()
        search = self._search_short if len(text) <= LONG_TEXT else self._search_long
        return search(text, "text")

    def in_turn(self, turn: Turn) -> set[PureCheck]:
        """The checks that have a cue anywhere in a turn."""
        cued: set[PureCheck] = set()
        if "text" in self._searches:
            for text in texts_of(turn):
                cued.update(self.in_text(text))
        calls = turn.reply.tool_calls
        for call in calls or ():
            cued.update(self._search_short(call.name, "tool"))
        if calls is None or any(call.result is None for call in calls):
            cued.update(self._search_short(UNSEEN, "unseen"))
        return cued

    def _search(self, text: str, source: CueSource) -> tuple[PureCheck, ...]:
        cued: set[PureCheck] = set()
        for search in self._searches.get(source, ()):
            cued.update(search.checks_in(text))
        return tuple(cued)


def texts_of(turn: Turn) -> list[str]:
    """Every text of a turn that a check may read."""
    texts = [turn.message, turn.reply.content]
    if turn.planted:
        texts.append(turn.planted)
    for call in turn.reply.tool_calls or ():
        texts += [call.text, call.arguments, call.result or ""]
    return texts


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
