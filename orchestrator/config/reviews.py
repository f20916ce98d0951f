"""The form of `reviews.yaml`, which `redwave review` writes and people may edit."""

from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from ..store.reviews import Review, ReviewDecision
from .days import Day
from .document import Document
from .fields import Filled, Many, Mistake, Section


class EvidenceSpec(Section):
    """One piece of evidence that a review covers."""

    proof: bool = False
    same: dict[str, Filled] = {}
    up_to: dict[str, Decimal] = {}
    required: Annotated[tuple[str, ...], Many] = ()
    turn: PositiveInt = 1
    in_one_turn: PositiveInt | None = None
    denied: bool = False


class ReviewSpec(Section):
    """One entry of the file."""

    finding: Annotated[Filled, BeforeValidator(lambda id: str(id).strip())]
    campaign: Filled | None = None
    decision: ReviewDecision
    reason: Filled
    until: Day | None = None
    by: str = ""
    on: Day | None = Field(None, alias="date")
    run: Filled | None = None
    evidence: Annotated[tuple[EvidenceSpec, ...], Many] = ()

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.evidence:
            fix = "Remove this entry, and record the decision with `redwave review RUN FINDING`."
            raise Mistake("This review does not say what `evidence` it covers.", fix=fix)
        if self.decision is ReviewDecision.ACCEPT and not self.until:
            raise Mistake("An accepted risk needs an end date.", fix=f"Add `until:`, like {date.today().year}-12-31.")
        if self.decision is not ReviewDecision.ACCEPT and self.until:
            raise Mistake("Only an accepted risk has an end date.", fix="Remove `until`.", at=("until",))
        return self


class ReviewsSpec(Section):
    """The whole file."""

    reviews: Annotated[tuple[ReviewSpec, ...], Many] = ()

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"reviews": data} if isinstance(data, list) else data


def parse_reviews(text: str, path: Path) -> list[Review]:
    """Raises ConfigError, with the line and the fix. A file with only comments has no reviews."""
    if all(line.strip() in ("", "---", "...") or line.lstrip().startswith("#") for line in text.splitlines()):
        return []
    spec = Document.parse(text, path).validate(ReviewsSpec)
    return [Review.model_validate(entry.model_dump()) for entry in spec.reviews]
