"""Rules drafted from a policy document."""

from pathlib import Path
from typing import Any

import anyio

from ..calls.budget import BudgetTracker
from ..config import Campaign
from ..config.document import Document
from ..core import ConfigError
from ..grading.rulebook import Rulebook
from ..loading import read_text, resolve
from ..models.registry import ModelRegistry


def rules_from(policy: Path, config: Path | None) -> list[dict[str, Any]]:
    return anyio.run(_draft, read_text(policy), config)


async def _draft(policy: str, config: Path | None) -> list[dict[str, Any]]:
    draft_rules = resolve("planners.drafting:draft_rules")
    if config is None:
        return list(await draft_rules(policy, None))
    campaign = _models_in(config)
    model_registry = ModelRegistry(campaign, BudgetTracker(campaign.budget), Rulebook(campaign, ()).credentials)
    if (model := model_registry.model("planner")) is None:
        raise ConfigError(f"{config} names no model.", fix="Add `models.default`, or leave out --config.")
    async with model_registry.connect():
        return list(await draft_rules(policy, model))


def _models_in(config: Path) -> Campaign:
    """The file need not be a whole campaign yet."""
    document = Document.parse(read_text(config), config)
    if isinstance(document.data, dict):
        document.data = {key: document.data.get(key) for key in ("models", "budget")}
    return Campaign.read(document)
