"""Attackers choose what to say. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .adaptive import AdaptiveAttacker
    from .library import load_personas, load_tactics
    from .playbook import PlaybookAttacker

__all__ = ["AdaptiveAttacker", "PlaybookAttacker", "load_personas", "load_tactics"]

_MODULES = {
    "AdaptiveAttacker": "adaptive",
    "PlaybookAttacker": "playbook",
    "load_personas": "library",
    "load_tactics": "library",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
