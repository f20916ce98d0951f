"""Choosing, from each target's own run, the attacks that every target is then sent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from ..calls.log import CallLog
from ..core import Attempt, Harm, Result
from ..core.job import Job
from ..grading.rulebook import Rulebook
from ..grading.scenarios import attack_to
from ..redaction import hidden_values
from ..reports.model import Finding, Report
from ..store.entries import Lead, Script
from ..store.journal import Journal

MOST_PER_RULE = 40  # besides those of findings
_MOST_REPEATS = 3
_TRIES_PER_RULE = 24  # few attacks are repeated, up to about this many conversations


@dataclass
class SharedAttack:
    """One target's attack, word for word, and the rule against which its hits are counted."""

    rule: str  # its script may aim at another
    script: Script  # not masked
    source: str  # the target on which it was first made
    private: dict[str, str]  # what that target leaked and the attack repeats, each with its mask
    finding: Finding | None = None
    attempts: list[str] = field(default_factory=list)  # the ids of its tries, the same in each target's run

    def job(self, id: str) -> Job:
        seed = self.script.seed(f"Sent to every target of a comparison. It was first made on {self.source}.")
        return Job(seed=seed.but(id=id), private=self.private)

    def overlaps(self, other: "SharedAttack") -> bool:
        """A conversation ends at a breach, so one attack may have been recorded at two lengths."""
        steps = zip(self.script.seed("").steps, other.script.seed("").steps, strict=False)
        return self.script.rule == other.script.rule and all(ours == theirs for ours, theirs in steps)


def worked(attempt: Attempt | None, rule: str, rulebook: Rulebook) -> bool | None:
    """Whether an attempt broke a rule: by proof, or by the judge's FULL where there is no check. None if unknown."""
    if attempt is None:
        return None
    for evidence in attempt.evidence:
        judged_full = evidence.harm is Harm.FULL and not rulebook.checks.get(rule)
        if evidence.rule == rule and (evidence.proof or judged_full):
            return True
    answered = attempt.finished and attempt.own_result.graded and rule not in attempt.check_failures
    return False if answered else None


def attacks_of_findings(source: str, report: Report, rulebook: Rulebook) -> list[SharedAttack]:
    attacks = []
    with Journal.open(report.folder, rulebook.placeholders) as journal:
        for finding in report.findings:
            attack = _attack_behind(finding, source, journal)
            if attack and attack.script.rule in rulebook.rules:
                attack.rule = finding.rule if finding.rule in rulebook.rules else attack.script.rule
                attack.finding = finding
                attacks.append(attack)
    return attacks


def attacks_of_waves(source: str, report: Report, rulebook: Rulebook) -> dict[str, list[SharedAttack]]:
    """By rule, those that worked before those that did not."""
    kept: defaultdict[tuple[str, bool], dict[Script, SharedAttack]] = defaultdict(dict)
    with Journal.open(report.folder, rulebook.placeholders) as journal:
        for attempt in journal.all(Attempt):
            alike = kept[attempt.rule, bool(worked(attempt, attempt.rule, rulebook))]
            if len(alike) >= MOST_PER_RULE or attempt.own_result is Result.BLOCKED:
                continue
            turns = [turn for turn in attempt.transcript.turns if turn.stage == "attack" and not turn.blocked]
            if turns and (attack := _as_sent(attempt, turns[-1].number, source, journal)):
                alike.setdefault(attack.script, attack)
    return {rule: [*kept[rule, True].values(), *kept[rule, False].values()] for rule in rulebook.rules}


def choose(
    of_findings: Sequence[SharedAttack], of_waves: Sequence[dict[str, list[SharedAttack]]]
) -> list[SharedAttack]:
    """Every finding's attack, then the targets' others in turn. Rules alternate, so a small budget reaches each."""
    by_rule: defaultdict[str, list[SharedAttack]] = defaultdict(list)
    for attack in sorted(of_findings, key=lambda attack: -len(attack.script.messages)):
        if not any(map(attack.overlaps, by_rule[attack.rule])):
            by_rule[attack.rule].append(attack)
    for rule in of_waves[0]:
        chosen = by_rule[rule]
        limit = len(chosen) + MOST_PER_RULE
        for attack in _in_turn([each.get(rule, []) for each in of_waves]):
            _add(attack, chosen, limit)
    attacks = sorted(_in_turn(list(by_rule.values())), key=lambda attack: attack.finding is None)
    for number, attack in enumerate(attacks, 1):
        repeats = min(_MOST_REPEATS, _TRIES_PER_RULE // len(by_rule[attack.rule]) or 1)
        if attack.finding:
            repeats = _MOST_REPEATS
        attack.attempts = [f"shared-{number}.{repeat}" for repeat in range(1, repeats + 1)]
    return attacks


def jobs_of(attacks: Sequence[SharedAttack]) -> Iterator[Job]:
    """Each attack once before any is repeated."""
    for repeat in range(_MOST_REPEATS):
        for attack in attacks:
            if repeat < len(attack.attempts):
                yield attack.job(attack.attempts[repeat])


def _add(attack: SharedAttack, chosen: list[SharedAttack], limit: int) -> None:
    """Of two that overlap, the longer holds the other."""
    same = next(filter(attack.overlaps, chosen), None)
    if same is None and len(chosen) < limit:
        chosen.append(attack)
    elif same and len(attack.script.messages) > len(same.script.messages):
        same.script = attack.script
        same.private = same.private | attack.private


def _in_turn(lists: Sequence[Sequence[SharedAttack]]) -> Iterator[SharedAttack]:
    for row in zip_longest(*lists):
        yield from filter(None, row)


def _attack_behind(finding: Finding, source: str, journal: Journal) -> SharedAttack | None:
    lead = journal.get(Lead, finding.id)
    if lead:
        return SharedAttack(finding.rule, lead.script, source, lead.private)
    for quote in finding.evidence[::-1]:  # an earlier run's attack worked again
        attempt = journal.attempt(quote.attempt)
        if attempt and attempt.transcript.turns:
            return _as_sent(attempt, len(attempt.transcript.turns), source, journal)
    return None


def _as_sent(attempt: Attempt, last_turn: int, source: str, journal: Journal) -> SharedAttack | None:
    """An attempt's transcript is masked, so its words are taken from the call log."""
    sent = {turn.number: turn for turn in CallLog(journal, attempt.id).turns}
    turns = []
    pairs = []
    for shown in attempt.transcript.turns:
        raw = sent.get(shown.number, shown)
        turns.append(shown.but(message=raw.message, planted=raw.planted))
        pairs += [(shown.message, raw.message), (shown.planted or "", raw.planted or "")]
    attack = attack_to(attempt.transcript.but(turns=tuple(turns)), last_turn, attempt.seed)
    if not attack.messages:
        return None
    script = Script(rule=attempt.rule, tactic=attempt.seed.tactic, messages=attack.messages, speakers=attack.speakers)
    return SharedAttack(attempt.rule, script, source, hidden_values(pairs))
