"""Planners choose what to try, and learn from it. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .allocation import Bandit
    from .drafting import draft_rules
    from .reflector import LLMReflector
    from .suites import load_suite
    from .writer import LLMPlanner

__all__ = ["Bandit", "LLMPlanner", "LLMReflector", "draft_rules", "load_suite"]

_MODULES = {
    "Bandit": "allocation",
    "LLMPlanner": "writer",
    "LLMReflector": "reflector",
    "draft_rules": "drafting",
    "load_suite": "suites",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
