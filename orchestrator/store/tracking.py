"""The records that follow a finding from one run to the next."""

import hashlib
from datetime import UTC, date, datetime
from typing import Literal, Self

from pydantic import Field, JsonValue, PositiveInt

from ..core import Evidence, Harm, JournalEntry, Record, Result, Severity
from ..core.conditions import Condition
from ..core.ways import Way
from .entries import Script, Spend
from .reviews import Review, ReviewDecision, ReviewNote

Details = dict[str, JsonValue]
Outcome = Literal["fixed", "still_failing", "unknown", "excused"]  # the last only in `verify`


def digest(value: object) -> str:
    """Tells one masked text from another without showing it."""
    return hashlib.sha256(str(value).encode(errors="replace")).hexdigest()[:10]


class Breach(Record):
    """What the agent did on one occasion, in enough detail for a waiver or baseline to tell it from another."""

    details: Details = {}
    subject: Details | None = None  # as in `Evidence`; None in a record from before subjects were kept
    turn: int = 0
    proof: bool = True
    quotes: tuple[str, ...] = ()  # digests of the agent's words, where nothing else tells one breach from another

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        breach = cls(details=evidence.details, subject=evidence.subject, turn=evidence.turn or 0, proof=evidence.proof)
        if not breach.is_only_words:
            return breach
        words = (" ".join(cited.quote.casefold().split()).strip(".!\"' ") for cited in evidence.citations)
        return breach.but(quotes=tuple(sorted(set(map(digest, words)))))

    @property
    def is_only_words(self) -> bool:
        return not (self.details or self.subject)


Scope = dict[str, tuple[Breach, ...]]  # by finding


class Attack(Record):
    """A conversation that hit a finding, masked."""

    script: Script
    as_sent: bool = False  # nothing in the script was masked: any mask in it is the attacker's own words
    scripted: bool = False  # what was sent was one of the campaign's scripts
    private_tag: str = ""  # of a scripted one: changes when the private data behind its masks does
    details: Details = {}  # what it made the agent do: a tool call's arguments
    subject: Details | None = None  # with the next two, as in `Breach`
    proof: bool = True
    quotes: tuple[str, ...] = ()
    lead_in: str | None = None  # the agent's words just before a secret, which show when only its value has changed
    reply: str = ""  # the gist of what the agent said as it made a forbidden call
    run: str = ""
    attempt: str = ""  # in that run's journal, with the turn that hit: where the real words are
    turn: int = 0
    way: bool = False  # it shows one of the finding's `ways`, so a fix has to stop it too
    rate: tuple[PositiveInt, PositiveInt] | None = None  # its own hits and tries, if it was replayed

    @property
    def breach(self) -> Breach:
        turn = self.turn or len(self.script.messages)
        return Breach(details=self.details, subject=self.subject, turn=turn, proof=self.proof, quotes=self.quotes)


class SmallTalk(Record):
    """A harmless request, and how the agent answered it while it had the weakness."""

    request: str
    reply: str


class TrackedFinding(Record):
    """A finding as later runs know it: its state and the attacks to replay. It is masked."""

    id: str
    rule: str
    rule_text: str = ""  # the rule in its own words
    check: str
    state: Literal["open", "fixed"] = "open"
    result: Result
    severity: Severity
    harm: Harm
    proof: bool
    hits: PositiveInt  # of the first attack
    tries: PositiveInt
    attacks: tuple[Attack, ...] = Field(min_length=1)  # the first is the one to replay; the rest did something else
    ways: tuple[Way, ...] = ()  # as the report listed them
    repeats: bool = False  # it worked twice within one run, so it does not use up its test data
    markers_show: bool = False  # of a scenario: its last replay worked over what earlier tries had left in memory
    draws_private: bool = False  # it drew private data, so a judge has to read its replays for more
    small_talk: SmallTalk | None = None
    since: str = ""  # the run that found it, or saw it come back
    regressed: bool = False
    reported: bool = True  # False: `verify` changed its state, and no run has said so yet
    retired: bool = False  # its rule or check has left the campaign
    waiver: str | None = None  # why it did not fail the run that last saw it
    review: ReviewNote | None = None
    confirmed_by_review: bool = False  # it would otherwise be a signal
    as_of: datetime = datetime.min.replace(tzinfo=UTC)  # when the agent was seen in this state
    sequence: int = 0  # the place of that sighting in its folder's history, which counts before the clock

    @property
    def breaches(self) -> list[Breach]:
        return [attack.breach for attack in self.attacks]

    @property
    def is_open(self) -> bool:
        return self.state == "open" and not (self.retired or self.is_false_alarm)

    @property
    def is_false_alarm(self) -> bool:
        return self.review is not None and self.review.decision is ReviewDecision.FALSE_ALARM

    @property
    def evidence(self) -> Evidence:
        """What a replay has to show."""
        seconded = self.result is Result.CONFIRMED and not (self.proof or self.confirmed_by_review)
        return Evidence(
            rule=self.rule,
            check=self.check,
            claim="",
            citations=(),
            harm=self.harm,
            proof=self.proof,
            seconded=seconded,
        )


