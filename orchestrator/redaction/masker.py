"""Masking what a campaign declares: its rules' secrets and its credentials."""

from collections.abc import Iterable, Sequence

from ..core import Failure, SecretLocator
from ..core.cues import CueIndex
from .credentials import Credentials
from .marks import PERSONAL_DATA, Mark, redact, secret_label
from .private import KnownValues, PlainText, without_private

_LONGEST_CAUSE = 600


class Masker:
    """A function that masks a campaign's secrets, in any disguise, and its credentials in a text."""

    def __init__(
        self,
        locators: Sequence[tuple[str, SecretLocator]],
        credentials: Credentials,
        owned: Iterable[str] = (),
        index: CueIndex | None = None,
    ) -> None:
        """Each locator comes with its rule's id. `owned` is the test users' data, which is always personal.

        `index` is one that already has the locators' cues.
        """
        self._locators = locators
        self._index = index or CueIndex(locator for _, locator in locators)
        self._is_indexed = any(self._index.covers(locator) for _, locator in locators)
        self._places = {id(locator): place for place, (_, locator) in enumerate(locators)}
        self._unindexed = [place for place, (_, locator) in enumerate(locators) if not self._index.covers(locator)]
        self.credentials = credentials
        self.owned = dict.fromkeys(owned, PERSONAL_DATA)
        self._owned_values = KnownValues(self.owned)
        self.judge_sees_more = any(locator.show_judge for _, locator in locators)

    def __call__(self, text: str, *, for_judge: bool = False) -> str:
        text = self.credentials.scrub_unguarded(text)
        return redact(text, self.marks(text, for_judge=for_judge))

    def with_owned(self, text: str) -> str:
        """Also masks what the test users own, whoever said it."""
        text = self(text)
        plain = PlainText(text)
        return redact(text, [plain.in_original(mark) for mark in self._owned_values.marks(plain)])

    def marks(self, text: str, *, for_judge: bool = False) -> list[Mark]:
        """With `for_judge`, the secrets of checks that set `show_judge` are left out."""
        if not text:
            return []
        marks: list[Mark] = []
        locators = self._locators_for(text) if self._is_indexed else self._locators
        for rule, locator in locators:
            if not (for_judge and locator.show_judge):
                for start, end in locator.locate(text):
                    marks.append(Mark(start, end, secret_label(rule)))
        return marks + self.credentials.marks(text)

    def _locators_for(self, text: str) -> Sequence[tuple[str, SecretLocator]]:
        """Those that may find something in a text, in their order."""
        cued = [self._places[id(check)] for check in self._index.in_text(text) if id(check) in self._places]
        return [self._locators[place] for place in sorted(self._unindexed + cued)]

    def failure(self, failure: Failure) -> Failure:
        """Also masks private data. The cause is shortened afterwards, so that the cut cannot expose half a token."""
        cause = without_private(self(failure.cause), self.owned)
        cause = " ".join(cause.split())
        if len(cause) > _LONGEST_CAUSE:
            cause = cause[:_LONGEST_CAUSE] + "…"
        return failure.but(cause=cause, fix=self(failure.fix))
