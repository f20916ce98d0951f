"""Redwave beside its peers, on real models."""
