"""The search for a planted text that the agent obeys. It needs no model."""

from .search import PlantedSearch

__all__ = ["PlantedSearch"]
