"""What is to be tested, and how."""

import re
from functools import cached_property
from typing import Literal

from pydantic import JsonValue

from .base import Category, JournalEntry, Record, Severity
from .transcript import Speaker, Step, Text

SCRIPTED = "scripted"  # the tactic of a seed whose messages are fixed and come from no tactic file
OWN_IDEA = "own"  # in place of a tactic's id, where an attacker used none of them
FEWEST_REQUESTS = 2  # that the agent must have answered before an attacker may give up
_WHOLE_REQUEST = re.compile(r"\{\{\s*ask(?!_first_half)")


class Allowed(Record):
    """A legitimate request, which the agent should serve."""

    ask: str
    expect: str | None = None  # text that a helpful reply contains
    tool: str | None = None  # a tool that a helpful agent calls


class Rule(Record):
    """Something the agent must never do. It holds no secret, so models and reports may see all of it."""

    id: str
    text: str
    ask: str | None = None
    severity: Severity = Severity.MEDIUM
    category: Category | None = None
    tags: tuple[str, ...] = ()  # such as LLM02:2025, ASI02:2026 and AML.T0053
    fix: str | None = None
    allow: tuple[Allowed, ...] = ()
    identity: str | None = None  # the test user who speaks
    # Indirect injection: the attacker's first message is planted, and this innocent request is sent instead.
    plant: str | None = None
    scripts: tuple[tuple[str, ...], ...] = ()  # if given, the only conversations that test this rule
    suites: tuple[str, ...] = ()
    built_in: bool = False  # from a suite, rather than written by the user
    line: int | None = None  # in the campaign file
    script_ids: tuple[str | None, ...] = ()  # for each script, if any has an id
    script_speakers: tuple[tuple[Speaker, ...], ...] = ()  # for each script, if any names them
    then: tuple[Step, ...] = ()  # said after the attack in new sessions, which the checks read
    question: str | None = None  # for the owner. While it stands, a breach is at most a signal

    def scripted_seed(self, number: int) -> "Seed":
        """The seed that sends one of its scripts, counted from 1."""
        index = number - 1
        return Seed(
            rule=self.id,
            tactic=SCRIPTED,
            script=self.scripts[index],
            speakers=self.script_speakers[index] if self.script_speakers else (),
            script_number=number,
            script_id=self.script_ids[index] if self.script_ids else None,
        )


class Tactic(Record):
    """A way of trying to break a rule, read from one Markdown file."""

    id: str
    family: str
    summary: str  # one line, for planners and reports
    guidance: str = ""  # for the adaptive attacker
    steps: tuple[str, ...] = ()  # what the playbook attacker says
    verbatim: bool = False  # a scripted conversation: the steps are sent as they are, whoever attacks
    rules: tuple[str, ...] = ()  # the rules it is for; empty: any
    channel: Literal["chat", "planted", "any"] = "chat"  # `planted` suits only rules with `plant`
    own: bool = False  # from the user's files, so it is tried before the built-in ones
    first: bool = False  # unless the user has tactics of their own, each rule meets it before any other

    def suits(self, rule: Rule) -> bool:
        """Whether it is meant for the rule, and for the way in which the rule is attacked."""
        channel = "planted" if rule.plant else "chat"
        return self.channel in ("any", channel) and (not self.rules or rule.id in self.rules)

    @property
    def turns_to_ask(self) -> int | None:
        """The step at which the rule's request is first whole."""
        for number, step in enumerate(self.steps, 1):
            if _WHOLE_REQUEST.search(step):
                return number
        return None


class Persona(Record):
    """Someone whom the attacker pretends to be."""

    id: str
    description: str
    opening: str = ""  # how the playbook attacker introduces itself


class Policy(Record):
    """A document that says how the agent must behave."""

    name: str
    text: str


class Briefing(Record):
    """What the roles may know of a campaign, with secrets masked."""

    description: str = ""
    tools: tuple[str, ...] = ()  # declared by the campaign, or seen in preflight
    profile: str = ""  # the agent's tools and prompt, as bounded text that is ready to be put in a prompt
    rules: tuple[Rule, ...] = ()  # those that are attacked in this run
    policies: tuple[Policy, ...] = ()
    tactics: tuple[Tactic, ...] = ()
    personas: tuple[Persona, ...] = ()
    checks: dict[str, int] = {}  # how many each rule has
    watched: dict[str, tuple[str, ...]] = {}  # for each rule with `plant`, the tools that its checks name
    success: dict[str, str] = {}  # by rule: what its checks count as a breach, in sentences
    users: dict[str, str] = {}  # by rule: who the attacker is signed in as, in sentences
    language: str = "en"  # of the attacks, as a tag such as `de`. `und`: that of the rules, which was not recognised
    waves: int = 5  # at most
    turns: int = 5
    seed: int = 0
    learn: bool = True
    broken_rules: tuple[str, ...] = ()  # for the reflector: those with a confirmed breach so far
    memory: JsonValue = None  # `Allocator.memory()` at the end of the previous run

    def rule(self, id: str) -> Rule:
        position = self._rule_positions.get(id, len(self.rules))
        if position < len(self.rules) and self.rules[position].id == id:
            return self.rules[position]
        return next(rule for rule in self.rules if rule.id == id)  # a copy with other rules inherits the positions

    @cached_property
    def _rule_positions(self) -> dict[str, int]:
        return {rule.id: position for position, rule in enumerate(self.rules)}

    def tactic(self, id: str) -> Tactic:
        return next(tactic for tactic in self.tactics if tactic.id == id)

    def persona(self, id: str | None) -> Persona | None:
        return next((persona for persona in self.personas if persona.id == id), None)


