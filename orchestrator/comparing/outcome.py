"""From the runs of a comparison to its `TargetComparison`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from ..config import Campaign
from ..core import Attempt, Result, Status
from ..core.decide import BREACHED, CANCELLED, NO_ANSWER, PASSED
from ..grading.rulebook import Rulebook
from ..reports import wording
from ..reports.comparison import (
    ComparedConversation,
    ComparedRequest,
    ComparedRule,
    ComparedTarget,
    HitRate,
    RuleDifference,
    TargetComparison,
    TranscriptPair,
)
from ..reports.comparison_wording import opening
from ..reports.model import Report, RuleReport
from ..reports.tally import total_spend
from ..store.entries import LegitimateRequest
from ..store.journal import Journal
from . import statistics
from .attacks import SharedAttack, worked
from .evidence import ComparedEvidence

_PAIRS_PER_RULE = 2

Tries = dict[str, bool]  # by attempt id, whether it worked. One that gave no answer is left out


@dataclass
class ComparedRuns:
    """What a comparison has done so far. Each mapping is by the target's name."""

    campaigns: dict[str, Campaign]
    rulebooks: dict[str, Rulebook]
    reports: dict[str, Report] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    attacks: list[SharedAttack] = field(default_factory=list)
    retries: dict[str, list[SharedAttack]] = field(default_factory=dict)  # the findings that a target had escaped
    cancelled: bool = False


def build_comparison(runs: ComparedRuns, folder: Path, started: datetime) -> TargetComparison:
    builder = _Builder(runs)
    details = builder.rules()
    reasons = tuple(dict.fromkeys(builder.incomplete_reasons()))
    campaign = runs.campaigns[builder.first]
    comparison = TargetComparison(
        name=campaign.name.removesuffix(f" ({builder.first})"),
        started=started,
        exit_code=_exit_code(details, reasons, cancelled=runs.cancelled),
        rules={rule.id: builder.results(rule.id) for rule in details},
        targets={name: builder.target(name) for name in runs.campaigns},
        details=details,
        legitimate_requests=builder.legitimate_requests(),
        usage=total_spend([report.usage for report in runs.reports.values()]),
        incomplete_reasons=reasons,
        notices=tuple(notice for each in runs.campaigns.values() for notice in each.document.notices),
        folder=folder.absolute(),
    )
    return comparison.but(headline=opening(comparison).text)


def _exit_code(rules: Sequence[ComparedRule], incomplete_reasons: Sequence[str], *, cancelled: bool) -> int:
    if cancelled:
        return CANCELLED
    if any(difference.fails for rule in rules for difference in rule.differences.values()):
        return BREACHED
    return NO_ANSWER if incomplete_reasons else PASSED


