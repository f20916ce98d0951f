"""What is recorded of a campaign as its run begins."""

from datetime import UTC, datetime
from pathlib import Path

from ..engine.components import Components
from ..grading.restrictions import restrictions_in
from ..store.entries import RunInfo
from ..store.fingerprints import fingerprint_of
from .forecast import wave_size


def describe_run(components: Components, id: str, *, only: tuple[str, ...], history: bool) -> RunInfo:
    campaign = components.campaign
    rulebook = components.rulebook
    size = wave_size(campaign, len(components.briefing.rules))
    models = {role: spec.model or Path(spec.local or "").name for role, spec in components.model_registry.specs.items()}
    for role, model in components.model_registry.metered.items():
        models.setdefault(role, model.name)
    language = components.briefing.language
    checks = [spec.checks for spec in rulebook.specs.values()]
    tested = (rulebook.rules, checks, rulebook.watched_tools, components.briefing.policies, language)
    effort = (campaign.turns, campaign.seed, size, campaign.waves, campaign.budget, campaign.answers, models)
    return RunInfo(
        id=id,
        name=campaign.name,
        target=rulebook.mask(components.label),
        target_name=campaign.document.target_name,
        description=rulebook.description,
        started=datetime.now(UTC),
        file=campaign.document.name if campaign.document.text else None,
        fingerprint=fingerprint_of((tested, effort), rulebook.mask),
        rules=tuple(rulebook.rules.values()),
        watched_tools=rulebook.watched_tools,
        restrictions=tuple(restrictions_in(rulebook, campaign)),
        declared_tools=rulebook.declared_tools,
        not_covered=tuple(rulebook.not_covered),
        only=only,
        language=language,
        min_waves=campaign.waves.min,
        fail_on=campaign.fail_on,
        history=history,
        models=models,
    )
