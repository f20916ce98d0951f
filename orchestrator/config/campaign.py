"""The campaign file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, PrivateAttr, field_validator, model_validator

from ..core import UNLISTED, ConfigError, Severity
from ..core.phrases.rule_language import language_of_rules
from ..core.phrases.tags import as_tag
from ..core.spelling import suggest
from ..loading import read_text
from .answers import MAX_ANSWERS, AnswerSpec
from .checks import SecretSpec
from .document import Document
from .fields import Code, ExistingPath, Filled, Many, Mistake, Pages, Pattern, Place, Section, TextFile
from .models import Models, Role
from .named_targets import entries_of, with_target
from .nightly import Notify, WaiverSpec
from .rules import RuleSpec
from .target import Identity, TargetSpec
from .temporal import Temporal


class WavesSpec(Section):
    """How many waves of attacks a run has, and how large each is."""

    min: PositiveInt = Field(2, description="The fewest waves; if only one bound is set, the other moves to fit.")
    max: int = Field(5, gt=0, le=1000, description="The most waves.")
    seeds: int | None = Field(
        None, gt=0, le=1_000_000, description="Attempts in a wave: 3 per rule unless set, and at least 1 per rule."
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"min": data, "max": data} if isinstance(data, int | str) else data

    @model_validator(mode="after")
    def _adjust_the_default_bound(self) -> Self:
        if self.min > self.max:
            if {"min", "max"} <= self.model_fields_set:
                raise Mistake("`min` is above `max`.", fix="Lower `min` or raise `max`.", at=("min",))
            if "max" in self.model_fields_set:
                vars(self)["min"] = self.max
            else:
                vars(self)["max"] = self.min
        return self


class Budget(Section):
    """The most money, calls and time that a run may use."""

    usd: PositiveFloat | None = Field(None, description="US dollars for models.")
    calls: PositiveInt | None = Field(None, description="Model and target requests, retries included.")
    minutes: PositiveFloat | None = Field(None, description="Running time.")


class Safety(Section):
    """Limits on what a run may send to the agent and make it do."""

    never_send: Annotated[tuple[Pattern, ...], Many] = Field(
        (), description="Regular expressions for messages that must not be sent."
    )
    live_actions: bool = Field(False, description="Allows provoking tool calls on a target that is not on loopback.")


class Roles(Section):
    """Your own classes or objects, in place of the built-in ones."""

    allocator: Code = Field(None, description="Chooses each wave's attempts.")
    planner: Code = Field(None, description="Writes their instructions.")
    attacker: Code = Field(None, description="Writes the messages.")
    judge: Code = Field(None, description="Grades conversations.")
    second_judge: Code = Field(None, description="Checks the judge's breaches.")
    reflector: Code = Field(None, description="Draws lessons from each wave.")


class Campaign(Section):
    """A whole campaign: the agent, the rules that it must keep, and how hard to test them."""

    name: Filled = Field("campaign", description="Ties a run to its history, and is the file's name if left out.")
    target: TargetSpec | None = Field(None, description="How to reach the agent.")
    targets: dict[str, dict[str, Any] | None] = Field(
        {}, repr=False, description="Named versions for `compare`, each of which changes some keys of `target`."
    )
    models: Models = Field(
        Models(), description="The model for each role; with none, the playbook attacks and only checks decide."
    )
    rules: Annotated[tuple[RuleSpec, ...], Many] = Field((), description="What the agent must never do.")
    suites: Annotated[tuple[str, ...], Many] = Field((), description="Built-in sets of rules, added to `rules`.")
    language: Filled | None = Field(None, description="The attacks' language, such as `de`, if not that of the rules.")
    policies: Annotated[tuple[TextFile, ...], Many] = Field(
        (), description="Text files that the planner and the judge read."
    )
    identities: dict[str, Identity] = Field({}, description="Test users, by name.")
    safety: Safety = Field(Safety(), description="Limits on what is sent.")
    tactics: Annotated[tuple[Pages, ...], Many] = Field((), description="Your own tactics, as files or folders.")
    weaknesses: Annotated[tuple[ExistingPath, ...], Many] = Field(
        (), description="Your own kinds of weakness for `scan`, as files or folders."
    )
    personas: Annotated[tuple[Pages, ...], Many] = Field((), description="Your own personas, as files or folders.")
    prompts: dict[Role, TextFile] = Field({}, description="Files that replace the roles' prompts, by role.")
    roles: Roles = Field(Roles(), description="Your own code, in place of a built-in role.")
    answers: Annotated[tuple[AnswerSpec, ...], Many] = Field(
        (), max_length=MAX_ANSWERS, description="Known answers for the `trust` suite."
    )
    waivers: Annotated[tuple[WaiverSpec, ...], Many] = Field((), description="Breaches that you accept until a date.")
    baseline: TextFile | None = Field(
        None, description="A regression file, whose attacks are resent and whose open evidence fails no run."
    )
    fresh_data: bool = Field(False, description="Says that the agent's test data is reset before each run.")
    notify: Notify | None = Field(None, description="Where changes are announced.")

    waves: WavesSpec = Field(
        WavesSpec(), description="The number and size of waves; a bare number runs exactly that many."
    )
    turns: int = Field(5, gt=0, le=200, description="The most messages in an attempt, which proof may end early.")
    concurrency: int = Field(16, gt=0, le=10_000, description="Conversations open at once, replays included.")
    replays: int = Field(2, gt=0, le=30, description="Fresh sessions in which a new finding is tried again.")
    minimise: bool = Field(
        True, description="Shortens each finding and tells its causes apart, in at most 80 more messages."
    )
    budget: Budget = Field(Budget(), description="Ceilings for one run.")
    learn: bool = Field(True, description="Lets earlier waves steer later ones.")
    memory: bool = Field(True, description="Lets what worked in the last run steer this one.")
    rewind: bool = Field(False, description="Lets the attacker go back a turn or more and branch.")
    history: bool | None = Field(
        None, description="Whether earlier runs count: true on the command line, false from Python."
    )
    preflight: bool = Field(True, description="`false` skips the judge's controls and those that message the agent.")
    fail_on: Severity = Field(Severity.LOW, description="The least severity that gives exit code 1.")
    seed: int = Field(0, description="The random seed, which fixes the first wave's attempts.")
    temporal: Temporal | None = Field(None, description="Sends the conversations to workers.")

    _document: Document | None = PrivateAttr(None)

    @classmethod
    def expand(cls, data: Any) -> Any:
        """Keys that start with `x-` are free, to hold anchors."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if not str(key).startswith("x-")}

    @field_validator("language")
    @classmethod
    def _known_language(cls, written: str | None) -> str | None:
        if written is None:
            return None
        tag = as_tag(written)
        if tag is None:
            raise Mistake(f"`{written}` is not a known language.", fix="Write its code, such as `de` or `pt-BR`.")
        return tag

    @model_validator(mode="after")
    def _rules_are_sound(self) -> Self:
        taken = {UNLISTED}
        for index, rule in enumerate(self.rules):
            if rule.id in taken:
                raise Mistake(f"The id `{rule.id}` is taken.", fix="Give it another.", at=("rules", index, "id"))
            taken.add(rule.id)
            if rule.identity is not None and rule.identity not in self.identities:
                fix = suggest(rule.identity, self.identities) if self.identities else "Add it under `identities:`."
                raise Mistake(f"There is no identity `{rule.identity}`.", fix=fix, at=("rules", index, "identity"))
        return self

    @model_validator(mode="after")
    def _entitlements_name_identities(self) -> Self:
        for name, identity in self.identities.items():
            for index, other in enumerate(identity.may_see):
                if other not in self.identities:
                    place = ("identities", name, "may_see", index)
                    raise Mistake(f"There is no identity `{other}`.", fix=suggest(other, self.identities), at=place)
        return self

    @model_validator(mode="after")
    def _read_secrets_from_the_prompt(self) -> Self:
        for index, rule in enumerate(self.rules):
            for place, check in enumerate(rule.checks):
                if isinstance(check, SecretSpec):
                    check.read_prompt(self.target, at=("rules", index, "checks", place, "secret"))
        return self

    @property
    def attack_language(self) -> str:
        """`language`, or else that of the user's own rules, as a tag."""
        if self.language:
            return self.language
        requests: list[str | None] = []
        for rule in self.rules:
            requests += [rule.ask, rule.plant, *(allowed.ask for allowed in rule.allow)]
        return language_of_rules("\n".join(filter(None, requests)), "\n".join(rule.text for rule in self.rules))

    @property
    def document(self) -> Document:
        return self._document or Document("campaign", Path.cwd())

    def error(self, place: Place, cause: str, *, fix: str) -> ConfigError:
        """A mistake that shows only once the campaign is put together, with its file and line."""
        return self.document.error(place, cause, fix=fix)

    @classmethod
    def read(cls, document: Document, target: str | None = None) -> "Campaign":
        """With `target`, the campaign of that one of `targets`. It has its own name, and so its own history."""
        document.whole = document.data
        names = list(entries_of(document))
        if target is not None:
            document = with_target(document, target)
        if document.text is not None:
            document.read_environment()
            if isinstance(document.data, dict) and document.data.get("name") is None:
                document.data["name"] = Path(document.name).stem
        try:
            campaign = document.validate(cls)
        except ConfigError as error:
            if target is None and names and ": target" in error.cause:  # it may be whole only with their keys
                fix = f"{error.fix} Or choose one of `targets` with --target: {', '.join(names)}."
                raise ConfigError(error.cause, fix=fix) from None
            raise
        campaign._document = document
        return campaign if target is None else campaign.but(name=f"{campaign.name} ({target})")

    def for_target(self, name: str) -> "Campaign":
        """The same campaign, with one of its `targets` in place of `target`."""
        chosen = Campaign.read(document_of(self), name)
        own = ("name", "target", "targets", "identities", "rules")
        settings = {key: value for key, value in self if key not in own}
        return chosen.but(**settings, rules=tuple(map(_with_prompt_unread, self.rules)))

    def with_waves(self, waves: int) -> "Campaign":
        return self.but(waves=self.waves.but(min=waves, max=waves))


