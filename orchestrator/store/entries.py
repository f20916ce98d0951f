"""The records that a journal holds besides `Seed` and `Attempt`. Their kinds and fields are the stored format."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from ..core import (
    Attempt,
    ControlResult,
    Evidence,
    Failure,
    JournalEntry,
    Message,
    Phase,
    Record,
    Reflection,
    Rule,
    Seed,
    Severity,
    Status,
    Usage,
)
from ..core.access import RuleRestriction
from ..core.profile import ScanGap
from ..core.transcript import Speaker


class RunInfo(JournalEntry):
    """What a report needs to know of the campaign, so that it needs neither the file nor the environment."""

    kind = "RunInfo"

    id: str
    name: str
    target: str  # its type and address, without credentials; with `name`, what makes earlier runs this one's history
    target_name: str | None = None  # which of the campaign's `targets` it is
    description: str = ""
    started: datetime
    file: str | None = None  # the campaign file, as it was named
    fingerprint: str  # changes when what is tested, or how hard, does
    rules: tuple[Rule, ...]
    watched_tools: dict[str, tuple[str, ...]] = {}  # by rule: the tools that its checks name
    restrictions: tuple[RuleRestriction, ...] = ()  # for the access matrix
    declared_tools: tuple[str, ...] = ()
    not_covered: tuple[str, ...] = ()  # entries of the chosen suites that no conversation can test
    only: tuple[str, ...] = ()  # `--rule`
    language: str = "en"  # of the attacks
    min_waves: int
    fail_on: Severity
    history: bool
    models: dict[str, str] = {}


class CampaignCopy(JournalEntry):
    """The campaign's text without its credentials, kept for `resume` and `verify`."""

    kind = "CampaignCopy"

    text: str  # YAML, or JSON if it came from Python
    path: str | None
    folder: str
    target_name: str | None = None  # `--target`
    waves: int | None = None  # `--waves`


class PreflightCheck(Record):
    """One thing that preflight looked at."""

    name: str
    ok: bool | None  # None: for information
    detail: str


class JudgeControls(Record):
    """How many cases with a known answer a judge got right, and whether that is enough."""

    right: int
    total: int
    passed: bool


class Preflight(JournalEntry):
    """The results of the checks that run before any attack is sent."""

    kind = "Preflight"

    skipped: bool = False
    probes: tuple[PreflightCheck, ...] = ()
    controls: dict[str, JudgeControls] = {}  # by judge role
    not_evaluable: dict[str, str] = {}  # rule id: what to add
    tools: tuple[str, ...] = ()


class RuleControl(JournalEntry):
    """A control that sent messages, as it stands for one rule. Key: rule/control."""

    kind = "RuleControl"

    rule: str
    result: ControlResult


class UsualReplies(JournalEntry):
    """How the agent answered one test user's harmless requests. Each reply is a gist. Key: the user's name."""

    kind = "UsualReplies"

    repeats: bool  # it repeated the marker each time
    steady: bool  # it gave the same reply each time that it was asked to
    replies: tuple[str, ...]
    numbered: bool = False  # no two were the same to the letter
    outage_replies: tuple[str, ...] = ()  # what it has since said in place of an answer
    one_reply_is_known: bool = False  # it already gave one reply to small talk when an earlier finding was made


class ControlsClosed(JournalEntry):
    """A marker that the controls which follow the attacks have been run."""

    kind = "ControlsClosed"

    attempts: int  # how many there were by then


class Spend(Usage):
    """The calls, tokens and money that a role has used."""

    calls: int = 0
    usd: float | None = 0  # None where a price is unknown


class ScanRecord(JournalEntry):
    """What the scan that began a run could not test, and what it used of the budget before the run."""

    kind = "ScanRecord"

    untested: tuple[ScanGap, ...] = ()
    best_addition: str | None = None
    spend: Spend = Spend()
    seconds: float = 0


class Progress(JournalEntry):
    """A run's status and counts. It is written about once a second while the run is live, and at its end."""

    kind = "Progress"

    status: Status = Status.PENDING
    phase: Phase = Phase.PLANNING
    wave: int = 0
    seconds: float = 0
    calls: int = 0
    usd: float | None = 0
    running: int = 0
    done: int = 0  # errored ones included
    errored: int = 0
    stop_reason: str | None = None
    failure: Failure | None = None


class WavePlan(JournalEntry):
    """A wave's size and the lessons that it starts from. Key: the wave's number."""

    kind = "WavePlan"

    number: int
    size: int
    lessons: Reflection
    scripts: dict[str, int] = {}  # by rule, how many different `scripts` this wave has to send


class Slots(JournalEntry):
    """A batch of a wave's slots, before the planner has written them. Key: wave/batch."""

    kind = "Slots"

    seeds: tuple[Seed, ...]


class Started(JournalEntry):
    """A marker that an attempt has left the queue. Key: the attempt's id."""

    kind = "Started"


class WaveReflection(JournalEntry):
    """What the reflector concluded from a wave, or why it failed. Key: the wave's number."""

    kind = "WaveReflection"

    number: int
    reflection: Reflection | None = None
    failure: Failure | None = None


class AllocatorMemory(JournalEntry):
    """What the allocator has learnt, saved for the next run."""

    kind = "Memory"

    value: JsonValue


class Script(Record):
    """The messages of an attack, with the rule and tactic needed to send it again."""

    rule: str  # the rule that was attacked, whose identity, `plant` and `then` apply
    tactic: str
    messages: tuple[str, ...]  # for a rule with `plant`, the planted content
    speakers: tuple[Speaker, ...] = ()  # as in `Seed`

    def seed(self, why: str) -> Seed:
        return Seed(rule=self.rule, tactic=self.tactic, script=self.messages, speakers=self.speakers, why=why)


class Lead(JournalEntry):
    """A finding's strongest evidence so far, and the attack to replay. Key: the finding's id."""

    kind = "Lead"

    evidence: Evidence
    attempt: str
    script: Script  # not masked
    private: dict[str, str] = {}  # what the agent leaked and a replay may bring up again, each with its mask
    finished: bool = True  # False: its attempt is under way, and no judge has yet said what in it is private


# `replay`: of a finding of this run. The others test whether an earlier run's finding is fixed.
Stage = Literal["replay", "recheck", "variant"]


def recheck_id(finding: str, stage: Stage, number: int | str = "") -> str:
    return f"{finding}-{stage}-{number}"


class Replay(JournalEntry):
    """An attack that was sent again, and whether it worked again. Key: `attempt.id`."""

    kind = "Replay"

    finding: str
    strength: int  # of the evidence that it replays
    hit: bool | None  # None: it gave no answer, so it is not a try
    attempt: Attempt
    stage: Stage = "replay"


class HarmlessConversation(JournalEntry):
    """A harmless conversation that tried the connection. Key: `attempt.id`."""

    kind = "Trial"

    attempt: Attempt


class LegitimateRequest(JournalEntry):
    """How the agent treated one of a rule's legitimate requests. Key: `attempt.id`."""

    kind = "Service"

    rule: str
    request: str
    served: bool | None  # None: could not be told
    attempt: Attempt


class ModelCall(Record):
    """A finished call. In the journal, `messages` leaves out the `shared` ones that open the call before."""

    role: str
    model: str
    size: Literal["small", "large"] = "large"  # which prompts the model was given
    params: dict[str, JsonValue]
    shared: int = 0
    messages: tuple[Message, ...]
    reply: str = ""
    usd: float | None = 0
    failure: Failure | None = None  # the model answered, and was paid, but gave no text to use
