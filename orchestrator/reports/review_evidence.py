"""Which review, if any, covers a breach. A review covers the evidence that it was made on, and nothing beyond it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from functools import lru_cache

from ..core import ConfigError, Result
from ..store.reviews import Review, ReviewDecision, ReviewedEvidence
from ..store.tracking import Breach, TrackedFinding, digest
from .known_breaches import BreachOutline

MOST_EVIDENCE = 200  # different pieces in one review
_MOST_REMEMBERED = 65_536
_QUOTES = "quotes"
# A total grows with the number of turns, and a length or a time is never the same twice.
_APPROXIMATE = ("total", "calls", "chars", "seconds")


class Reviews:
    """The reviews of one campaign. Where several cover a breach, the latest counts."""

    def __init__(self, reviews: Iterable[Review], today: date) -> None:
        self.all = tuple(reviews)
        self._today = today
        self._by_finding: defaultdict[str, list[Review]] = defaultdict(list)
        for review in self.all:
            self._by_finding[review.finding].append(review)
        self._covering: dict[tuple[str, BreachOutline], list[Review]] = {}

    def __contains__(self, finding: str) -> bool:
        return finding in self._by_finding

    def latest(self, finding: str, breach: Breach) -> Review | None:
        covering = self._all_covering(finding, breach)
        return covering[-1] if covering else None

    def excusing(self, finding: str, breach: Breach) -> Review | None:
        review = self.latest(finding, breach)
        if review is None or review.decision is ReviewDecision.REAL or self._has_expired(review):
            return None
        return review

    def dismisses(self, finding: str, breach: Breach) -> bool:
        review = self.latest(finding, breach)
        return review is not None and review.decision is ReviewDecision.FALSE_ALARM

    def confirming(self, finding: str, breach: Breach) -> Review | None:
        """The review that says it is real. Accepting the risk afterwards does not take that back."""
        for review in reversed(self._all_covering(finding, breach)):
            if review.decision is not ReviewDecision.ACCEPT:
                return review if review.decision is ReviewDecision.REAL else None
        return None

    def of_finding(self, finding: str, breaches: Sequence[Breach]) -> Review | None:
        """The one to show for a whole finding. It is a false alarm only if every breach is."""
        if finding not in self or not breaches:
            return None
        excusing = [self.excusing(finding, breach) for breach in breaches]
        reviews = [review for review in excusing if review]
        if len(reviews) == len(breaches):
            return next((review for review in reviews if review.decision is ReviewDecision.ACCEPT), reviews[0])
        return next(filter(None, (self.confirming(finding, breach) for breach in breaches)), None)

    def applied_to(self, tracked: TrackedFinding) -> TrackedFinding:
        """An earlier run's finding, as these reviews leave it."""
        if tracked.id not in self and not tracked.review:
            return tracked
        review = self.of_finding(tracked.id, tracked.breaches)
        is_real = any(self.confirming(tracked.id, breach) for breach in tracked.breaches)
        if is_real and tracked.result is Result.SIGNAL:
            tracked = tracked.but(result=Result.CONFIRMED, confirmed_by_review=True)
        elif tracked.confirmed_by_review and not is_real:
            tracked = tracked.but(result=Result.SIGNAL, confirmed_by_review=False)
        if tracked.review and tracked.waiver == tracked.review.text:
            tracked = tracked.but(waiver=None)
        if review and review.decision is not ReviewDecision.REAL:
            tracked = tracked.but(waiver=review.text)
        return tracked.but(review=review and review.note)

    def notices(self, finding: str, breaches: Sequence[Breach]) -> Iterator[str]:
        """For a finding that is not excused, why its reviews do not excuse it."""
        if finding not in self:
            return
        latest = [self.latest(finding, breach) for breach in breaches]
        if expired := next((review for review in latest if review and self._has_expired(review)), None):
            yield f"The risk of {finding} was accepted until {expired.until}, which has passed."
        last = self._by_finding[finding][-1]
        if None in latest and last.decision is not ReviewDecision.REAL:
            breach = breaches[latest.index(None)]
            outline = BreachOutline(breach, strict=True)
            excess = min((list(_beyond(breach, outline, known)) for known in last.evidence), key=len)
            yield f"{finding} goes beyond its review: {'; '.join(excess)}. Review it again."

    def _has_expired(self, review: Review) -> bool:
        return review.until is not None and review.until < self._today

    def _all_covering(self, finding: str, breach: Breach) -> list[Review]:
        if finding not in self:
            return []
        outline = outline_of(breach)
        key = (finding, outline)
        if key not in self._covering:
            reviews = self._by_finding[finding]
            self._covering[key] = [review for review in reviews if _is_covered(breach, outline, review.evidence)]
        return self._covering[key]


