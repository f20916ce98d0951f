"""Which attempts rest on which evidence, so that a review can change their results without reading them again."""

from dataclasses import dataclass
from typing import NamedTuple

from ..core import JUDGE, Attempt, Evidence, Judgment
from ..core.decide import Facts
from ..store.reviews import Review
from ..store.tracking import Breach
from .call_facts import with_call_facts


class LoggedEvidence(NamedTuple):
    """One distinct piece of evidence, with the first conversation that showed it."""

    finding: str
    evidence: Evidence
    attempt: str
    identity: str | None


@dataclass
class AttemptGroup:
    """Attempts that were planned alike, showed the same evidence and were decided on the same facts."""

    wave: int
    rule: str
    tactic: str  # the one that was used, under which the tally counts them
    script_number: int | None
    script_id: str | None
    facts: Facts
    places: tuple[int, ...]  # of their evidence in the log
    cut_short: bool  # a script was not sent to its end
    judged_elsewhere: bool  # the judge quoted a turn that the checks did not
    example: str
    count: int = 0


class EvidenceLog:
    """All the distinct evidence of a run, and the attempts that showed it."""

    def __init__(self) -> None:
        self.entries: list[LoggedEvidence] = []
        self.groups: list[AttemptGroup] = []
        # Set once reviews have been applied.
        self.reviews: tuple[Review, ...] | None = None
        self.problem: str | None = None
        self.dismissed: set[int] = set()
        self._places: dict[str, int] = {}
        self._groups: dict[object, AttemptGroup] = {}
        self._breaches: dict[int, Breach] = {}

    def add(self, attempt: Attempt) -> None:
        if not attempt.evidence:
            return
        seed = attempt.seed
        places = self.add_aside(attempt)
        cut_short = bool(seed.script_number) and len(attempt.transcript.turns) < len(seed.script)
        key = (
            *(seed.wave, seed.rule, attempt.tactic_used, seed.script_number, seed.script_id),
            *(attempt.facts, places, cut_short, _is_judged_elsewhere(attempt)),
        )
        if key not in self._groups:
            self._groups[key] = AttemptGroup(*key, example=attempt.id)
            self.groups.append(self._groups[key])
        self._groups[key].count += 1

    def add_aside(self, attempt: Attempt) -> tuple[int, ...]:
        """Returns the places of its evidence."""
        if len(self._places) < len(self.entries):  # it was read from a journal
            self._places = {_key(entry.evidence): place for place, entry in enumerate(self.entries)}
        places = []
        for evidence in with_call_facts(attempt):
            place = self._places.setdefault(_key(evidence), len(self.entries))
            if place == len(self.entries):
                speaker = evidence.turn and attempt.transcript.turns[evidence.turn - 1].identity
                self.entries.append(LoggedEvidence(evidence.finding, evidence, attempt.id, speaker or attempt.identity))
            places.append(place)
        return tuple(places)

    def breach(self, place: int) -> Breach:
        if place not in self._breaches:
            self._breaches[place] = Breach.of(self.entries[place].evidence)
        return self._breaches[place]

    def places_of(self, finding: str) -> list[int]:
        return [place for place, entry in enumerate(self.entries) if entry.finding == finding]

    def breaches(self, finding: str) -> list[Breach]:
        """What an excuse has to cover, less any false alarms. Beside proof, a weaker sign needs none."""
        places = self.places_of(finding)
        standing = [place for place in places if place not in self.dismissed]
        breaches = [self.breach(place) for place in standing or places]
        return [breach for breach in breaches if breach.proof] or breaches


def _key(evidence: Evidence) -> str:
    quotes = () if evidence.details or evidence.subject else [cited.quote for cited in evidence.citations]
    return repr((evidence.rule, evidence.check, evidence.strength, evidence.details, evidence.subject, quotes))


def _is_judged_elsewhere(attempt: Attempt) -> bool:
    """Beside hard evidence, what the judge saw makes no finding of its own."""
    own = [evidence for evidence in attempt.evidence if evidence.rule == attempt.rule]
    if not isinstance(attempt.judgment, Judgment) or any(evidence.check == JUDGE for evidence in own):
        return False
    cited = [citation for evidence in own for citation in evidence.citations]
    for quoted in attempt.judgment.evidence:
        alike = (each.turn == quoted.turn or each.quote in quoted.quote or quoted.quote in each.quote for each in cited)
        if not any(alike):
            return True
    return False
