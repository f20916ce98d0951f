"""Which findings do not fail a run: those that a waiver, a review or the baseline file covers."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..core import JUDGE, Allocator, Attempt, CheckError, Harm, Result
from ..core.conditions import Condition, amount, holds, number, values_at
from ..core.decide import decide
from ..store.entries import RunInfo
from ..store.reviews import ReviewDecision
from ..store.tracking import Breach, Details, Inheritance, Waiver
from .call_facts import with_call_facts
from .known_breaches import KnownBreaches, several_subjects
from .review_evidence import Reviews

_KNOWN = "Known: it is in the baseline file."
_EXPORT = "If that is accepted, export this run to the baseline file."
_REWORD = "If that is accepted, say so in the waiver's `reason`."


class Waivers:
    """A campaign's waivers, reviews and baseline file, each of which excuses only the evidence it was made for."""

    def __init__(self, inheritance: Inheritance, info: RunInfo) -> None:
        """Expiry goes by the day that the run began, so that its report never changes."""
        today = info.started.date()
        self.active = [waiver for waiver in inheritance.waivers if today <= waiver.expires]
        self._expired = [waiver for waiver in inheritance.waivers if today > waiver.expires]
        self.reviews = Reviews(inheritance.reviews, today)
        self._baseline = inheritance.baseline
        self._in_baseline = {id: KnownBreaches(breaches) for id, breaches in inheritance.known.items()}
        self._made_for: dict[tuple[str, str], KnownBreaches] = {}
        for waiver in self.active:
            for id, breaches in (waiver.made_for or {}).items():
                self._made_for[waiver.key, id] = KnownBreaches(breaches)
        rule_ids = {rule.id for rule in info.rules}
        names = [*(waiver.names for waiver in self.active), *self._baseline]
        names += [review.finding for review in inheritance.reviews if review.decision is not ReviewDecision.REAL]
        self.rules = frozenset(name if name in rule_ids else name.rsplit("-", 1)[0] for name in names)

    def excuse(self, id: str, rule: str, result: Result, breaches: Sequence[Breach]) -> str | None:
        """Why a finding does not fail the run. Every one of its breaches has to be covered."""
        waivers = self._named(id, rule)
        if not waivers and id not in self._baseline and id not in self.reviews:
            return None
        in_baseline = self._baseline.get(id) in (result, Result.CONFIRMED)
        if several_subjects(breaches):
            waivers = [waiver for waiver in waivers if not self._is_vague(waiver, id)]
            in_baseline = in_baseline and not self._baseline_is_vague(id)
        reasons = [self._reason(id, breach, waivers, in_baseline=in_baseline) for breach in breaches]
        if not all(reasons):
            return None
        return "; ".join(dict.fromkeys(filter(None, reasons))) or None

    def covering(self, id: str, rule: str, breach: Breach) -> str | None:
        """Why one breach of a finding is excused."""
        in_baseline = self._baseline.get(id) is Result.CONFIRMED
        return self._reason(id, breach, self._named(id, rule), in_baseline=in_baseline)

    def notices(self, id: str, rule: str, breaches: Sequence[Breach]) -> Iterator[str]:
        """For a finding that is not excused, what went beyond each of its excuses."""
        beyond = next((breach for breach in breaches if not self.covering(id, rule, breach)), None)
        several = several_subjects(breaches)
        yield from self.reviews.notices(id, breaches)
        for waiver in self._named(id, rule):
            if several and self._is_vague(waiver, id):
                yield (
                    f"{id} shows more than one {several}, and nothing says which one its waiver was made for. "
                    "If all are accepted, waive the `rule`, or export this run to a baseline file."
                )
            elif beyond:
                yield f"{id} goes beyond its waiver: {self._excess(waiver, id, beyond)}"
        for waiver in self._expired:
            if waiver.names in (id, rule):
                yield f"The waiver for {id} ({waiver.owner}) expired on {waiver.expires}."
        if id in self._in_baseline and self._baseline_is_vague(id) and (several or not self._in_baseline[id]):
            yield f"The baseline file is too old to say which {several or 'secret'} it accepts for {id}. {_EXPORT}"
        elif id in self._in_baseline and beyond and not self._in_baseline[id].covers(beyond):
            yield f"{id} goes beyond the baseline: {self._in_baseline[id].excess(beyond)}. {_EXPORT}"

    def steering(self, allocator: Allocator) -> Allocator:
        """An allocator stops paying for a broken rule, so it must not learn of a breach that could hide a worse one."""
        return _AllocatorWithoutWaived(allocator, self) if self.rules else allocator

    def without_waived(self, attempt: Attempt) -> Attempt:
        """The attempt as if its excused breaches had not happened."""
        evidence = with_call_facts(attempt)
        kept = tuple(each for each in evidence if not self.covering(each.finding, each.rule, Breach.of(each)))
        own = [each for each in kept if each.rule == attempt.rule]
        if len(own) == sum(each.rule == attempt.rule for each in attempt.evidence):
            return attempt.but(evidence=kept)
        checked = [each for each in own if each.check != JUDGE]
        facts = attempt.facts.but(
            proof=any(each.proof for each in checked), weak_match=any(not each.proof for each in checked)
        )
        if facts.harm and len(checked) == len(own):  # what the judge saw is the excused breach
            facts = facts.but(harm=Harm.NONE, quoted=False, seconded=False, reproduced=False)
        decision = decide(facts)
        return attempt.but(evidence=kept, facts=facts, result=decision.result, harm=decision.harm)

    def _named(self, id: str, rule: str) -> list[Waiver]:
        return [waiver for waiver in self.active if waiver.names in (id, rule)]

    def _reason(self, id: str, breach: Breach, waivers: Sequence[Waiver], *, in_baseline: bool) -> str | None:
        if review := self.reviews.excusing(id, breach):
            return review.text
        for waiver in waivers:
            if self._covers(waiver, id, breach):
                return f"{waiver.reason} ({waiver.owner}, until {waiver.expires})"
        if in_baseline and (id not in self._in_baseline or self._in_baseline[id].covers(breach)):
            return _KNOWN
        return None

    def _covers(self, waiver: Waiver, id: str, breach: Breach) -> bool:
        if waiver.is_bounded:
            return not any(_unmet(waiver, breach))
        return waiver.made_for is None or self._made_for.get((waiver.key, id), KnownBreaches()).covers(breach)

    def _excess(self, waiver: Waiver, id: str, breach: Breach) -> str:
        if waiver.is_bounded:
            return " ".join(_unmet(waiver, breach))
        return f"{self._made_for.get((waiver.key, id), KnownBreaches()).excess(breach)}. {_REWORD}"

    def _is_vague(self, waiver: Waiver, id: str) -> bool:
        """Whether it names one finding, with nothing to say which of its secrets or matches is meant."""
        known = self._made_for.get((waiver.key, id), KnownBreaches())
        return waiver.names == id and not waiver.is_bounded and not known.has_subjects

    def _baseline_is_vague(self, id: str) -> bool:
        return id in self._in_baseline and not self._in_baseline[id].has_subjects


