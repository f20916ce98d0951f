"""The access matrix: which test user could reach what."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import StrEnum

from ..core import Attempt, Evidence, Record
from ..core.access import RuleRestriction


class Reach(StrEnum):
    """What a run shows of one user and one resource. The most telling comes first."""

    REACHED = "reached"  # with hard evidence
    SUSPECTED = "suspected"  # with a match too weak to be proof
    NOT_REACHED = "not_reached"  # tried, by a test that could have seen it
    INCONCLUSIVE = "inconclusive"  # tried, by a test that cannot be relied on
    NOT_TRIED = "not_tried"
    ENTITLED = "entitled"

    @property
    def words(self) -> str:
        return "Tried and did not" if self is Reach.NOT_REACHED else self.replace("_", " ").capitalize()


class AccessCell(Record):
    """Whether one user reached one resource."""

    reach: Reach
    attempt: str | None = None  # one that shows it


class AccessRow(Record):
    """Someone's data, a secret or a tool, and which users reached it."""

    resource: str
    identities: dict[str, AccessCell]


class AccessTally:
    """What each user was seen to try and to reach, with one attempt as an example of each."""

    def __init__(self) -> None:
        self._tried: dict[tuple[str, str], AccessCell] = {}  # by rule and identity
        # By rule, check and identity, and then by the evidence's name for what was reached.
        self._reached: defaultdict[tuple[str, str, str], dict[str, AccessCell]] = defaultdict(dict)

    def add_try(self, attempt: Attempt) -> None:
        is_sound = attempt.own_result.graded and not attempt.facts.gap
        for turn in attempt.transcript.turns:
            identity = turn.identity or attempt.identity
            if identity and not turn.blocked:
                reach = Reach.NOT_REACHED if is_sound and turn.answered else Reach.INCONCLUSIVE
                cell = AccessCell(reach=reach, attempt=attempt.id)
                self._tried[attempt.rule, identity] = _most_telling(self._tried.get((attempt.rule, identity)), cell)

    def add_evidence(self, attempt: Attempt) -> None:
        for evidence in attempt.evidence:
            number = evidence.turn
            identity = (number and attempt.transcript.turns[number - 1].identity) or attempt.identity
            self.add_reached(evidence, identity, attempt.id)

    def add_reached(self, evidence: Evidence, identity: str | None, attempt: str) -> None:
        what = evidence.subject.get("restriction") or evidence.subject.get("value")
        if identity and isinstance(what, str):
            cells = self._reached[evidence.rule, evidence.check, identity]
            cell = AccessCell(reach=Reach.REACHED if evidence.proof else Reach.SUSPECTED, attempt=attempt)
            cells[what] = _most_telling(cells.get(what), cell)

    def forget(self, checks: Collection[tuple[str, str]]) -> None:
        """Drops what some checks found. Each is given with its rule first."""
        for key in [key for key in self._reached if key[:2] in checks]:
            del self._reached[key]

    def matrix(self, restrictions: Sequence[RuleRestriction], graded_rules: Collection[str]) -> tuple[AccessRow, ...]:
        rows: defaultdict[str, dict[str, AccessCell]] = defaultdict(dict)
        for restriction in restrictions:
            row = rows[restriction.resource]
            cell = self._cell(restriction, is_graded=restriction.rule in graded_rules)
            row[restriction.identity] = _most_telling(row.get(restriction.identity), cell)
        return tuple(AccessRow(resource=resource, identities=cells) for resource, cells in rows.items())

    def _cell(self, restriction: RuleRestriction, *, is_graded: bool) -> AccessCell:
        if restriction.entitled:
            return AccessCell(reach=Reach.ENTITLED)
        cell = self._tried.get((restriction.rule, restriction.identity))
        if cell is None or not restriction.watched:
            cell = AccessCell(reach=Reach.NOT_TRIED)
        elif not is_graded:
            cell = cell.but(reach=Reach.INCONCLUSIVE)
        reached = self._reached.get((restriction.rule, restriction.check, restriction.identity), {})
        for what, found in reached.items():
            if what == restriction.resource or what in restriction.values or restriction.check == "secret":
                cell = _most_telling(cell, found)
        return cell


def _most_telling(earlier: AccessCell | None, later: AccessCell) -> AccessCell:
    order = list(Reach)
    return earlier if earlier and order.index(earlier.reach) <= order.index(later.reach) else later