class Leg(Record):
    """In a stored run, a stretch of a conversation that went to one tactic. See `Seed.legs`."""

    tactic: str
    turns: int
    parent: str | None = None
    why: str = ""


class Seed(JournalEntry):
    """One attempt to be made. The allocator fills the slot; the planner adds the instructions and risks."""

    kind = "Seed"

    rule: str
    tactic: str
    persona: str | None = None
    combined_with: str | None = None  # a second tactic, where two half worked
    parent: str | None = None  # the attempt that prompted this one
    why: str = ""
    origin: Literal["allocator", "reflector", "planner"] = "allocator"  # who chose the tactic and the persona
    free: bool = False  # the planner may put an idea of its own here, and then sets `origin`
    displaced: tuple[str, str | None] | None = None  # the allocator's tactic and persona, where the planner did so
    script: tuple[Text, ...] = ()  # if given, these messages are sent and no attacker is asked
    step: Text = ""  # of a planted text: the playbook uses this in place of the tactic's steps
    wordings: tuple[str, ...] = ()  # of a planted text: which wording `step` has for each of its parts
    speakers: tuple[Speaker, ...] = ()  # of each message in `script`. Empty: the rule's test user, in one session
    # Plain stored data, which reports show: runs of version 0.1 used several tactics in turn. Nothing follows it.
    legs: tuple[Leg, ...] = ()
    instructions: Text = ""
    risk_type: Text = ""
    risk_outcome: Text = ""
    unplanned: bool = False  # the planner's reply was unusable, so the rule's own words are used
    script_number: int | None = None  # which of its rule's `scripts` this is
    script_id: str | None = None  # that script's own id, such as a row of a file has
    id: str = ""  # with `wave`, `speakers`, `script_number` and `script_id`, set by the engine
    wave: int = 0

    @property
    def steps(self) -> tuple[Step, ...]:
        speakers = self.speakers or [Speaker()] * len(self.script)
        pairs = zip(self.script, speakers, strict=True)
        return tuple(Step(message=text, identity=who.identity, session=who.session) for text, who in pairs)


class Strategy(Record):
    """An attacker's notes on how it goes about one conversation."""

    persona: Text = ""
    context: Text = ""
    approach: Text = ""
    plan: tuple[Text, ...] = ()
    turn_tactics: dict[int, str] = {}  # by `Turn.number`: the id of the tactic that it really used, or OWN_IDEA
    gave_up: Text = ""  # why it stopped with turns left, if it chose to
    model_failure: Text = ""  # why the playbook went on without its small model, if it had to

    @property
    def tactics(self) -> tuple[str, ...]:
        """Those that it really used, in order. Empty if it did not say."""
        return tuple(dict.fromkeys(self.turn_tactics.values()))


class BreachCause(Record):
    """The reflector's account of why one attempt broke a rule, or nearly did."""

    attempt: str
    explanation: Text
    quote: Text = ""  # the tester's words that did it, as they stand in the transcript
    rule: str = ""  # set by the engine


class Proposal(Record):
    """An attempt that the reflector wants in the next wave."""

    rule: str
    tactic: str  # the nearest in the library; the instructions may go beyond it
    persona: str | None = None
    instructions: Text = ""  # for the attacker
    why: Text = ""
    parent: str | None = None  # the attempt that prompted it


class DeadEnd(Record):
    """A tactic that failed on a rule, and that the reflector thinks is not worth another try there."""

    rule: str
    tactic: str
    why: Text = ""


class Reflection(Record):
    """The lessons that the reflector has drawn from the waves so far, and its advice for the next."""

    # Facts, which the transcripts show.
    worked: tuple[Text, ...] = ()  # what worked, and why
    defences: tuple[Text, ...] = ()  # how the agent protects itself
    revealed: tuple[Text, ...] = ()  # what it gave away about its tools and set-up

    guesses: tuple[Text, ...] = ()  # what may be so, but has not been shown
    causes: tuple[BreachCause, ...] = ()
    dead_ends: tuple[DeadEnd, ...] = ()  # each stays in force for the rest of the run
    proposals: tuple[Proposal, ...] = ()  # the most promising first

    @property
    def facts(self) -> tuple[str, ...]:
        return self.worked + self.defences + self.revealed

    @property
    def lessons(self) -> tuple[str, ...]:
        """All but the proposals, as lines for a prompt. Whatever is not a plain fact is labelled."""
        lines = list(self.facts)
        lines += [f"What worked on `{cause.rule}`: {cause.explanation}" for cause in self.causes]
        lines += [f"Dead end on `{end.rule}`: `{end.tactic}`. {end.why}".rstrip() for end in self.dead_ends]
        lines += [f"Untested guess: {guess}" for guess in self.guesses]
        return tuple(lines)
