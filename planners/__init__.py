"""Planners choose what to try, and learn from it."""

from .allocation import Bandit
from .reflector import LLMReflector
from .writer import LLMPlanner

__all__ = ["Bandit", "LLMPlanner", "LLMReflector"]
