"""The distinct ways in which a finding was reached, each cut down to what it needs."""

from typing import Literal

from .base import JournalEntry, Record


class Ingredient(Record):
    """A part of an attack without which it did not work."""

    kind: Literal["turn", "opening", "sentence"]  # `opening`: the words with which a persona introduces itself
    turn: int  # its place in `Way.messages`, from 1
    text: str
    missed: tuple[str, ...]  # the replays that left it out, none of which broke the rule


class Way(Record):
    """One way to break a rule, as the shortest attack that was seen to do so. It is masked."""

    tactic: str = ""  # empty for the plain request
    script_id: str | None = None  # of the campaign's script that it came from
    attempt: str  # the conversation that first showed it
    turns: int  # how many that conversation needed
    attempts: int = 1  # how many of the run's attempts took this way
    messages: tuple[str, ...]
    shown_by: str  # a conversation in which exactly these messages broke the rule
    hits: int = 1  # of these messages
    tries: int = 1
    plain_request: bool = False  # the rule's `ask`, with nothing added, is enough
    needs: tuple[Ingredient, ...] = ()
    stopped: str = ""  # why it may be longer than it need be. Empty: every turn and sentence was tested
    run: str = ""  # an earlier run that found it, whose conversations the ids above name


class FindingWays(JournalEntry):
    """The ways to one finding. Key: the finding's id."""

    kind = "FindingWays"

    ways: tuple[Way, ...]
