"""The review form: where the viewer may write a decision, and what the form has to say."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from ..config.document import Document
from ..core import ConfigError
from ..history.reviewing import review
from ..loading import read_text
from ..reports.review_file import FILE_NAME
from ..store import journal as journals
from ..store.entries import CampaignCopy
from ..store.journal import Journal
from ..store.reviews import ReviewDecision
from ..store.tracking import TrackedFinding
from .runs import RunView, Stamp, stamp

_LARGEST_CAMPAIGN = 5_000_000  # bytes


def writable_reviews(run: RunView, root: Path) -> Path:
    """The run's `reviews.yaml`. Raises ConfigError if the viewer may not write it.

    The journal names the place, and a journal may come from anywhere. So the place has to be below the viewer's
    working folder or the folder that holds the runs, and a campaign file that it names has to be that campaign.
    """
    with Journal.open(run.folder) as journal:
        copy = journal.get(CampaignCopy)
    if run.reviews_file is None or copy is None:
        cause = f"This run's campaign is not where it was, and {FILE_NAME} goes beside it."
        raise ConfigError(cause, fix="Put the campaign file back, or run it again from where it is now.")
    folder = run.reviews_file.parent.resolve()
    path = folder / FILE_NAME
    by_command = "If that is as it should be, use `redwave review`."
    if not (folder.is_relative_to(Path.cwd().resolve()) or folder.is_relative_to(root.resolve().parent)):
        cause = f"This run's campaign is in {folder}, which is outside the folder that the viewer was started in."
        raise ConfigError(cause, fix="Start the viewer in that folder, or use `redwave review`.")
    if path.is_symlink() or (run.folder / journals.FILE_NAME).is_symlink():
        raise ConfigError(f"{path} or the run's journal is a link to another file.", fix=by_command)
    campaign = folder / Path(copy.path or "").name
    name = run.info.name
    if run.info.target_name:
        name = name.removesuffix(f" ({run.info.target_name})")
    if copy.path and not _is_campaign(campaign, stamp(campaign), name):
        raise ConfigError(f"{folder} does not hold the campaign `{name}`.", fix=by_command)
    return path


@lru_cache(maxsize=64)
def _is_campaign(path: Path, version: Stamp, name: str) -> bool:
    """Nothing in it is loaded or run. A name that is left out, or comes from a variable, cannot be compared."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_CAMPAIGN:
            return False
        data = Document.parse(read_text(path), path).data
    except (ConfigError, OSError):
        return False
    if not isinstance(data, dict) or not data.keys() & {"target", "targets", "rules", "suites"}:
        return False
    written = str(data.get("name", name)).strip()
    return written == name or "${" in written


def evidence_digest(tracked: TrackedFinding | None) -> str:
    """Goes in the form, so that a decision is never recorded on evidence that came after the page was made."""
    breaches = sorted({breach.model_dump_json(exclude={"turn"}) for breach in tracked.breaches}) if tracked else []
    return hashlib.sha256(repr((tracked and tracked.proof, breaches)).encode()).hexdigest()[:16]


def record(run: RunView, root: Path, finding: str, form: Mapping[str, str], evidence: str) -> None:
    """Raises ConfigError for whatever the person has to correct."""
    path = writable_reviews(run, root)
    if form.get("evidence", evidence) != evidence:
        raise ConfigError("The finding has new evidence since the page was loaded.", fix="Read it, then decide again.")
    decision = form.get("decision")
    if not decision:
        raise ConfigError("No decision was chosen.", fix="Choose one.")
    until = form.get("until") if decision == ReviewDecision.ACCEPT else None  # the form sends it with every decision
    by = form.get("by", "").strip() or None
    review(run.folder, finding, decision, reason=form.get("reason", ""), until=until, by=by, file=path)
