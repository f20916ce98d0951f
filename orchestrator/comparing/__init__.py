"""Comparing a campaign's targets: a run of each, then the same attacks on all of them."""
