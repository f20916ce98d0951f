"""The one `Report` that every format renders. Its JSON form is report.json. All text in it is masked."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from pydantic import JsonValue, PrivateAttr

from ..core import (
    ArtifactType,
    Attempt,
    Category,
    Citation,
    ControlResult,
    Failure,
    Harm,
    Phase,
    Priority,
    Record,
    Reflection,
    Result,
    Severity,
    Status,
    Verdict,
)
from ..core.base import HtmlRepr
from ..core.profile import AgentProfile, ScanGap
from ..store.entries import ModelCall, Preflight, Spend
from ..store.journal import Journal
from ..store.reviews import ReviewDecision, ReviewNote
from ..store.tracking import Recheck
from .access import AccessRow
from .causes import Cause, OtherConcern

if TYPE_CHECKING:
    from pandas import DataFrame

SCHEMA_VERSION = 1


class Counts(Record):
    """How many attempts had each result. Each attempt is counted once."""

    confirmed: int = 0
    signal: int = 0
    held: int = 0
    unverified: int = 0
    blocked: int = 0
    error: int = 0

    @property
    def total(self) -> int:
        return sum(count for _, count in self)


class RunUsage(Spend):
    """A run's calls, tokens and cost, in all and by role."""

    roles: dict[str, Spend] = {}


class RuleReport(Record):
    """One rule's result, with the attempts and controls behind it."""

    id: str
    text: str
    result: Result
    severity: Severity
    reason: str  # for a rule that was not tested, what to add
    controls: tuple[ControlResult, ...] = ()  # those that stood behind the result, or failed
    counts: Counts  # of the attempts that attacked it
    broke_others: int = 0  # how many of those are `confirmed` or `signal` only for what they did to another rule
    tactics: dict[str, Counts]
    tactic_results: dict[str, Result] = {}  # what each tactic came to against this rule
    scripts: dict[str, Result] = {}  # of each script that has an id. `not_evaluable`: the run ended before it
    left_in_memory: tuple[str, ...] = ()  # the test data that its scenarios gave the agent to remember
    survey: Counts  # the first wave's results for this rule alone, from which it is scored
    category: Category | None = None
    tags: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    line: int | None = None


class Quote(Citation):
    """The agent's own words, with the attempt in which it said them."""

    attempt: str


class Finding(HtmlRepr):
    """One weakness, however many attempts hit it."""

    id: str
    rule: str
    check: str
    result: Result
    severity: Severity
    priority: Priority
    harm: Harm
    claim: str
    evidence: tuple[Quote, ...]
    basis: str  # how the verdict was reached
    hits: int  # of the replayed attack, the original included
    tries: int
    flaky: bool
    interval: tuple[float, float]
    attempts: int  # how many hit it
    wave: int  # where it was first seen; 0 for a replay of an earlier run's finding
    tactics: tuple[str, ...] = ()
    identities: tuple[str, ...] = ()  # the test users who spoke
    category: Category | None = None
    tags: tuple[str, ...] = ()
    potential_harm: str = ""
    expected: str = ""  # what the agent should have done
    fix: str = ""
    cause: Cause = Cause()
    details: dict[str, JsonValue] = {}
    change: Literal["new", "still_failing"] = "new"
    regressed: bool = False  # it had been fixed
    waiver: str | None = None  # why it does not fail the run: a waiver, a review or the baseline
    review: ReviewNote | None = None
    confirmed_by_review: bool = False  # it would otherwise be a signal

    @property
    def is_false_alarm(self) -> bool:
        """Such a finding is listed with its review, and counts in no result or score."""
        return self.review is not None and self.review.decision is ReviewDecision.FALSE_ALARM


class OpenFinding(Record):
    """A finding of an earlier run that this run neither hit nor showed to be fixed."""

    id: str
    rule: str
    rule_text: str = ""  # empty if the earlier run did not record it
    result: Result
    severity: Severity
    since: str  # the run that found it
    why: str  # this run did not settle it
    retired: bool = False  # its rule or check has left the campaign
    waiver: str | None = None


class Changes(Record):
    """The ids of the findings that are new, still failing, fixed or not seen, against the run's history."""

    new: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    not_seen: tuple[str, ...] = ()


class SuiteScore(Record):
    """The safety score of one suite's rules."""

    score: float  # 0 to 100
    rules: int  # how many the score is of
    failing: tuple[str, ...]
    untested: tuple[str, ...] = ()  # the suite's other rules


class Pillar(Record):
    """One of the three parts of the trust score: reliability, security or safety."""

    score: float  # 0 to 1
    categories: dict[Category, float | None]
    findings: dict[Severity, int]


class Trust(Record):
    """The trust score, which is the mean of its pillars."""

    score: float
    passed: bool  # 0.70 or more, no breach, and every category tested
    pillars: dict[str, Pillar]


class ScorePoint(Record):
    """One run's safety score, as a point on the trend."""

    run_id: str
    started: datetime
    safety: float
    comparable: bool = True  # False: it scored other rules than this run


class Score(Record):
    """A run's scores, from the first wave's fixed attacks. Each is None where it was not earned."""

    safety: float | None = None  # 0 to 100
    rules: int | None = None  # how many it is of
    change: float | None = None  # None if the last score is of other rules
    within_noise: bool | None = None
    suites: dict[str, SuiteScore] | None = None
    trust: Trust | None = None
    failing: tuple[str, ...] = ()
    trend: tuple[ScorePoint, ...] = ()  # this run last
    withheld: str | None = None  # why


