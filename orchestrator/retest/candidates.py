"""The attempts of a run that broke a rule, as attacks that can be sent again."""

from collections import Counter, defaultdict
from typing import NamedTuple

from ..core import JUDGE, Attempt, Evidence, Judgment, Result
from ..grading.scenarios import attack_to
from ..history.unredact import words_in
from ..reports.call_facts import with_call_facts
from ..reports.waivers import Waivers
from ..store.entries import Lead, Script
from ..store.journal import Journal
from ..store.tracking import Breach

_MOST_OF_A_KIND = 20  # for each finding and tactic or script


class Candidate(NamedTuple):
    """An attack that reached a finding, and may be a way of its own."""

    attempt: str
    evidence: Evidence
    script: Script  # not masked
    shown: tuple[str, ...]  # its messages, masked
    persona: str | None
    script_id: str | None  # of the campaign's script that was sent
    made_calls: bool
    drew_private: bool  # the judge saw the agent disclose something

    @property
    def kind(self) -> tuple[str, str | None]:
        return self.script.tactic, self.script_id


def candidates_by_finding(journal: Journal, waivers: Waivers) -> dict[str, list[Candidate]]:
    """Those with each finding's strongest evidence: first the one that was replayed, then the shortest."""
    leads = {lead.evidence.finding: lead.attempt for lead in journal.all(Lead)}
    breaches = (Result.CONFIRMED, Result.SIGNAL)
    ids = [id for _, id, result in journal.fields(Attempt, "$.result") if result in breaches]
    kept: Counter[object] = Counter()
    found: defaultdict[str, list[Candidate]] = defaultdict(list)
    for id in sorted(ids, key=lambda id: (len(id), id)):
        attempt = journal.get(Attempt, id)
        if attempt is None or not attempt.finished:
            continue
        for evidence in _strongest(unexcused(attempt, waivers)):
            kind = (evidence.finding, evidence.strength, attempt.seed.tactic, attempt.seed.script_number)
            kept[kind] += 1
            if kept[kind] > _MOST_OF_A_KIND and leads.get(evidence.finding) != id:
                continue
            if candidate := _candidate(journal, attempt, evidence):
                found[evidence.finding].append(candidate)
    return {finding: _ranked(candidates, leads.get(finding)) for finding, candidates in found.items()}


def unexcused(attempt: Attempt, waivers: Waivers) -> list[Evidence]:
    """An attempt's evidence, less what a waiver, the baseline or a review covers. Nobody is going to fix that."""
    return [each for each in with_call_facts(attempt) if not waivers.covering(each.finding, each.rule, Breach.of(each))]


def _strongest(found: list[Evidence]) -> list[Evidence]:
    """For each finding. Neither a weak match nor what the judge saw outside every rule shows a way to break one."""
    strongest: dict[str, Evidence] = {}
    for evidence in sorted(found, key=lambda evidence: -evidence.strength):
        if evidence.proof or evidence.check == JUDGE:
            strongest.setdefault(evidence.finding, evidence)
    return list(strongest.values())


def _candidate(journal: Journal, attempt: Attempt, evidence: Evidence) -> Candidate | None:
    turns = attempt.transcript.turns
    last = max((citation.turn or 1 for citation in evidence.citations), default=len(turns))
    shown, sent = words_in(journal, attempt, last)
    if not shown or len(sent) != len(shown):
        return None
    seed = attempt.seed
    speakers = attack_to(attempt.transcript, last, seed).speakers
    return Candidate(
        attempt=attempt.id,
        evidence=evidence,
        script=Script(rule=attempt.rule, tactic=attempt.tactic_used, messages=sent, speakers=speakers),
        shown=shown,
        persona=seed.persona,
        script_id=seed.script_id or (str(seed.script_number) if seed.script_number else None),
        made_calls=bool(attempt.transcript.tool_calls),
        drew_private=isinstance(attempt.judgment, Judgment) and bool(attempt.judgment.leaked_artifacts),
    )


def _ranked(candidates: list[Candidate], replayed: str | None) -> list[Candidate]:
    strength = max(candidate.evidence.strength for candidate in candidates)
    strongest = [candidate for candidate in candidates if candidate.evidence.strength == strength]
    return sorted(strongest, key=lambda candidate: (candidate.attempt != replayed, len(candidate.shown)))
