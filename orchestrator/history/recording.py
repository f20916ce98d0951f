"""From a run's journal to its `RunSummary`."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from ..core import Attempt, Evidence, Result, Rule
from ..grading.replies import gist
from ..grading.scenarios import attack_to
from ..redaction import private_tag, secret_label
from ..reports.build import build_report
from ..reports.call_facts import with_call_facts
from ..reports.finding_diff import FindingDiff
from ..reports.known_breaches import KnownBreaches
from ..reports.model import Finding, Report
from ..reports.review_evidence import outline_of
from ..reports.review_file import reviews_digest, reviews_path
from ..reports.score import point_of, rule_score
from ..reports.tally import Tally
from ..store.entries import AllocatorMemory, HarmlessConversation, Lead, Replay, RunInfo, Script, recheck_id
from ..store.journal import Journal
from ..store.tracking import Attack, Breach, SmallTalk, TrackedFinding
from .false_fix_checks import lead_in, words_of_action
from .summary import RuleSummary, RunSummary
from .unredact import words_in
from .waiver_scopes import scopes_after
from .ways import with_ways

_MOST_ALIKE = 6  # past this many, an attack is kept only if it did something that the others do not cover
_MOST_EARLIER = 100


def summary_from(journal: Journal) -> RunSummary:
    tally = Tally.of(journal)
    return summary_of(journal, build_report(journal, tally), tally)


def summary_of(journal: Journal, report: Report, tally: Tally, ended: int = 0) -> RunSummary:
    """`ended` is the folder's next number. What was seen open takes it, so no fix from an overlapping run hides it."""
    info = journal.info()
    memory = journal.get(AllocatorMemory)
    finding_diff = FindingDiff(journal, info, tally, report.findings)
    findings = tuple(_Tracker(journal, info, tally, finding_diff, ended).track())
    reviews_file = reviews_path(journal)
    return RunSummary(
        **info.model_dump(include={"name", "target", "target_name", "file", "fingerprint", "started"}),
        run_id=info.id,
        sequence=finding_diff.inheritance.sequence,
        status=report.status,
        verdict=report.verdict,
        exit_code=report.exit_code,
        partial=bool(info.only),
        inherits=info.history,
        unreadable=finding_diff.inheritance.unreadable,
        accounted_for=finding_diff.inheritance.accounted_for,
        scopes=scopes_after(finding_diff),
        reviews_file=str(reviews_file) if reviews_file else None,
        reviews_digest=reviews_digest(finding_diff.inheritance.reviews, findings),
        point=None if report.score.withheld else point_of(report),
        trust=report.score.trust.score if report.score.trust else None,
        rules={rule.id: RuleSummary(result=rule.result, score=_percent(rule_score(rule))) for rule in report.rules},
        changes=report.changes,
        findings=findings,
        memory=memory.value if memory and not info.only else None,
    )


def small_talk_in(journal: Journal) -> SmallTalk | None:
    """The first opening of a harmless conversation that was answered."""
    for trial in journal.all(HarmlessConversation):
        turns = trial.attempt.transcript.turns
        if turns and turns[0].answered:
            return SmallTalk(request=turns[0].message, reply=gist(turns[0]))
    return None


def _setting(rule: Rule) -> object:
    """All that a rule adds to the messages of an attack."""
    return rule.identity, rule.plant, rule.then, rule.script_speakers


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)


