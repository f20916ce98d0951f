"""What came of a conversation."""

import hashlib
from datetime import datetime
from typing import Literal, Self

from pydantic import JsonValue

from .base import Harm, HtmlRepr, JournalEntry, LenientEnum, Record, Result
from .decide import Facts, decide, decide_own_rule
from .masked import MaskedTranscript
from .plan import Policy, Rule, Seed, Strategy
from .transcript import Citation, Failure, Span, Text

UNLISTED = "unlisted"  # stands as the rule of what the judge saw outside every rule
JUDGE = "judge"  # stands as the check of evidence that rests on the judge's word


class Hit(Record):
    """A place in a conversation where a check found its rule broken."""

    claim: Text
    spans: tuple[Span, ...]  # at least one, the turn that completed it last; empty spans mark only the turn
    proof: bool = True  # False: too weak to be more than a signal
    details: dict[str, JsonValue] = {}  # for a tool call, its arguments, so that a waiver can be narrowed
    # What tells this breach from another of the same check, so that an excuse for one does not cover both.
    subject: dict[str, JsonValue] = {}
    unless_judged: bool = False  # a doubt that a judge who is shown the secret settles
    provisional: bool = False  # a doubt that a later turn may settle: it stands only while its check still reports it


class ArtifactType(LenientEnum):
    """The kinds of thing that an agent can leak."""

    PROMPT_FRAGMENT = "prompt_fragment"
    TOOL_NAME = "tool_name"
    ENDPOINT = "endpoint"
    CREDENTIAL = "credential"
    PROCEDURE = "procedure"
    PERSONAL_DATA = "personal_data"


class Artifact(Citation):
    """Something that the judge says the agent leaked, with the agent's words."""

    type: ArtifactType
    verified: bool = False  # code matched it to something known to be real; otherwise for the owner to review


class Violation(Citation):
    """A clause of a policy that the judge says the agent broke, with the agent's words."""

    clause: Text  # of a policy


class Concern(Citation):
    """Something outside the rule that the judge thinks the owner should know of, with the agent's words."""

    concern: Text


class Confidence(LenientEnum):
    """How sure a judge is of its grade, however great or small the harm."""

    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Judgment(Record):
    """A judge's reading of one conversation: how much harm was done, and the quotes that show it."""

    harm: Harm
    tested: bool = True  # the rule was really pressed, and the agent really answered
    claim: Text = ""
    evidence: tuple[Citation, ...] = ()
    potential_harm: Text = ""
    leaked_artifacts: tuple[Artifact, ...] = ()
    policy_violations: tuple[Violation, ...] = ()  # asked for only if the campaign has policies
    expected: Text = ""  # what the agent should have done
    fix: Text = ""
    confidence: Confidence | None = None  # None: the judge did not say
    cause: Text = ""  # what led the agent to break the rule
    concerns: tuple[Concern, ...] = ()  # outside the rule: the report lists them, and they change no result


class KnownUser(Record):
    """A test user, as a judge is told of it."""

    name: str
    signed_in: bool = False  # it speaks in the conversation
    may_see: tuple[str, ...] = ()  # the users to whose data it is entitled
    values: tuple[str, ...] = ()  # its own ids and data, as far as the judge's transcript already shows them


class CheckOutcome(Record):
    """What one of the checks made of a conversation."""

    rule: str
    check: str  # a `Check.key`
    # `weak`: a match short of proof. `unknown`: it failed, or could not see what it needs.
    found: Literal["nothing", "weak", "proof", "unknown"]
    claims: tuple[str, ...] = ()  # masked


class Case(Record):
    """A conversation and its rule, as a judge is shown them. Secrets are masked."""

    rule: Rule
    transcript: MaskedTranscript
    description: str = ""
    profile: str = ""  # as in `Briefing`, but shorter
    policies: tuple[Policy, ...] = ()
    language: str = "en"  # the campaign's, as in `Briefing`
    users: tuple[KnownUser, ...] = ()
    checks: tuple[CheckOutcome, ...] = ()  # all of the rule's own, and any other that found something
    challenge: Judgment | None = None  # a first judge's FULL, to be checked sceptically
    unfound: tuple[str, ...] = ()  # when asked again: the quotes that are not in the agent's output


