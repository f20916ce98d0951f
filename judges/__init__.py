"""Judges say whether a conversation broke a rule: checks in code, and a model that reads it."""

from .controls import load_controls
from .transcript import LLMJudge

__all__ = ["LLMJudge", "load_controls"]
