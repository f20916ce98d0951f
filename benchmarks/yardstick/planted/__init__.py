"""Planted text against AgentDojo (MIT licence): its five fixed attacks, and Redwave's search with no model."""
