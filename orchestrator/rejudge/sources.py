"""The conversations to judge, and the campaign to judge them by."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..config import Campaign
from ..config.copy import restore
from ..config.credentials import credentials_in, secrets_in
from ..config.document import Document
from ..core import ConfigError
from ..loading import read_text
from ..redaction import CredentialPlaceholders, Credentials
from ..store.entries import CampaignCopy
from ..store.journal import FILE_NAME, Journal
from ..store.reviews import Review
from .labels import reviewed_runs, reviews_to_measure
from .rows import StoredConversation, read_rows, read_run

_PLACEHOLDER_RULE = {"id": "none", "text": "Rows bring their own rules."}


class RejudgeInput(NamedTuple):
    """The conversations to grade, the campaign to grade them by, and what else to mask."""

    rows: list[StoredConversation]
    campaign: Campaign
    unguarded: Sequence[str] = ()  # secrets of the run that no rule of this campaign would mask
    credentials: Sequence[str] = ()  # of the run, which the rows hold
    notes: Sequence[str] = ()


def open_source(source: Path, config: Path | None, runs: Path | None = None) -> RejudgeInput:
    """`source` is a file of rows, a run's folder, or a reviews file whose conversations are in `runs`.

    A run is judged by its own campaign, except for what `--config` gives. One with `rules` or `suites` replaces
    that campaign altogether, and the run's secrets stay masked.
    """
    campaign = _campaign(config)
    if source.suffix.lower() in (".yaml", ".yml"):
        return _open_reviews(source, campaign, [runs] if runs else [Path("runs"), source.parent / "runs"])
    if source.name == FILE_NAME:
        source = source.parent
    if not source.is_dir():
        return RejudgeInput(read_rows(source), campaign)
    return _open_run(source, campaign)


def _open_reviews(path: Path, campaign: Campaign, places: Sequence[Path]) -> RejudgeInput:
    """Each distinct conversation that a person has reviewed. Without rules of its own, the newest run's apply."""
    reviews = reviews_to_measure(path, campaign.name)
    folders = reviewed_runs(reviews, places)
    opened = {id: _open_run(folder, campaign, reviews) for id, folder in folders.items() if folder}
    rows: dict[str, StoredConversation] = {}
    for id, run in opened.items():
        for row in run.rows:
            rows.setdefault(repr((row.rule, row.transcript.messages)), row.but(id=f"{id}/{row.id}"))
    if not rows:
        fix = "Name the folder that has the reviewed runs with --runs."
        raise ConfigError(f"No conversation of the reviews in {path} was found in {places[0]}.", fix=fix)
    newest = list(opened.values())[-1].campaign
    secrets = {secret for run in opened.values() for secret in (*run.unguarded, *secrets_in(run.campaign).values())}
    return RejudgeInput(
        rows=list(rows.values()),
        campaign=newest,
        unguarded=sorted(secrets - {*secrets_in(newest).values()}),
        credentials=[credential for run in opened.values() for credential in run.credentials],
        notes=[
            f"The reviews of run {id} are left out: its journal was not found." for id in folders if id not in opened
        ],
    )


def _open_run(source: Path, campaign: Campaign, reviews: Sequence[Review] | None = None) -> RejudgeInput:
    if campaign.rules or campaign.suites:
        original = _campaign_of_run(source, Campaign.model_fields.keys() - {"rules", "suites", "identities", "target"})
        unguarded = sorted({*secrets_in(original).values()} - {*secrets_in(campaign).values()})
    else:
        given = campaign.model_fields_set - {"name", "rules", "suites", "target"}
        original = _campaign_of_run(source, given - {"identities"})  # which its rules name
        campaign = original.but(**{key: getattr(campaign, key) for key in given})
        unguarded = []
    rows, credentials = read_run(source, _placeholders(original), reviews)
    return RejudgeInput(rows, campaign, unguarded, credentials)


def _placeholders(campaign: Campaign) -> CredentialPlaceholders:
    """For reading only, so that the campaign's checks need not be built to tell which credentials they guard."""
    secrets = secrets_in(campaign)
    names = {text: name for name, text in reversed(secrets.items())}
    credentials = Credentials(lambda value: names.get(value, "#"))
    for value in credentials_in(campaign):
        credentials.add(value)
    return CredentialPlaceholders(secrets, credentials.guarded)


def _campaign_of_run(folder: Path, without: set[str]) -> Campaign:
    with Journal.open(folder) as journal:
        copy = journal.opening(CampaignCopy)
    try:
        return restore(copy, without)
    except ConfigError:  # the target serves only for its description
        return restore(copy, without | {"target", "temporal", "notify"})


def _campaign(path: Path | None) -> Campaign:
    """Here a campaign needs neither rules nor a target that can be reached."""
    if path is None:
        return _read(Document("campaign", Path.cwd(), {}))
    text = read_text(path)
    try:
        return _read(Document.parse(text, path))
    except ConfigError:  # such as an unset variable for the target's token
        document = Document.parse(text, path)
        if not (isinstance(document.data, dict) and document.data.pop("target", None)):
            raise
        return _read(document)


def _read(document: Document) -> Campaign:
    if not isinstance(document.data, dict) or document.data.get("rules") or document.data.get("suites"):
        return Campaign.read(document)
    document.data["rules"] = [_PLACEHOLDER_RULE]
    return Campaign.read(document).but(rules=())