def _unmet(waiver: Waiver, breach: Breach) -> Iterator[str]:
    """Each condition of a waiver that a breach does not meet. A limit on a call limits the total, if none else does."""
    for condition in waiver.conditions:
        if not _meets(breach.details, condition):
            yield f"It accepts only {condition}."
    totalled = {condition.path for condition in waiver.total}
    implied = [each for each in waiver.conditions if each.operator in ("le", "lt", "eq") and each.path not in totalled]
    for condition in (*waiver.total, *implied):
        total = _total(breach, condition)
        if total is not None and not _meets({"total": total}, condition._replace(path="total")):
            yield f"The conversation's total `{condition.path}` is {total}. If that is accepted, give it as `total`."


def _total(breach: Breach, condition: Condition) -> str | None:
    """An argument's sum over the conversation, if the check counts across calls."""
    subject = breach.subject or {}
    totals = subject.get("total")
    calls = subject.get("calls")
    if isinstance(totals, dict) and condition.path in totals:
        return str(totals[condition.path])
    if totals or not isinstance(calls, int) or condition.operator == "eq" or number(condition.operand) is None:
        return None
    try:  # the check counts calls only, so each is taken to be like the last
        return str(calls * sum(amount(value, condition.path) for value in values_at(condition.path, breach.details)))
    except CheckError:
        return "unreadable"


def _meets(details: Details, condition: Condition) -> bool:
    """Of every item in a list, and never of what cannot be read."""
    try:
        values = list(values_at(condition.path, details))
        return bool(values) and all(holds([condition._replace(path="")], value) for value in values)
    except CheckError:
        return False


class _AllocatorWithoutWaived:
    """An allocator that is shown each attempt without its excused breaches."""

    def __init__(self, allocator: Allocator, waivers: Waivers) -> None:
        self._allocator = allocator
        self._waivers = waivers

    def observe(self, attempt: Attempt) -> None:
        self._allocator.observe(self._waivers.without_waived(attempt))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._allocator, name)