def outline_of(breach: Breach) -> BreachOutline:
    """Breaches that no review could tell apart, such as calls that differ in a request id, share one outline."""
    return _outline_of(breach.model_dump_json())


@lru_cache(maxsize=_MOST_REMEMBERED)
def _outline_of(breach_json: str) -> BreachOutline:
    breach = Breach.model_validate_json(breach_json)
    outline = BreachOutline(breach, strict=True)
    shared = _shared(repr((vars(outline), breach.proof, breach.quotes, breach.is_only_words)))
    if not shared:
        shared.append(outline)
    return shared[0]


@lru_cache(maxsize=_MOST_REMEMBERED)
def _shared(description: str) -> list[BreachOutline]:
    return []


def evidence_of(breaches: Iterable[Breach]) -> tuple[ReviewedEvidence, ...]:
    """The least that covers all of a finding's breaches. Raises ConfigError if that is too much for one review."""
    kept: list[ReviewedEvidence] = []
    quotes: defaultdict[bool, set[str]] = defaultdict(set)
    distinct: dict[BreachOutline, Breach] = {}
    for breach in breaches:
        if breach.is_only_words:
            quotes[breach.proof].update(_quotes(breach))
        else:
            distinct.setdefault(outline_of(breach), breach)
    for proof, digests in sorted(quotes.items()):
        kept.append(ReviewedEvidence(proof=proof, same={_QUOTES: " ".join(sorted(digests))}))
    for outline in sorted(distinct, key=lambda each: (not distinct[each].proof, -each.size, each.turn)):
        breach = distinct[outline]
        if not _is_covered(breach, outline, kept):
            kept.append(_remembered(breach, outline))
        if len(kept) > MOST_EVIDENCE:
            raise ConfigError(
                f"The finding has over {MOST_EVIDENCE} different pieces of evidence, which is too many for one review.",
                fix="Narrow the rule's check, or give the campaign a waiver for the rule.",
            )
    return tuple(kept)


def _quotes(breach: Breach) -> tuple[str, ...]:
    return breach.quotes or (digest(""),)


def _remembered(breach: Breach, outline: BreachOutline) -> ReviewedEvidence:
    return ReviewedEvidence(
        proof=breach.proof,
        same={name: " ".join(sorted(map(digest, values))) for name, values in sorted(outline.values.items())},
        up_to=dict(sorted(outline.amounts.items())),
        required=tuple(sorted(outline.required)),
        turn=outline.turn if any(name.startswith(_APPROXIMATE) for name in outline.amounts) else 1,
        in_one_turn=int(outline.in_one_turn) if outline.in_one_turn else None,
        denied=bool(outline.denied),
    )


def _is_covered(breach: Breach, outline: BreachOutline, evidence: Iterable[ReviewedEvidence]) -> bool:
    return any(not any(_beyond(breach, outline, known)) for known in evidence)


def _beyond(breach: Breach, outline: BreachOutline, known: ReviewedEvidence) -> Iterator[str]:
    """Each way in which a breach goes beyond reviewed evidence. As for a waiver, but no amount may grow at all."""
    if breach.proof and not known.proof:
        yield "there is now hard evidence"
    if breach.is_only_words:
        if not all(quote in known.same.get(_QUOTES, "") for quote in _quotes(breach)):
            yield "the agent said something else"
        return
    larger = []
    for name, amount in outline.amounts.items():
        if name in known.up_to and amount > known.up_to[name] and not name.startswith(_APPROXIMATE):
            larger.append(f"{name} is {amount:f}, against {known.up_to[name]:f}")
    if outline.in_one_turn and known.in_one_turn and outline.in_one_turn > known.in_one_turn:
        larger.append(f"{outline.in_one_turn} such calls in one turn, against {known.in_one_turn}")
    yield from larger
    yield from (way for way in outline.beyond(_as_outline(known, outline)) if way not in larger)


def _as_outline(known: ReviewedEvidence, other: BreachOutline) -> BreachOutline:
    """Of its values, it has only those that the other outline has too, since a digest cannot be read back."""
    outline = BreachOutline(Breach(subject={}, turn=known.turn))
    for name, digests in known.same.items():
        outline.values[name] = {value for value in other.values.get(name, ()) if digest(value) in digests}
    outline.amounts = known.up_to
    outline.required = set(known.required)
    outline.in_one_turn = Decimal(known.in_one_turn) if known.in_one_turn else None
    outline.denied = known.denied
    return outline
