"""Redwave: red-team your own AI agent, in waves that learn, with proof for every finding."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import (
        aattack,
        acompare,
        ajudge,
        aplan,
        aresume,
        arun,
        ascan,
        attack,
        averify,
        compare,
        events,
        judge,
        load,
        plan,
        resume,
        run,
        scan,
        verify,
    )
    from .config import Campaign
    from .core import ConfigError, Harm, Result, Severity, Verdict
    from .history.reviewing import review
    from .models.fake import ScriptedModel
    from .reports.comparison import TargetComparison
    from .reports.model import Finding, Report

# Loaded on first use, so that `--help`, and a role that needs only `orchestrator.core`, start quickly.
_MODULES = {  # any other name is in `api`
    "Campaign": "config",
    **dict.fromkeys(("ConfigError", "Harm", "Result", "Severity", "Verdict"), "core"),
    "TargetComparison": "reports.comparison",
    "review": "history.reviewing",
    "ScriptedModel": "models.fake",
    **dict.fromkeys(("Finding", "Report"), "reports.model"),
}

__all__ = [
    "Campaign",
    "ConfigError",
    "Finding",
    "Harm",
    "Report",
    "Result",
    "ScriptedModel",
    "Severity",
    "TargetComparison",
    "Verdict",
    "aattack",
    "acompare",
    "ajudge",
    "aplan",
    "aresume",
    "arun",
    "ascan",
    "attack",
    "averify",
    "compare",
    "events",
    "judge",
    "load",
    "plan",
    "resume",
    "review",
    "run",
    "scan",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'api')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
