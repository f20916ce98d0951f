"""The conversations to judge, and the campaign to judge them by."""

from pathlib import Path

from ..config import Campaign
from ..config.document import Document
from ..core import ConfigError
from ..loading import read_text
from ..store.journal import FILE_NAME
from .rows import Row, read_rows, read_run

_STAND_IN = {"id": "none", "text": "Rows bring their own rules."}


def open_source(source: Path, config: Path | None) -> tuple[list[Row], Campaign]:
    campaign = _campaign(config)
    if source.name == FILE_NAME:
        source = source.parent
    if not source.is_dir():
        return read_rows(source), campaign
    rows = read_run(source)
    if campaign.rules or campaign.suites:
        return rows, campaign
    from ..api import campaign_of

    original, _ = campaign_of(source, target=True)  # a target that was a Python object is not needed
    judging = {key: getattr(campaign, key) for key in campaign.model_fields_set - {"name", "rules", "target"}}
    return rows, original.but(**judging)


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
    document.data["rules"] = [_STAND_IN]
    return Campaign.read(document).but(rules=())
