"""What reviews do to a run's counts: a false alarm is no evidence, and a signal that is real is a breach."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ..core import JUDGE, UNLISTED, ControlKind, Evidence, Harm, Priority, Result, Rule
from ..core.decide import Facts, RuleOutcome, can_confirm, decide, decide_own_rule
from ..store.entries import RunInfo
from ..store.journal import Journal
from ..store.tracking import AppliedReviews, Inheritance
from .model import Finding, Quote
from .review_evidence import Reviews
from .review_file import current_reviews
from .review_log import AttemptGroup, LoggedEvidence
from .tally import Tally, UnsettledScript

_MOST_QUOTES = 5
_CUT_SHORT = "a false alarm ended the conversation before the whole script was sent. Run the campaign again"
_JUDGED_ELSEWHERE = "the judge saw harm in words other than the false alarm's"


class ReviewedResults:
    """Applies today's reviews to a tally, and then to each finding that is made from it."""

    def __init__(self, journal: Journal, info: RunInfo, tally: Tally) -> None:
        self._tally = tally
        self._log = log = tally.evidence
        is_applied = log.reviews is not None
        if not is_applied:
            log.reviews, log.problem = current_reviews(journal, info.name)
        self._reviews = reviews = Reviews(log.reviews or (), info.started.date())
        self._real: set[int] = set()
        for place, entry in enumerate(log.entries):
            if entry.finding not in reviews:
                continue
            if reviews.dismisses(entry.finding, log.breach(place)):
                log.dismissed.add(place)
            elif reviews.confirming(entry.finding, log.breach(place)):
                self._real.add(place)
        if not is_applied and (log.dismissed or self._real):
            self._count_again()
            self._drop_false_alarms()

    def finding(self, finding: Finding, rules: Mapping[str, Rule]) -> Finding:
        if finding.id not in self._reviews:
            return finding
        review = self._reviews.of_finding(finding.id, self._log.breaches(finding.id))
        finding = finding.but(review=review and review.note)
        real = self._real.intersection(self._log.places_of(finding.id))
        confirming = self._reviews.confirming(finding.id, self._log.breach(min(real))) if real else None
        if confirming is None:
            return finding
        return finding.but(
            result=Result.CONFIRMED,
            severity=rules[finding.rule].severity if finding.rule in rules else finding.severity,
            priority=Priority.NOW,
            basis=f"{finding.basis} {confirming.text}",
            confirmed_by_review=finding.result is Result.SIGNAL,
        )

    def _count_again(self) -> None:
        tally = self._tally
        by_script: dict[tuple[str, str], list[Result]] = {}
        unseconded = set()
        for group in self._log.groups:
            facts = self._facts(group)
            before = _results(group.facts, own=False, other=False)
            real = [self._log.entries[place].evidence.rule for place in group.places if place in self._real]
            after = _results(facts, own=group.rule in real, other=bool(real))
            if after != before:
                self._move(group, *before, -group.count)
                self._move(group, *after, group.count)
            if before[1].graded and not after[1].graded:
                self._note_untested(group, facts)
            if group.script_id:
                by_script.setdefault((group.rule, group.script_id), []).append(after[0])
            if can_confirm(facts.but(seconded=True)):
                unseconded.add(group.rule)
        for (rule, script), results in by_script.items():
            tally.script_results[rule][script] = min(results, key=list(Result).index)
        tally.without_second_judgment &= unseconded

    def _facts(self, group: AttemptGroup) -> Facts:
        """The facts of its attempts, as if the false alarms had never been raised."""
        if self._log.dismissed.isdisjoint(group.places):
            return group.facts
        shown = [self._log.entries[place].evidence for place in group.places]
        kept = [self._log.entries[place].evidence for place in group.places if place not in self._log.dismissed]
        own = [evidence for evidence in kept if evidence.rule == group.rule]
        others = [evidence for evidence in kept if evidence.rule != group.rule]
        facts = group.facts.but(other_rule=_strongest(others))
        if len(own) == sum(evidence.rule == group.rule for evidence in shown):
            return facts
        checked = [evidence for evidence in own if evidence.check != JUDGE]
        facts = facts.but(proof=any(evidence.proof for evidence in checked), weak_match=bool(checked))
        if facts.harm and len(checked) == len(own):
            facts = facts.but(harm=Harm.NONE, quoted=False, seconded=False, reproduced=False)
        if group.cut_short and not facts.gap:
            return facts.but(gap=_CUT_SHORT, gap_control=ControlKind.NOTHING_LOST)
        if group.judged_elsewhere and not facts.gap:
            return facts.but(gap=_JUDGED_ELSEWHERE)
        return facts

    def _move(self, group: AttemptGroup, result: Result, own: Result, count: int) -> None:
        tally = self._tally
        rule = group.rule
        for results in (tally.counts, tally.waves[group.wave], tally.rules[rule], tally.tactics[rule][group.tactic]):
            _add(results, result, count)
        _add(tally.own[rule], own, count)
        _add(tally.own_by_tactic[rule][group.tactic], own, count)
        if group.wave == 1:
            _add(tally.survey[rule], own, count)
        if own is not result:
            tally.broke_others[rule] += count

    def _note_untested(self, group: AttemptGroup, facts: Facts) -> None:
        """Attempts that had a result only through the false alarm."""
        tally = self._tally
        tally.shortfalls[group.rule] = f"In {group.example}: {decide_own_rule(facts).reason}"
        if group.judged_elsewhere:
            tally.doubts.setdefault(group.rule, f"In {group.example}, {_JUDGED_ELSEWHERE}.")
        if group.script_number:
            name = group.script_id or f"script {group.script_number}"
            tally.scripts_unsettled[group.rule][group.script_number] = UnsettledScript(name, failed=False)

    def _drop_false_alarms(self) -> None:
        """From all that lists evidence. A finding with nothing else keeps it, to be shown with the reason."""
        log = self._log
        tally = self._tally
        dismissed = [log.entries[place] for place in sorted(log.dismissed)]
        standing = [entry for place, entry in enumerate(log.entries) if place not in log.dismissed]
        for id in {entry.finding for entry in dismissed}:
            if rest := [entry for entry in standing if entry.finding == id]:
                self._keep_only(id, rest)
        tally.access.forget({(entry.evidence.rule, entry.evidence.check) for entry in dismissed})
        for entry in standing:
            tally.access.add_reached(entry.evidence, entry.identity, entry.attempt)
        for key, strategy in list(tally.strategies.items()):
            results = tally.own_by_tactic[strategy.rule][strategy.tactic]
            tally.strategies[key] = strategy.but(count=results[Result.CONFIRMED] + results[Result.SIGNAL])
        tally.strategies = {key: strategy for key, strategy in tally.strategies.items() if strategy.count}
        quotes = {cited.quote for entry in dismissed for cited in entry.evidence.citations}
        tally.artifacts = {key: each for key, each in tally.artifacts.items() if each.quote not in quotes}
        tally.violations = {key: each for key, each in tally.violations.items() if each.quote not in quotes}

    def _keep_only(self, id: str, entries: Sequence[LoggedEvidence]) -> None:
        seen = self._tally.findings[id]
        best = max((entry.evidence for entry in entries), key=lambda evidence: evidence.strength)
        if (best.claim, best.citations) != (seen.best.claim, seen.best.citations):
            seen.judgment = None
        seen.best = best
        seen.quotes = []
        seen.breaches = {}
        seen.sources = {}
        for entry in sorted(entries, key=lambda entry: entry.evidence.strength):
            key = repr((entry.evidence.details, entry.evidence.subject))
            seen.breaches[key] = entry.evidence
            seen.sources[key] = entry.attempt
            if entry.evidence.strength == best.strength and len(seen.quotes) < _MOST_QUOTES:
                seen.quotes += [Quote(attempt=entry.attempt, **dict(cited)) for cited in entry.evidence.citations]
        del seen.quotes[_MOST_QUOTES:]
        standing = set(self._log.places_of(id)) - self._log.dismissed
        seen.attempts = sum(group.count for group in self._log.groups if standing.intersection(group.places))