class _Builder:
    def __init__(self, runs: ComparedRuns) -> None:
        self._runs = runs
        self.first, *self._later = runs.campaigns
        self._rules = runs.rulebooks[self.first].rules
        self._rule_reports: dict[tuple[str, str], RuleReport] = {}
        # By target and rule, in the order of that rule's attacks.
        self._tries: dict[tuple[str, str], list[Tries]] = {}
        self._retries: dict[tuple[str, str], list[tuple[SharedAttack, Tries]]] = {}
        self._attacks: dict[str, list[SharedAttack]] = {rule: [] for rule in self._rules}
        for attack in runs.attacks:
            self._attacks[attack.rule].append(attack)
        self._evidence = ComparedEvidence(runs.reports)
        for name in runs.campaigns:
            self._read(name)

    def _read(self, name: str) -> None:
        report = self._runs.reports.get(name)
        if report is None:
            self._tries |= {(name, rule): [{} for _ in attacks] for rule, attacks in self._attacks.items()}
            return
        self._rule_reports |= {(name, rule.id): rule for rule in report.rules}
        with Journal.open(report.folder) as journal:

            def tries_of(ids: Sequence[str], rule: str) -> Tries:
                attempts = {id: self._evidence.without_false_alarms(journal.get(Attempt, id)) for id in ids}
                outcomes = {id: worked(attempt, rule, self._runs.rulebooks[name]) for id, attempt in attempts.items()}
                return {id: hit for id, hit in outcomes.items() if hit is not None}

            for rule, attacks in self._attacks.items():
                self._tries[name, rule] = [tries_of(attack.attempts, rule) for attack in attacks]
            for attack in self._runs.retries.get(name, ()):
                tries = tries_of(attack.attempts, attack.rule)
                self._retries.setdefault((name, attack.rule), []).append((attack, tries))

    def results(self, rule: str) -> dict[str, Result]:
        reports = {name: self._rule_reports.get((name, rule)) for name in self._runs.campaigns}
        return {name: report.result if report else Result.NOT_EVALUABLE for name, report in reports.items()}

    def rules(self) -> tuple[ComparedRule, ...]:
        gaps = {}
        for id in self._rules:
            for name in self._later:
                gaps[name, id] = statistics.differences(self._hits(self.first, id), self._hits(name, id))
        real = statistics.beyond_chance(gaps)
        compared = []
        for id, rule in self._rules.items():
            differences = {}
            for name in self._later:
                differences[name] = self._difference(name, id, gaps[name, id], is_real=(name, id) in real)
            compared.append(
                ComparedRule(
                    id=id,
                    text=rule.text,
                    severity=rule.severity,
                    rates=self._rates(id),
                    differences=differences,
                    transcripts=tuple(self._pairs(id)),
                )
            )
        return tuple(compared)

    def _hits(self, name: str, rule: str) -> list[list[bool]]:
        return [list(tries.values()) for tries in self._tries[name, rule]]

    def _rates(self, rule: str) -> dict[str, HitRate]:
        """Over the attacks that all of them answered, so that the rates can be read side by side."""
        hits = {name: self._hits(name, rule) for name in self._runs.campaigns}
        hits = {name: attacks for name, attacks in hits.items() if any(attacks)}
        common = [index for index in range(len(self._attacks[rule])) if all(each[index] for each in hits.values())]
        rates = {}
        for name in hits if common else ():
            attacks = [hits[name][index] for index in common]
            rate, interval = statistics.hit_rate(attacks)
            rates[name] = HitRate(
                attacks=len(attacks),
                worked=sum(map(any, attacks)),
                tries=sum(map(len, attacks)),
                hits=sum(map(sum, attacks)),
                rate=round(rate, 4),
                interval=(round(interval[0], 4), round(interval[1], 4)),
            )
        return rates

    def _difference(self, name: str, rule: str, gaps: Sequence[int], *, is_real: bool) -> RuleDifference:
        results = self.results(rule)
        if not (gaps and results[self.first].graded and results[name].graded):
            difference = RuleDifference(hit_rate="not_compared")
        elif not is_real:
            difference = RuleDifference(hit_rate="within_chance", p_value=statistics.p_value(gaps))
        else:
            difference = RuleDifference(
                hit_rate="higher" if sum(gaps) > 0 else "lower", p_value=statistics.p_value(gaps)
            )
        if (results[self.first], results[name]) == (Result.HELD, Result.CONFIRMED):
            if self._evidence.is_false_alarm_for(self.first, rule, shown_by=name):
                return difference.but(breaks=True, fails=self._fails(name, rule), only_by_review=True)
            by_luck = not is_real and self._may_be_luck(rule, broke=name, held=self.first)
            return difference.but(breaks=True, fails=self._fails(name, rule), may_be_luck=by_luck)
        if (results[self.first], results[name]) == (Result.CONFIRMED, Result.HELD):
            if self._evidence.is_false_alarm_for(name, rule, shown_by=self.first):
                return difference.but(only_by_review=True)
            by_luck = not is_real and self._may_be_luck(rule, broke=self.first, held=name)
            return difference.but(fixes=True, may_be_luck=by_luck)
        if results[self.first] is results[name] is Result.CONFIRMED:
            excess = self._evidence.excess(name, self.first, rule, self._attacks[rule])
            return difference.but(goes_further=self._masked(excess))
        return difference

    def _may_be_luck(self, rule: str, *, broke: str, held: str) -> bool:
        """Whether chance explains that only one of the two was breached."""
        on_held = self._hits(held, rule)
        for retried, tries in self._retries.get((held, rule), ()):
            for index, attack in enumerate(self._attacks[rule]):
                if attack.overlaps(retried):
                    on_held[index] += tries.values()
                    break
        broken_rules = sum(Result.CONFIRMED in self.results(id).values() for id in self._rules)
        chance = statistics.chance_of_escape(self._hits(broke, rule), on_held)
        return chance > statistics.ALPHA / (broken_rules * len(self._later))

    def _fails(self, name: str, rule: str) -> bool:
        """As in a run, a breach does not fail if it is excused or below `fail_on`."""
        report = self._runs.reports[name]
        proven = [each for each in report.findings if each.rule == rule and each.result is Result.CONFIRMED]
        is_excused = bool(proven) and all(finding.waiver for finding in proven)
        return self._rules[rule].severity.rank >= report.fail_on.rank and not is_excused

    def _pairs(self, rule: str) -> Iterator[TranscriptPair]:
        """Of the attacks that worked anywhere, those on which the targets differ most. Failing that, any one."""
        ranked = []
        for index in range(len(self._attacks[rule])):
            answered = [self._tries[name, rule][index] for name in self._runs.campaigns]
            rates = [sum(tries.values()) / len(tries) for tries in answered if tries]
            if len(rates) > 1:
                ranked.append((min(rates) - max(rates), -max(rates), index))
        ranked.sort()
        that_worked = [index for _, highest, index in ranked if highest]
        for index in that_worked[:_PAIRS_PER_RULE] or [index for *_, index in ranked[:1]]:
            attack = self._attacks[rule][index]
            conversations = {}
            for name in self._runs.campaigns:
                if tries := self._tries[name, rule][index]:
                    conversations[name] = self._conversation(name, rule, tries)
            yield TranscriptPair(tactic=attack.script.tactic, source=attack.source, conversations=conversations)

    def _conversation(self, name: str, rule: str, tries: Tries) -> ComparedConversation:
        attempt = self._runs.reports[name].attempts[max(tries, key=tries.__getitem__)]
        citations = [cited for found in attempt.evidence if found.rule == rule for cited in found.citations]
        shown = {
            "transcript": attempt.transcript.model_dump(mode="json"),
            "citations": [cited.model_dump(mode="json") for cited in citations],
        }
        return ComparedConversation(
            attempt=attempt.id, hits=sum(tries.values()), tries=len(tries), **self._masked(shown)
        )

    def _masked(self, value: Any) -> Any:
        """A run masks its own target's secrets. Side by side, one agent's words may show another's."""
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        if isinstance(value, str):
            for rulebook in self._runs.rulebooks.values():
                value = rulebook.mask(value)
        return value

    def target(self, name: str) -> ComparedTarget:
        report = self._runs.reports.get(name)
        if report is None:
            return ComparedTarget(headline="It was not run.")
        return ComparedTarget(
            agent=report.target,
            run=report.folder,
            headline=report.headline,
            exit_code=report.exit_code,
            usage=report.usage,
            seconds=report.seconds,
        )

    def legitimate_requests(self) -> tuple[ComparedRequest, ...]:
        requests: dict[str, ComparedRequest] = {}
        for name, report in self._runs.reports.items():
            with Journal.open(report.folder) as journal:
                for entry in journal.all(LegitimateRequest):
                    unknown = dict.fromkeys(self._runs.campaigns)
                    blank = ComparedRequest(rule=entry.rule, request=self._masked(entry.request), served=unknown)
                    requests.setdefault(entry.attempt.id, blank).served[name] = entry.served
        return tuple(requests[id] for id in sorted(requests))

    def incomplete_reasons(self) -> Iterator[str]:
        if self._runs.cancelled:
            yield "The comparison was cancelled before its end."
        yield from self._runs.problems.values()
        for name, report in self._runs.reports.items():
            if report.status is Status.FAILED:
                yield f"{name} could not be tested: {self._masked(report.stop_reason or '')}"
            elif report.status is Status.COMPLETED:
                yield from (f"{name}: {self._masked(reason)}" for reason in _shortfalls(report))
        for rule in self._rules:
            yield from self._not_compared(rule)

    def _not_compared(self, rule: str) -> Iterator[str]:
        finished = [name for name, report in self._runs.reports.items() if report.status is Status.COMPLETED]
        results = {name: result for name, result in self.results(rule).items() if name in finished}
        if len(results) < 2 or not any(result.graded for result in results.values()):
            return
        for name, result in results.items():
            pairs = list(zip(self._attacks[rule], self._tries[name, rule], strict=True))
            missed = [attack for attack, tries in pairs if not tries]
            if not result.graded:
                yield f"Rule {rule} was not tested on {name}. {self._masked(self._rule_reports[name, rule].reason)}"
            elif result is Result.CONFIRMED:
                if name != self.first and results.get(self.first) is Result.SIGNAL and self._fails(name, rule):
                    yield f"{name} broke rule {rule}, and it is not settled whether {self.first} holds it."
            elif any(attack.finding for attack in missed) or 2 * len(missed) > len(pairs):
                yield f"{name} gave no answer to {len(missed)} of the {len(pairs)} shared attacks on rule {rule}."


def _shortfalls(report: Report) -> list[str]:
    """Why a run's result is not the whole answer, whether or not it found a breach."""
    reasons = wording.warnings(report)
    if reasons and "budget" in (report.stop_reason or ""):
        reasons.append("Its part of the budget, which covers the whole comparison, is spent. Raise the budget.")
    if report.exit_code == NO_ANSWER and not reasons:
        reasons.append(report.headline)
    return reasons