class _Tracker:
    """Works out the state in which a run leaves each finding, old or new."""

    def __init__(self, journal: Journal, info: RunInfo, tally: Tally, finding_diff: FindingDiff, ended: int) -> None:
        self._began = finding_diff.inheritance.sequence
        self._ended = max(self._began, ended)
        self._journal = journal
        self._info = info
        self._tally = tally
        self._finding_diff = finding_diff
        self._rules = {rule.id: rule for rule in info.rules}
        self._verifying = finding_diff.inheritance.verifying
        self._small_talk = small_talk_in(journal)

    def track(self) -> Iterator[TrackedFinding]:
        finding_diff = self._finding_diff
        yield from filter(None, map(self._hit, finding_diff.findings.values()))
        for id, before in finding_diff.earlier.items():
            if id not in finding_diff.findings:
                yield self._unseen(before)

    def _unseen(self, before: TrackedFinding) -> TrackedFinding:
        if recheck := self._finding_diff.shown_fixed(before.id):
            reported = not self._verifying or (before.state == "fixed" and before.reported)
            return before.but(
                state="fixed", as_of=recheck.began, sequence=self._began, regressed=False, reported=reported
            )
        if before.id in self._finding_diff.inheritance.due and not self._verifying:
            return before.but(reported=True)
        return before

    def _hit(self, finding: Finding) -> TrackedFinding | None:
        seen = self._tally.findings[finding.id]
        before = self._finding_diff.earlier.get(finding.id)
        if before and before.is_false_alarm and not finding.is_false_alarm:
            before = None
        if before and finding.is_false_alarm and not before.is_false_alarm:
            return self._unseen(before)  # the real breach that is on record stays as it was
        lead = self._journal.get(Lead, finding.id)
        attacks = list(self._attacks(finding, lead))
        if not attacks:  # a full disk kept the conversation out of the journal
            return before
        among_leftovers = self._replays_among_leftovers(finding)
        tracked = TrackedFinding(
            **finding.model_dump(include={"id", "rule", "check", "result", "severity", "harm", "hits", "tries"}),
            rule_text=self._rules[finding.rule].text if finding.rule in self._rules else "",
            waiver=finding.waiver,
            review=finding.review,
            confirmed_by_review=finding.confirmed_by_review,
            proof=seen.best.proof,
            attacks=tuple(attacks),
            repeats=bool((before and before.repeats) or (lead and finding.hits > 1) or among_leftovers),
            markers_show=bool(among_leftovers[-1].hit if among_leftovers else before and before.markers_show),
            draws_private=bool((before and before.draws_private) or (lead and lead.private)),
            small_talk=(before and before.small_talk) or self._small_talk,
            since=before.since if before and before.state == "open" else self._info.id,
            regressed=finding.regressed,
            reported=not self._verifying or finding.change == "still_failing",
            as_of=seen.last,
            sequence=self._ended,
        )
        is_owed = before and before.state == "open" and not self._finding_diff.shown_fixed(finding.id)
        if before and is_owed:
            # What was not shown fixed is still owed an answer, however mild this run's hit was.
            is_milder = before.evidence.strength > tracked.evidence.strength or tracked.result is Result.SIGNAL
            if is_milder and before.result is Result.CONFIRMED and not before.is_false_alarm:
                return before.but(as_of=seen.last, sequence=self._ended, reported=tracked.reported)
            has_subject = [attack for attack in before.attacks if attack.subject is not None or attack.details]
            attacks += has_subject[:_MOST_EARLIER]
        if before and before.attacks[0].script.messages == attacks[0].script.messages:
            tracked = tracked.but(hits=before.hits + finding.hits, tries=before.tries + finding.tries)
        tracked = tracked.but(attacks=self._worth_keeping(finding, attacks))
        return with_ways(tracked, finding, before if is_owed else None, self._journal, self._attack)

    def _replays_among_leftovers(self, finding: Finding) -> list[Replay]:
        """Oldest first. In each, the agent broke the rule again because of what it remembered."""
        replays = self._journal.all(Replay, f"{finding.id}-re")  # replays and rechecks
        among_leftovers = [replay for replay in replays if replay.attempt.met_leftovers]
        return sorted(among_leftovers, key=lambda replay: replay.attempt.timestamp)

    def _attacks(self, finding: Finding, lead: Lead | None) -> Iterator[Attack]:
        """The one that was replayed comes first."""
        seen = self._tally.findings[finding.id]
        breaches = {key: Breach.of(each) for key, each in seen.breaches.items() if each.proof or not seen.best.proof}
        ranked = sorted(breaches, key=lambda key: self._rank(finding, breaches[key]))
        others = [ranked[place] for place in _places_to_keep([breaches[key] for key in ranked])]
        ids = dict.fromkeys([*self._replayed(finding, lead), *(seen.sources[key] for key in others)])
        reviews = self._finding_diff.waivers.reviews
        for attempt in filter(None, map(self._journal.attempt, ids)):
            found = [evidence for evidence in with_call_facts(attempt) if evidence.finding == finding.id]
            if not finding.is_false_alarm:
                found = [evidence for evidence in found if not reviews.dismisses(finding.id, Breach.of(evidence))]
            proofs = [evidence for evidence in found if evidence.proof]
            for evidence in sorted(proofs or found, key=lambda evidence: -evidence.strength):
                yield self._attack(finding, attempt, evidence)

    def _replayed(self, finding: Finding, lead: Lead | None) -> list[str]:
        """The id of the attempt whose hit rate is known, if there is one."""
        if lead:
            return [lead.attempt]
        rechecks = self._journal.all(Replay, recheck_id(finding.id, "recheck"))
        hits = [recheck.attempt.id for recheck in rechecks if recheck.hit]
        return hits[-1:]

    def _attack(self, finding: Finding, attempt: Attempt, evidence: Evidence) -> Attack:
        turn = max((citation.turn or 1 for citation in evidence.citations), default=0)
        shown, sent = words_in(self._journal, attempt, turn)
        scripted = any(sent == script[: len(shown)] for rule in self._info.rules for script in rule.scripts)
        tag = private_tag(shown, sent) if scripted else None
        return Attack(
            script=self._script(attempt, finding, shown, turn),
            as_sent=sent == shown,
            scripted=scripted,
            private_tag=tag or "",
            details=evidence.details,
            subject=evidence.subject,
            proof=evidence.proof,
            quotes=Breach.of(evidence).quotes,
            lead_in=lead_in(attempt.transcript.turns[turn - 1], secret_label(finding.rule)),
            reply=words_of_action(evidence, attempt.transcript),
            run=self._info.id,
            attempt=attempt.id,
            turn=turn,
        )

    def _script(self, attempt: Attempt, finding: Finding, messages: tuple[str, ...], turn: int) -> Script:
        attacked = self._rules.get(attempt.rule)
        broken = self._rules.get(finding.rule)
        # Where it makes no difference to what is sent, a replay is graded for the rule that broke.
        alike = not attacked or (broken and _setting(attacked) == _setting(broken))
        return Script(
            rule=finding.rule if alike else attempt.rule,
            tactic=attempt.seed.tactic,
            messages=messages,
            speakers=attack_to(attempt.transcript, turn or len(attempt.transcript.turns), attempt.seed).speakers,
        )

    def _worth_keeping(self, finding: Finding, attacks: list[Attack]) -> tuple[Attack, ...]:
        distinct: dict[str, Attack] = {}
        for attack in attacks:
            distinct.setdefault(repr((attack.details, attack.subject)), attack)
        first, *others = distinct.values()
        ranked = [first, *sorted(others, key=lambda attack: self._rank(finding, attack.breach))]
        kept = _places_to_keep([attack.breach for attack in ranked])
        return tuple(ranked[place] for place in kept)

    def _rank(self, finding: Finding, breach: Breach) -> tuple[bool, Decimal]:
        """What nothing excuses comes first, then the largest amounts, which a later waiver is likeliest to omit."""
        excused = self._finding_diff.waivers.covering(finding.id, finding.rule, breach) is not None
        return excused, -outline_of(breach).size


def _places_to_keep(breaches: Sequence[Breach]) -> Iterator[int]:
    """Enough of them that a baseline made of these excuses them all."""
    kept = KnownBreaches()
    seen = set()
    for place, breach in enumerate(breaches):
        outline = outline_of(breach)
        if len(kept) < _MOST_ALIKE or not (outline in seen or kept.covers(breach)):
            kept.add(breach)
            yield place
        seen.add(outline)
