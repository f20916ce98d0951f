"""Reading `reviews.yaml`, and adding to it."""

import io
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from filelock import SoftFileLock, Timeout

from ..core import ConfigError
from ..loading import read_text
from ..redaction import without_private
from ..store.entries import CampaignCopy
from ..store.journal import Journal
from ..store.reviews import Review
from ..store.tracking import AppliedReviews, Inheritance, TrackedFinding, digest
from .files import replacing

FILE_NAME = "reviews.yaml"
_HEADER = """\
# Decisions about findings, written by `redwave review`. Commit this file.
# A later entry overrides an earlier one on the same evidence. Delete an entry to undo it.
"""
_LOCK_SECONDS = 20


class CurrentReviews(NamedTuple):
    """The reviews that apply to a run today, and what is wrong with the file if they had to come from the journal."""

    reviews: tuple[Review, ...]
    problem: str | None = None


def reviews_path(journal: Journal) -> Path | None:
    """Where a run's reviews are kept: beside its campaign. None if that is no longer where it was."""
    copy = journal.get(CampaignCopy)
    if copy is None or not Path(copy.folder).is_dir():
        return None
    path = Path(copy.folder) / FILE_NAME
    return path if copy.path is None or Path(copy.path).is_file() or path.is_file() else None


def read_reviews(path: Path) -> list[Review]:
    """Those of every campaign in the folder. Raises ConfigError."""
    if not path.exists():
        return []
    return list(_parse(read_text(path), path))


def of_campaign(reviews: Iterable[Review], name: str) -> tuple[Review, ...]:
    return tuple(review for review in reviews if _folded(review.campaign or name) == _folded(name))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip(" .")


def reviews_digest(reviews: Iterable[Review], findings: Iterable[TrackedFinding]) -> str:
    """Changes when a decision about one of the findings does. Empty if there is none."""
    ids = {tracked.id for tracked in findings}
    decisions = [each.model_dump_json(exclude={"reason", "by"}) for each in reviews if each.finding in ids]
    return digest(decisions) if decisions else ""


def masked(review: Review, mask: Callable[[str], str]) -> Review:
    """`by` may well be an email address, which is meant to be read."""
    return review.but(reason=without_private(mask(review.reason)), by=mask(review.by))


def current_reviews(journal: Journal, name: str) -> CurrentReviews:
    """The file as it is now. A run that was copied elsewhere keeps the reviews that it last had."""
    applied = journal.get(AppliedReviews) or journal.get(Inheritance) or Inheritance()
    path = reviews_path(journal)
    if path is None:
        return CurrentReviews(applied.reviews)
    try:
        reviews = of_campaign(read_reviews(path), name)
    except ConfigError:  # its words may quote the file, which nobody has masked
        problem = f"{FILE_NAME} cannot be read, so this run keeps the reviews that it had. `redwave check` says why."
        return CurrentReviews(applied.reviews, problem)
    if all(review in applied.reviews for review in reviews):
        return CurrentReviews(reviews)
    from .review_masks import masker_of  # someone may have typed a secret into the file

    mask = masker_of(journal)
    return CurrentReviews(tuple(masked(review, mask) for review in reviews))


def append_review(path: Path, review: Review) -> None:
    """Adds an entry at the end and changes no other byte. Others see the old file or the whole new one."""
    path = path.resolve()
    lock = path.with_name(f".{path.name}.lock")
    try:
        with SoftFileLock(lock, timeout=_LOCK_SECONDS):  # this kind leaves no file behind in the repository
            _write(path, review)
    except Timeout:
        raise ConfigError(f"Another process is writing {path}.", fix=f"Try again. If none is, delete {lock}.") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}.", fix="Make its folder writable.") from error


def _write(path: Path, review: Review) -> None:
    if path.exists():
        read_text(path)  # which explains a file that is too large, or not UTF-8
    old = path.read_bytes().decode() if path.exists() else _HEADER
    for text in _with_entry(old, _as_data(review)):
        with suppress(ConfigError):
            *earlier, added = _parse(_as_read(text), path) or [None]
            if added == review:
                break
        read_reviews(path)  # which raises if the mistake was there already
    else:
        fix = "Write `reviews:` and a list below it. If the file is near 1,000,000 characters, delete old entries."
        raise ConfigError(f"An entry cannot be added to {path}.", fix=fix)
    same_finding = [each for each in earlier if each and each.finding == review.finding]
    if same_finding[-1:] == [review]:
        return
    with replacing(path) as file:
        file.write(text.encode())
        if path.exists():
            shutil.copymode(path, file.name)


def _with_entry(old: str, entry: dict[str, Any]) -> Iterator[str]:
    """Ways to add an entry to the text, the least intrusive first."""
    from ruamel.yaml import YAML

    yaml = YAML()
    yaml.width = 120
    yaml.preserve_quotes = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    newline = "\r\n" if "\r\n" in old else "\n"
    start = old if old.endswith("\n") or not old else old + newline
    lines = [line.removeprefix("  ") for line in _dump(yaml, [entry]).split("\n")[:-1]]
    first_item = re.search(r"^( *)-\s", old, re.MULTILINE)
    indent = first_item[1] if first_item else "  "
    block = "".join(f"{indent}{line}{newline}" for line in lines)
    if not first_item and not re.search(r"^\W?reviews", old, re.MULTILINE):
        block = f"reviews:{newline}{block}"
    yield start + block
    # A list in brackets, or an end-of-document mark: the library keeps the comments, and lays the rest out anew.
    data = yaml.load(_as_read(old)) or {}
    entries = data if isinstance(data, list) else data.get("reviews")
    if isinstance(entries, list) and entries:
        entries.append(entry)
    elif isinstance(data, list):
        data = [entry]
    else:
        data["reviews"] = [entries, entry] if entries else [entry]
    yield _dump(yaml, data).replace("\n", newline)


def _dump(yaml: Any, data: object) -> str:
    out = io.StringIO()
    yaml.dump(data, out)
    return out.getvalue()


def _as_data(review: Review) -> dict[str, Any]:
    evidence = []
    for each in review.evidence:
        fields = each.model_dump(mode="json", exclude_defaults=True)
        if each.up_to:
            fields["up_to"] = {name: _as_number(amount) for name, amount in each.up_to.items()}
        evidence.append(fields)
    data = {
        "finding": review.finding,
        "campaign": review.campaign,
        "decision": review.decision.value,
        "reason": review.reason,
        "until": review.until,
        "by": review.by,
        "date": review.on and review.on.replace(),  # a copy, or the same day as `until` would be written as an alias
        "run": review.run,
        "evidence": evidence,
    }
    return {key: value for key, value in data.items() if value}


def _as_number(amount: Decimal) -> int | float | str:
    if amount == amount.to_integral_value() and amount.adjusted() < 18:
        return int(amount)
    return float(amount) if Decimal(repr(float(amount))) == amount else str(amount)


def _as_read(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


@lru_cache(maxsize=64)  # the viewer reads the same file for each of many runs, and for a live one every second
def _parse(text: str, path: Path) -> tuple[Review, ...]:
    from ..config.reviews import parse_reviews

    return tuple(parse_reviews(text, path))
