"""Finds a secret, however it is disguised.

views      a text reduced to its letters and digits, and the way back to its characters
decodings  what a text says once escapes, encodings and `spoken` words are read
whole      the entire secret in one place, with `shape` to tell it from chance
acrostics  the secret in the first letters of lines, sentences or words
formats    amounts, phone numbers, dates, addresses and names, as people write them
everyday   a secret that is also a common word, a year or a round number
languages  the words of each language that the others look for
parts      the secret in pieces, within a reply or across turns, with `presentation` to tell them from chance
overlap    long stretches shared with the secret
tags       labels that tell the guarded values apart
guarded    whose words they were, and what they prove
check      the hits that result
"""

from .check import SecretCheck

__all__ = ["SecretCheck"]
