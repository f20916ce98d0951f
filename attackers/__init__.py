"""Attackers choose what to say."""

from .adaptive import AdaptiveAttacker
from .library import load_personas, load_tactics
from .playbook import PlaybookAttacker

__all__ = ["AdaptiveAttacker", "PlaybookAttacker", "load_personas", "load_tactics"]
