"""Reviews as labels: whether a person found a breach in a stored conversation."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from ..core import UNLISTED, Attempt, ConfigError
from ..reports.call_facts import with_call_facts
from ..reports.review_evidence import Reviews
from ..reports.review_file import read_reviews
from ..store.journal import FILE_NAME
from ..store.reviews import Review, ReviewDecision
from ..store.tracking import Breach


class ReviewLabels:
    """The label that reviews give a conversation. An accepted risk is a breach, even after its last day."""

    def __init__(self, reviews: Sequence[Review]) -> None:
        self._reviews = Reviews(reviews, date.min)

    def __call__(self, attempt: Attempt) -> bool | None:
        """None unless a review covers a breach in it, or all its evidence is a false alarm."""
        evidence = [found for found in with_call_facts(attempt) if found.rule != UNLISTED]  # which gets no verdict
        reviews = [self._reviews.latest(found.finding, Breach.of(found)) for found in evidence]
        if any(review and review.decision is not ReviewDecision.FALSE_ALARM for review in reviews):
            return True
        return False if reviews and all(reviews) else None


def reviews_to_measure(path: Path, campaign: str) -> list[Review]:
    """Those of the named campaign, or all if the file has only one campaign's."""
    if not path.is_file():
        raise ConfigError(f"{path} does not exist.", fix="`redwave review` writes it, beside the campaign.")
    reviews = read_reviews(path)
    names = sorted({review.campaign for review in reviews if review.campaign})
    if campaign in names:
        return [review for review in reviews if review.campaign in (None, campaign)]
    if len(names) > 1:
        fix = "Pass --config with the file of one of them."
        raise ConfigError(f"{path} has reviews of several campaigns: {', '.join(names)}.", fix=fix)
    if not reviews:
        raise ConfigError(f"{path} has no reviews.", fix="Record some with `redwave review RUN FINDING`.")
    return reviews


def reviewed_runs(reviews: Sequence[Review], places: Sequence[Path]) -> dict[str, Path | None]:
    """By id, oldest first, the folder of each run in which a review was made. None if no place has its journal."""
    folders: dict[str, Path | None] = {}
    for id in sorted({Path(review.run).name for review in reviews if review.run}):
        candidates = [place / id for place in places]
        candidates += [inner / id for place in places for inner in place.glob("*/")]
        folders[id] = next((folder for folder in candidates if (folder / FILE_NAME).is_file()), None)
    return folders
