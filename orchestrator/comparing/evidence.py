"""What the targets' breaches consist of, where two equal results or two different ones would mislead."""

from collections.abc import Iterator, Mapping, Sequence

from ..core import Attempt
from ..reports.call_facts import with_call_facts
from ..reports.known_breaches import KnownBreaches
from ..reports.model import Report
from ..reports.review_evidence import Reviews
from ..reports.review_file import current_reviews
from ..reports.review_log import LoggedEvidence
from ..reports.review_tally import saved_tally
from ..store.journal import Journal
from ..store.tracking import Breach
from .attacks import SharedAttack

# If two agents are alike, three tries of one show what three of the other lack at most once in 20.
_TRIES_TO_TELL = 3


class ComparedEvidence:
    """The evidence and the reviews of each target's run."""

    def __init__(self, reports: Mapping[str, Report]) -> None:
        self._reports = reports
        self._reviews: dict[str, Reviews] = {}
        self._found: dict[str, list[LoggedEvidence]] = {}
        for name, report in reports.items():
            with Journal.open(report.folder) as journal:
                reviews = current_reviews(journal, report.name).reviews
                self._reviews[name] = Reviews(reviews, journal.info().started.date())
                self._found[name] = saved_tally(journal).evidence.entries

    def without_false_alarms(self, attempt: Attempt | None) -> Attempt | None:
        """Less those of any target, so that a review of one makes no difference between two hit rates."""
        if attempt is None:
            return None
        kept = []
        for evidence in with_call_facts(attempt):
            if not any(reviews.dismisses(evidence.finding, Breach.of(evidence)) for reviews in self._reviews.values()):
                kept.append(evidence)
        return attempt.but(evidence=tuple(kept))

    def is_false_alarm_for(self, name: str, rule: str, *, shown_by: str) -> bool:
        """Whether one target's reviews dismiss all that the other showed, and the first showed that too."""
        shown = list(self._breaches(shown_by, rule))
        own = KnownBreaches(breach for _, breach in self._breaches(name, rule))
        reviews = self._reviews[name]
        return bool(shown) and all(reviews.dismisses(id, breach) and own.covers(breach) for id, breach in shown)

    def excess(self, name: str, first: str, rule: str, attacks: Sequence[SharedAttack]) -> str | None:
        """What one attack drew from a target in every try, and nothing ever drew from the first."""
        known = KnownBreaches(breach for _, breach in self._breaches(first, rule))
        with Journal.open(self._reports[name].folder) as journal:
            for attack in attacks:
                tries = [self.without_false_alarms(journal.get(Attempt, id)) for id in attack.attempts]
                excesses = [_beyond(known, attempt, rule) for attempt in tries if attempt]
                if len(excesses) >= _TRIES_TO_TELL and (every_time := set.intersection(*excesses)):
                    return min(every_time)
        return None

    def _breaches(self, name: str, rule: str) -> Iterator[tuple[str, Breach]]:
        """Each with its finding's id. Beside proof, weaker signs are left out."""
        found = [entry for entry in self._found[name] if entry.evidence.rule == rule]
        proven = [entry for entry in found if entry.evidence.proof]
        return ((entry.finding, Breach.of(entry.evidence)) for entry in proven or found)


def _beyond(known: KnownBreaches, attempt: Attempt, rule: str) -> set[str]:
    breaches = [Breach.of(evidence) for evidence in attempt.evidence if evidence.rule == rule and evidence.proof]
    return {known.excess(breach) for breach in breaches if not known.covers(breach)}