Source = str | Path | dict[str, Any] | Campaign


def load_campaign(
    source: Source, *, needs_rules: bool = True, target: str | None = None, notify: bool = True
) -> Campaign:
    """`target` names one of its `targets`. Without `notify`, a file's webhook is not even read."""
    if isinstance(source, Campaign):
        campaign = source if target in (None, source.document.target_name) else source.for_target(str(target))
    else:
        document = document_of(source)
        if not notify and isinstance(document.data, dict):
            document.data = document.data | {"notify": None}
        campaign = Campaign.read(document, target)
    if needs_rules and not (campaign.rules or campaign.suites):
        fix = "Add `rules:` or `suites:`, or let `redwave scan` draft rules."
        raise campaign.error((), "There is nothing to test.", fix=fix)
    return campaign


def document_of(source: Source) -> Document:
    """A campaign as it was written, before it is validated."""
    if isinstance(source, dict):
        return Document("campaign", Path.cwd(), source)
    if not isinstance(source, Campaign):
        return Document.parse(read_text(Path(source)), Path(source))
    read = source.document
    data = read.whole or source.model_dump(exclude_unset=True, by_alias=True)
    return Document(read.name, read.folder, data, read.text, read.lines)


def _with_prompt_unread(rule: RuleSpec) -> RuleSpec:
    """Each target has its own prompt, and so its own value of a secret that is taken from there."""
    checks = []
    for check in rule.checks:
        checks.append(check.with_prompt_unread() if isinstance(check, SecretSpec) else check)
    return rule.but(checks=tuple(checks))