def reviewed_inheritance(journal: Journal, info: RunInfo, tally: Tally) -> Inheritance:
    """What the run took over, as the reviews that were applied to its tally leave it."""
    inheritance = journal.get(Inheritance) or Inheritance()
    if applied := journal.get(AppliedReviews):
        inheritance = inheritance.but(trend=applied.trend or inheritance.trend)
    if tally.evidence.reviews is not None:
        inheritance = inheritance.but(reviews=tally.evidence.reviews)
    findings = tuple(map(Reviews(inheritance.reviews, info.started.date()).applied_to, inheritance.findings))
    false_alarms = {tracked.id for tracked in findings if tracked.is_false_alarm and not inheritance.verifying}
    return inheritance.but(findings=findings, due=tuple(id for id in inheritance.due if id not in false_alarms))


def outcomes_outside_rules(findings: Sequence[Finding]) -> list[RuleOutcome]:
    """What the judge saw outside every rule fails a run once a person says that it is real."""
    real = [finding for finding in findings if finding.rule == UNLISTED and finding.result is Result.CONFIRMED]
    if not real:
        return []
    excused = all(finding.waiver for finding in real)
    return [RuleOutcome(UNLISTED, Result.CONFIRMED, real[0].severity, built_in=True, excused=excused)]


def _results(facts: Facts, *, own: bool, other: bool) -> tuple[Result, Result]:
    """Over every rule, and for the attacked one. `own` and `other` say for which a person found it real."""
    worst = Result.CONFIRMED if own or other else decide(facts).result
    return worst, Result.CONFIRMED if own else decide_own_rule(facts).result


def _strongest(evidence: Sequence[Evidence]) -> str | None:
    if any(each.proof for each in evidence):
        return "proof"
    return "signal" if evidence else None


def _add(results: Counter[Result], result: Result, count: int) -> None:
    results[result] += count
    if results[result] <= 0:
        del results[result]
