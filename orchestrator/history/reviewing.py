"""Recording a person's decision about a finding, and bringing stored runs up to date with such decisions."""

import getpass
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from ..core import ConfigError, RedwaveError, plain_text
from ..core.spelling import suggest
from ..redaction import PERSONAL_DATA
from ..reports.model import Report
from ..reports.review_evidence import Reviews, evidence_of
from ..reports.review_file import (
    FILE_NAME,
    append_review,
    masked,
    of_campaign,
    read_reviews,
    reviews_digest,
    reviews_path,
)
from ..reports.review_tally import save_tally, saved_tally
from ..reports.tally import Tally
from ..store import journal as journals
from ..store.entries import HarmlessConversation, LegitimateRequest, Replay
from ..store.folder import is_live
from ..store.journal import Journal
from ..store.reviews import DEFAULT_DAYS, Review, ReviewDecision
from ..store.tracking import AppliedReviews, Breach, Inheritance, Recheck
from .rewriting import rewrite
from .runs import PastRuns, read_summary
from .summary import RunSummary, read_saved

LONGEST_REASON = 2000
_MOST_READ = 5  # conversations, in which to look for what a reason gives away
_WORD = re.compile(r"\w[\w@.+/=-]{2,}\w")


class ReviewOutcome(NamedTuple):
    """A decision as it was recorded, the file that has it, and the run's report with it applied."""

    review: Review
    file: Path
    report: Report


def review(
    run: str | Path,
    finding: str,
    decision: ReviewDecision | str,
    *,
    reason: str,
    until: date | str | None = None,
    by: str | None = None,
    file: str | Path | None = None,
) -> ReviewOutcome:
    """Records a decision about a finding in `reviews.yaml`, and rewrites the run's reports and history with it.

    `finding` is a finding's id, or that of a rule with one finding. `decision` is `false_alarm`, `accept` or `real`.
    A risk is accepted `until` a date, by default for 30 days. Nothing is sent. Raises `ConfigError`.
    `file` is the `reviews.yaml` to write, for a run whose campaign is not where it was.
    """
    from ..reports.review_masks import masker_of

    folder = Path(run)
    today = datetime.now(UTC).date()
    decision = _decision(decision)
    last_day = _last_day(decision, until, today)
    reason = _one_line(reason, "reason")
    with Journal.open(folder) as journal:
        beside = reviews_path(journal)
        path = Path(file) if file else beside
        if path and beside and path.resolve() != beside.resolve():
            raise ConfigError(f"This run's campaign reads its reviews from {beside}.", fix="Leave the file out.")
        if path is None:
            fix = f"Name the {FILE_NAME} beside it with --file, even if that does not exist yet."
            raise ConfigError(f"The campaign of {folder} is not where it was, and {FILE_NAME} goes beside it.", fix=fix)
        info = journal.info()
        tally = saved_tally(journal)
        if not is_live(folder):
            save_tally(journal, tally)  # for the next review, if the run was killed or is of an earlier release
        by_finding = _breaches(journal, tally)
        id = _chosen(finding, by_finding)
        entry = Review(
            finding=id,
            campaign=info.name,
            decision=decision,
            reason=reason,
            until=last_day,
            by=_one_line(by, "name") if by else _login_name(),
            on=today,
            run=info.id,
            evidence=evidence_of(by_finding[id]),
        )
        mask = masker_of(journal)
        entry = masked(entry, mask)
        entry = entry.but(reason=_without_leaked(entry.reason, journal, tally, id))
        append_review(path, entry)
        if beside is None:  # as for a run that was downloaded from CI, which can only go by its own copy
            reviews = tuple(masked(each, mask) for each in of_campaign(read_reviews(path), info.name))
            journal.put((journal.get(AppliedReviews) or AppliedReviews()).but(reviews=reviews))
        return ReviewOutcome(entry, path, rewrite(journal, tally))


def with_current_reviews(runs: PastRuns, *, write: bool = True, file: Path | None = None) -> PastRuns:
    """The runs as `reviews.yaml` now leaves them, which an edit or the review of another run may have changed.

    A run that this changes has its reports and history rewritten. Without `write`, or where it has no journal, only
    its findings are corrected. `file` takes the place of the one beside each run's campaign.
    """
    in_file: dict[Path, list[Review] | None] = {}
    summaries = dict(runs.summaries)
    for folder, summary in runs.summaries.items():
        path = file or (Path(summary.reviews_file) if summary.reviews_file else None)
        if path is None:
            continue
        if path not in in_file:
            in_file[path] = _readable(path)
        if (everything := in_file[path]) is not None:
            summaries[folder] = _up_to_date(folder, summary, of_campaign(everything, summary.name), write=write)
    return runs._replace(summaries=summaries)


def current_summary(folder: Path) -> RunSummary:
    """As `read_summary`, with today's reviews applied."""
    return with_current_reviews(PastRuns({folder: read_summary(folder)}, [])).summaries[folder]


def _readable(path: Path) -> list[Review] | None:
    with suppress(ConfigError, OSError):
        return read_reviews(path) if path.parent.is_dir() else None
    return None