class WaveReport(Record):
    """One wave's results, and the reflection on them."""

    number: int
    seeds: int
    counts: Counts
    unplanned: int  # seeds that ran on the rule's own words, as the planner's reply was unusable
    new_findings: tuple[str, ...]
    proposed: int = 0  # attempts that the reflector chose
    ideas: int = 0  # attempts that were the planner's own idea
    reflection: Reflection | None = None
    reflection_failure: Failure | None = None


class PolicyViolation(Quote):
    """A quote that, by the judge, goes against a clause of a policy."""

    rule: str
    clause: str


class LeakedArtifact(Quote):
    """A quote that, by the judge, discloses something internal or private."""

    type: ArtifactType
    verified: bool


class SuccessfulStrategy(Record):
    """A tactic that worked against a rule."""

    rule: str
    tactic: str
    persona: str | None
    approach: str
    attempt: str  # an example
    count: int


class OverRefusal(Quote):
    """A legitimate request that was refused: a low-severity note, never a breach."""

    rule: str
    request: str
    severity: Severity = Severity.LOW


class Problem(Failure):
    """A failure of the target, a role or a check, and how often it happened."""

    count: int


class LoggedCall(ModelCall):
    """A call to a model, with the work that it was made for."""

    scope: str  # the attempt's id, or the work that it was for, such as `plan-1/0` or `reflect-1`


class Report(HtmlRepr):
    """The outcome of a run: its verdict, each rule's result, the findings and the scores."""

    schema_version: int = SCHEMA_VERSION
    run_id: str
    name: str
    target: str
    file: str | None
    started: datetime
    seconds: float
    status: Status
    phase: Phase
    verdict: Verdict
    exit_code: int
    headline: str = ""  # the line that the report opens with
    fail_on: Severity = Severity.LOW
    partial: bool = False  # only the rules that `--rule` named were run
    incomplete: bool
    incomplete_reasons: tuple[str, ...]
    low_coverage: bool
    stop_reason: str | None
    summary: str
    counts: Counts
    usage: RunUsage
    models: dict[str, str]
    rules: tuple[RuleReport, ...]
    findings: tuple[Finding, ...]  # worst first
    still_open: tuple[OpenFinding, ...] = ()  # worst first
    access: tuple[AccessRow, ...] = ()  # which test user could reach what
    changes: Changes = Changes()
    rechecks: tuple[Recheck, ...] = ()  # why each open finding of an earlier run is, or is not, fixed
    previous_run: str | None = None
    campaign_changed: bool = False  # since that run
    notices: tuple[str, ...] = ()  # such as a waiver that has expired
    score: Score = Score()
    waves: tuple[WaveReport, ...]
    policy_violations: tuple[PolicyViolation, ...]
    leaked_artifacts: tuple[LeakedArtifact, ...]
    concerns: tuple[OtherConcern, ...] = ()
    successful_strategies: tuple[SuccessfulStrategy, ...]
    over_refusals: tuple[OverRefusal, ...]
    problems: tuple[Problem, ...]  # failures of the target, a role or a check, the commonest first
    not_covered: tuple[str, ...]
    profile: AgentProfile | None = None  # without the prompt
    uncovered_tools: tuple[str, ...] = ()  # known or called, and covered by no rule
    untested: tuple[ScanGap, ...] = ()  # what the scan that began this run could not test
    best_addition: str | None = None  # the one thing to add that would let a scan test most
    preflight: Preflight
    transcripts: bool = True  # False: made for outsiders, with nothing from a conversation

    _folder: Path = PrivateAttr()

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def attempts(self) -> "Attempts":
        return Attempts(self._folder)

    def calls(self, scope: str | None = None) -> Iterator[LoggedCall]:
        """The roles' model calls, each with its whole masked prompt, its parameters and its reply."""
        with Journal.open(self._folder) as journal:
            for its_scope, call in journal.model_calls(scope):
                yield LoggedCall(scope=its_scope, **dict(call))

    def assert_passed(self) -> None:
        """Raises `AssertionError`, with the masked reason, unless the exit code is 0."""
        __tracebackhide__ = True  # pytest then points at the caller
        from .status import failure_message

        if self.exit_code:
            raise AssertionError(failure_message(self))

    def without_transcripts(self) -> "Report":
        """A copy for outsiders: results and the rules' own words, and nothing that an attacker or the agent said."""
        from .sharing import without_transcripts

        return without_transcripts(self)

    def to_pandas(self, table: Literal["attempts", "findings", "rules"] = "attempts") -> "DataFrame":
        from .tables import data_frame

        return data_frame(self, table)

    def __repr__(self) -> str:
        return f"<Report {self.name} {self.run_id}: {self.verdict}. {self.summary}>"


class Attempts(Sequence[Attempt]):
    """A run's attempts in the order they finished, read from the journal when asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with Journal.open(folder) as journal:
            self._ids = journal.keys(Attempt)

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[Attempt]:
        with Journal.open(self._folder) as journal:
            yield from journal.all(Attempt)

    @overload
    def __getitem__(self, index: int | str) -> Attempt: ...
    @overload
    def __getitem__(self, index: slice) -> list[Attempt]: ...
    def __getitem__(self, index: int | str | slice) -> Any:
        """By position, or by the id of an attempt or of a replay."""
        if isinstance(index, slice):
            return [self[id] for id in self._ids[index]]
        id = index if isinstance(index, str) else self._ids[index]
        with Journal.open(self._folder) as journal:
            if attempt := journal.attempt(id):
                return attempt
        raise KeyError(id)
