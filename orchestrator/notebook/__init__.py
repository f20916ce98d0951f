"""Redwave in Jupyter: records that render themselves, and live progress."""