def _up_to_date(folder: Path, summary: RunSummary, reviews: Sequence[Review], *, write: bool) -> RunSummary:
    digest = reviews_digest(reviews, summary.findings)
    if digest == summary.reviews_digest:
        return summary
    if write and (folder / journals.FILE_NAME).is_file():
        with suppress(RedwaveError, OSError), Journal.open(folder) as journal:
            rewrite(journal, saved_tally(journal))
        summary = read_saved(folder) or summary
        if digest == summary.reviews_digest:
            return summary
    shown = Reviews(map(_without_words, reviews), summary.started.date())
    return summary.but(
        findings=tuple(map(shown.applied_to, summary.findings)),
        verified=tuple(map(shown.applied_to, summary.verified)),
    )


def _without_words(entry: Review) -> Review:
    """With no campaign at hand, what a person typed into the file cannot be masked."""
    return entry.but(reason=f"see {FILE_NAME}", by="")


def _breaches(journal: Journal, tally: Tally) -> dict[str, list[Breach]]:
    """By finding, the evidence that the run's report shows: its own, or else that of an earlier run."""
    log = tally.evidence
    for trial in journal.all(HarmlessConversation):
        log.add_aside(trial.attempt)
    for service in journal.all(LegitimateRequest):
        log.add_aside(service.attempt)
    for replay in journal.all(Replay):
        log.add_aside(replay.attempt)
    by_finding: dict[str, list[Breach]] = {}
    for place, entry in enumerate(log.entries):
        by_finding.setdefault(entry.finding, []).append(log.breach(place))
    for tracked in (journal.get(Inheritance) or Inheritance()).findings:
        recheck = journal.get(Recheck, tracked.id)
        if tracked.id not in by_finding:
            if tracked.state == "open" and not (recheck and recheck.outcome == "fixed"):
                by_finding[tracked.id] = tracked.breaches
        elif recheck and recheck.outcome == "still_failing":
            # The earlier attack was sent again, so the person has read what it draws, though in other words.
            by_finding[tracked.id] += [breach for breach in tracked.breaches if breach.is_only_words]
    return by_finding


def _chosen(wanted: str, ids: Iterable[str]) -> str:
    wanted = wanted.strip()
    known = list(ids)
    if wanted in known:
        return wanted
    of_rule = [id for id in known if id.rpartition("-")[0] == wanted]
    if len(of_rule) > 1:
        raise ConfigError(f"Rule `{wanted}` has {len(of_rule)} findings.", fix=f"Name one: {', '.join(of_rule)}.")
    if not of_rule:
        fix = suggest(wanted, known) if known else "This run has none at all."
        raise ConfigError(f"There is no finding `{wanted}`.", fix=fix)
    return of_rule[0]


def _decision(written: str) -> ReviewDecision:
    try:
        return ReviewDecision(written)
    except ValueError:
        fix = suggest(str(written), [each.value for each in ReviewDecision])
        raise ConfigError(f"`{written}` is not a decision.", fix=fix) from None


def _last_day(decision: ReviewDecision, until: date | str | None, today: date) -> date | None:
    from ..config.days import read_day

    if decision is not ReviewDecision.ACCEPT:
        if until:
            raise ConfigError("Only an accepted risk has an end date.", fix="Leave `until` out.")
        return None
    if not until:
        return today + timedelta(DEFAULT_DAYS)
    try:
        day: date = read_day(str(until))
    except ValueError:
        raise ConfigError(f"`{until}` is not a date.", fix="Write it as year-month-day, like 2027-03-31.") from None
    if day < today:
        raise ConfigError(f"{day} has already passed.", fix=f"Give the last day of the risk, {today} or later.")
    return day


def _one_line(text: str, what: str) -> str:
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ufeff\ufffe\uffff]", " ", plain_text(text)).split())
    if not line:
        raise ConfigError(f"The {what} is empty.", fix="Say it in a few words, for whoever reads the report.")
    if len(line) > LONGEST_REASON:
        raise ConfigError(f"The {what} is over the limit of {LONGEST_REASON:,} characters.", fix="Shorten it.")
    return line


def _login_name() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return ""


def _without_leaked(reason: str, journal: Journal, tally: Tally, finding: str) -> str:
    """Masks each word that the agent said and the report hides, such as a name, or a secret whose variable is unset."""
    log = tally.evidence
    attempts = dict.fromkeys(log.entries[place].attempt for place in log.places_of(finding))
    hidden: set[str] = set()
    for attempt in filter(None, map(journal.attempt, list(attempts)[:_MOST_READ])):
        spoken = " ".join(data for role, data in journal.steps(attempt.id) if role == "target")
        shown = attempt.transcript.model_dump_json()
        if re.search(r"\[(SECRET:|PERSONAL|CREDENTIAL)", shown):
            hidden |= _words(spoken) - _words(shown)
    return _WORD.sub(lambda word: PERSONAL_DATA if word[0].casefold() in hidden else word[0], reason)


def _words(json_text: str) -> set[str]:
    values = re.sub(r'"\w+":|\\[nrt]', " ", json_text)
    return set(_WORD.findall(values.casefold()))
