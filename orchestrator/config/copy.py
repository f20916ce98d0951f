"""The campaign as a run keeps it, and as a later command gets it back."""

import json
from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import BaseModel, SecretStr

from ..core import ConfigError
from ..loading import read_text
from ..redaction import CREDENTIAL, Credentials
from ..store.entries import CampaignCopy
from .campaign import Campaign
from .document import Document
from .named_targets import with_target

# What may need correcting before a run can go on: a key, an address, a limit.
_READ_AGAIN = ("target", "targets", "models", "identities", "budget", "concurrency", "safety", "temporal", "notify")
_OBJECT = "[PYTHON OBJECT]"
_REMOVED = "_CREDENTIAL_"  # unlike the mask, this is plain text wherever it stands in YAML


def copy_of(campaign: Campaign, credentials: Credentials, *, waves: int | None = None) -> CampaignCopy:
    document = campaign.document
    data = document.whole or campaign.model_dump(exclude_unset=True, by_alias=True)
    text = json.dumps(data, default=_storable, indent=1) if document.text is None else document.text
    path = None if document.text is None else str(document.folder / Path(document.name).name)
    return CampaignCopy(
        text=credentials.scrub(text),
        path=path,
        folder=str(document.folder),
        target_name=document.target_name,
        waves=waves,
    )


def restore(copy: CampaignCopy, without: Collection[str] = (), /, **objects: object) -> Campaign:
    """The same rules and waves as before. Connections and limits come from the file as it now is, if it still is."""
    path = Path(copy.path or Path(copy.folder) / "campaign")
    text = copy.text.replace(CREDENTIAL, _REMOVED)
    document = Document.parse(text, path) if copy.path else Document("campaign", path.parent, json.loads(text))
    if copy.path and path.is_file():
        current = Document.parse(read_text(path), path)
        fresh = current.data if isinstance(current.data, dict) else {}
        with_credentials = [key for key, value in document.data.items() if _REMOVED in json.dumps(value)]
        afresh = {*_READ_AGAIN, *with_credentials}
        document.data = {key: value for key, value in document.data.items() if key not in afresh}
        document.data |= {key: value for key, value in fresh.items() if key in afresh}
        document.lines |= {place: line for place, line in current.lines.items() if place and place[0] in afresh}
    document.data = {key: value for key, value in document.data.items() if key not in without}
    if objects.get("target") and _OBJECT in json.dumps(document.data.get("target")):
        del document.data["target"]
    target_name = None if "target" in without else copy.target_name
    needed = with_target(document, target_name).data if target_name else document.data
    settings = json.dumps([needed.get(key) for key in Campaign.model_fields if key != "targets"])
    if _REMOVED in settings or _OBJECT in settings:
        raise ConfigError(
            "The run's campaign held a credential or a Python object, and those are never stored.",
            fix=f"Put {path} back." if copy.path else "From Python, pass the campaign again as `campaign=`.",
        )
    campaign = Campaign.read(document, target_name)
    return campaign.with_waves(copy.waves) if copy.waves else campaign


def _storable(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True, by_alias=True)
    if isinstance(value, SecretStr):
        return CREDENTIAL
    return str(value) if isinstance(value, Path | date) else _OBJECT