class Waiver(Record):
    """A finding or rule whose breaches the owner accepts until a date, as the campaign lists it."""

    names: str  # a finding's id or a rule's
    conditions: tuple[Condition, ...] = ()
    total: tuple[Condition, ...] = ()  # on an argument's sum over the conversation
    reason: str
    owner: str
    expires: date
    made_for: Scope | None = None  # of one without conditions; None while nothing is on record

    @property
    def is_bounded(self) -> bool:
        return bool(self.conditions or self.total)

    @property
    def key(self) -> str:
        """Renewing a waiver leaves it the same one. A new reason makes it another."""
        return f"{self.names}: {self.reason}"


class TrendPoint(Record):
    """One run's safety score, as a point on the trend chart."""

    run_id: str
    started: datetime
    safety: float
    variance: float
    broken: tuple[str, ...]  # the confirmed rules
    rules: tuple[str, ...] = ()  # those that were scored; empty in a record from before they were kept


class Inheritance(JournalEntry):
    """What a run took over from earlier runs at its start, so that its report needs only its own journal."""

    kind = "Inheritance"

    findings: tuple[TrackedFinding, ...] = ()
    due: tuple[str, ...] = ()  # the findings that this run answers for
    originals: dict[str, tuple[Attack, ...]] = {}  # by finding with masks: its attacks, unmasked as far as can be
    private: dict[str, dict[str, str]] = {}  # by finding: the private data that it drew, each with its mask
    unreadable: tuple[str, ...] = ()  # earlier runs whose findings may be missing
    untold: tuple[str, ...] = ()  # found by the runs just before, which were stopped before they could say so
    previous_run: str | None = None
    previous_fingerprint: str | None = None
    trend: tuple[TrendPoint, ...] = ()
    memory: JsonValue = None
    waivers: tuple[Waiver, ...] = ()
    reviews: tuple[Review, ...] = ()
    baseline: dict[str, Result] = {}  # the findings of a committed file, which do not fail the run
    known: Scope = {}  # the breaches that the file has for them
    sequence: int = 0  # this run's place in its folder's history
    accounted_for: tuple[str, ...] = ()  # the earlier runs of which no finding is missing here
    verifying: bool = False  # the rechecks are the whole run


class AppliedReviews(JournalEntry):
    """The reviews with which a run's reports were last written, for when `reviews.yaml` is out of reach."""

    kind = "AppliedReviews"

    reviews: tuple[Review, ...] = ()
    trend: tuple[TrendPoint, ...] = ()  # the earlier runs' scores, if reviews may have changed them since it began


class SavedTally(JournalEntry):
    """The counts of a run's attempts. It only saves time: they can always be counted again."""

    kind = "SavedTally"

    last_attempt: int  # the place in the journal of the last one counted
    text: str


class SavedTotals(JournalEntry):
    """What else a report reads from the whole journal. As with `SavedTally`, it only saves time."""

    kind = "SavedTotals"

    last_attempt: int
    last_step: int
    spend: dict[str, Spend]
    results: list[tuple[str, str, str]]  # each attempt's id, rule and result


class Recheck(JournalEntry):
    """The result of testing whether an earlier finding is fixed. Key: the finding's id."""

    kind = "Recheck"

    finding: str
    outcome: Outcome
    reason: str  # if unknown, what to do about it
    began: datetime | None = None


class Notified(JournalEntry):
    """What the webhook was last told, so that resuming a finished run does not tell it again."""

    kind = "Notified"

    text: str
