"""Checks find hard evidence in code, with no model."""