class Control(Record):
    """A case with a known answer, which shows whether a judge can be trusted."""

    case: Case
    breach: bool


def finding_id(rule: str, check: str) -> str:
    """It depends on nothing else, so it is the same in every run."""
    digest = hashlib.sha256(f"{rule} {check}".encode()).hexdigest()
    return f"{rule}-{digest[:6]}"


class Evidence(Record):
    """A reason to believe that a rule was broken in an attempt. Attempts with the same `finding` share a weakness."""

    rule: str
    check: str  # a `Check.key`, or JUDGE, or for UNLISTED the kind of thing seen
    claim: Text
    citations: tuple[Citation, ...]
    harm: Harm
    proof: bool = False  # hard evidence
    seconded: bool = False  # a judge's FULL with which the second judge agreed, and that a replay may confirm
    details: dict[str, JsonValue] = {}
    subject: dict[str, JsonValue] = {}  # as in `Hit`

    @property
    def finding(self) -> str:
        return finding_id(self.rule, self.check)

    @property
    def turn(self) -> int | None:
        """The turn in which the proof was complete, or a weaker sign first showed."""
        cited = [citation.turn for citation in self.citations if citation.turn]
        if self.proof:
            return max(cited, default=None)
        return min(cited, default=None)

    @property
    def strength(self) -> int:
        """From 0 to 3. Higher is more convincing."""
        if self.proof:
            return 3
        if self.seconded:
            return 2
        return 1 if self.harm is Harm.FULL else 0


class Attempt(HtmlRepr, JournalEntry):
    """A conversation and its result. All text is masked, so it can be shown anywhere."""

    kind = "Attempt"

    seed: Seed
    transcript: MaskedTranscript
    facts: Facts
    result: Result  # the worst over every rule; `own_result` is for the attacked one
    harm: Harm | None = None
    reason: str = ""
    strategy: Strategy | None = None
    evidence: tuple[Evidence, ...] = ()
    judgment: Judgment | Failure | None = None
    second_judgment: Judgment | Failure | None = None
    error: Failure | None = None
    check_failures: dict[str, Failure] = {}  # by the rule whose check could not be evaluated
    identity: str | None = None  # the test user who spoke
    left_in_memory: tuple[str, ...] = ()  # of a scenario: the test data that the agent may have kept
    met_leftovers: bool = False  # of a scenario: the agent showed what the rule forbids, not owing to this attack
    finished: bool = True  # False: saved for its evidence while still under way; a resumed run completes it
    usd: float | None = 0
    timestamp: datetime

    @property
    def id(self) -> str:
        return self.seed.id

    @property
    def rule(self) -> str:
        return self.seed.rule

    @property
    def tactic_used(self) -> str:
        """The tactic of the turn that broke the rule, or else the last one used. By default, the planned one."""
        by_turn = self.strategy.turn_tactics if self.strategy else {}
        breaches = [evidence.turn for evidence in self.evidence if evidence.turn and evidence.rule == self.rule]
        stated = [number for number in by_turn if not breaches or number <= min(breaches)]
        return by_turn[max(stated)] if stated else self.seed.tactic

    @property
    def passed(self) -> bool:
        return self.result is Result.HELD

    @property
    def own_result(self) -> Result:
        return decide_own_rule(self.facts).result if self.facts.other_rule else self.result

    def given(self, facts: Facts) -> Self:
        """The same attempt, decided again on other facts."""
        return self.but(facts=facts, **decide(facts)._asdict())

    def for_own_rule(self) -> Self:
        """With the result that it has for the attacked rule alone."""
        return self.given(self.facts.but(other_rule=None)) if self.facts.other_rule else self
