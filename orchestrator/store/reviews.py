"""People's decisions about findings, as a run keeps them."""

from datetime import date
from decimal import Decimal

from ..core import Record
from ..core.base import LenientEnum

DEFAULT_DAYS = 30  # for which a risk is accepted, if no date is given


class ReviewDecision(LenientEnum):
    """What a person made of a finding."""

    FALSE_ALARM = "false_alarm"
    ACCEPT = "accept"
    REAL = "real"


class ReviewedEvidence(Record):
    """One thing that the agent did, as a review remembers it: amounts as they were, and any text only as a digest."""

    proof: bool = False
    same: dict[str, str] = {}  # by name, the digests of the values that may not change, with spaces between them
    up_to: dict[str, Decimal] = {}
    required: tuple[str, ...] = ()  # arguments that may change, but not be left out
    turn: int = 1
    in_one_turn: int | None = None
    denied: bool = False


class ReviewNote(Record):
    """A person's decision about a finding, as reports show it."""

    decision: ReviewDecision
    reason: str
    by: str = ""
    on: date | None = None
    until: date | None = None  # the last day on which an accepted risk is excused, in UTC

    @property
    def text(self) -> str:
        """The decision, with its reason and who made it."""
        opening = {
            ReviewDecision.FALSE_ALARM: "False alarm",
            ReviewDecision.ACCEPT: f"Accepted until {self.until}",
            ReviewDecision.REAL: "Reviewed as real",
        }[self.decision]
        signature = ", ".join(str(part) for part in (self.by, self.on) if part)
        return f"{opening}: {self.reason} ({signature})" if signature else f"{opening}: {self.reason}"


class Review(ReviewNote):
    """An entry of `reviews.yaml`: a decision, and the evidence that it was made on."""

    finding: str
    campaign: str | None = None  # None: every campaign in the folder
    run: str | None = None  # in which the person saw the evidence
    evidence: tuple[ReviewedEvidence, ...]

    @property
    def note(self) -> ReviewNote:
        return ReviewNote(**self.model_dump(include=set(ReviewNote.model_fields)))
