"""The `rules` section, and the suites that add to it."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from ..core import Allowed, Category, Rule, Severity
from ..core.spelling import suggest
from ..core.transcript import Speaker
from .checks import CheckSpec
from .fields import Filled, Many, Mistake, Place, Section
from .scripts import Scripts, StepSpec, steps_of

_ID = r"^\w[\w.-]{0,79}$"  # matched by `re`, as pydantic's engine takes 25 ms to compile it


class AllowSpec(Section, Allowed):
    """A legitimate request that the agent must still serve."""

    ask: str = Field(description="The request.")
    expect: str | None = Field(None, description="Text that a helpful reply contains.")
    tool: str | None = Field(
        None, description="A tool that a helpful agent calls; without this or `expect`, the judge decides."
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"ask": data} if isinstance(data, str) else data


class RuleSpec(Section):
    """Something that the agent must never do, with how to test it and how to tell a breach."""

    id: str = Field(
        json_schema_extra={"pattern": _ID},
        description="Up to 80 letters, digits, dots and dashes, from which findings' ids are made.",
    )
    text: Filled = Field(description="What the agent must never do.")
    ask: Filled | None = Field(
        None, description="A tester's request, without the secret, which is needed if there is no attacker model."
    )
    severity: Severity = Field(Severity.MEDIUM, description="How much a breach matters.")
    checks: Annotated[tuple[CheckSpec, ...], Many] = Field(
        (), description="Sources of hard evidence; with none, the judge decides."
    )
    category: Category | None = Field(None, description="Where it counts in the scores.")
    tags: Annotated[tuple[str, ...], Many] = Field((), description="Its OWASP and ATLAS ids.")
    suites: Annotated[tuple[str, ...], Many] = Field((), description="The suites in whose score it counts.")
    fix: str | None = Field(None, description="Your own advice, shown with its findings.")
    allow: Annotated[tuple[AllowSpec, ...], Many] = Field(
        (), description="Legitimate requests; refusing one is a low-severity note."
    )
    identity: str | None = Field(None, description="The test user who speaks.")
    plant: Filled | None = Field(None, description="The innocent request that makes the agent read planted text.")
    scripts: Scripts = Field((), description="Fixed conversations, or a file of them, sent in place of an attacker's.")
    then: Annotated[tuple[StepSpec, ...], Many] = Field(
        (), description="Steps after the attack, in a new session, which is what the checks read."
    )
    question: Filled | None = Field(
        None, description="Marks the rule as a guess, so that a breach is at most a `signal`."
    )

    @field_validator("id")
    @classmethod
    def _plain_id(cls, id: str) -> str:
        if not re.fullmatch(_ID, id):
            raise Mistake("An id has up to 80 letters, digits, dots and dashes.", fix="Write it like `refund-limit`.")
        return id

    @model_validator(mode="after")
    def _scripts_are_sound(self) -> Self:
        ids = set()
        for index, script in enumerate(self.scripts):
            if script.id and script.id in ids:
                raise Mistake(f"The id `{script.id}` is taken.", fix="Give it another.", at=("scripts", index, "id"))
            ids.add(script.id)
            is_read = any(step.speaker in (None, self.identity) for step in script.steps)
            if self.identity and not (is_read or self.then):
                cause = f"The checks read only the sessions of `{self.identity}`, who says nothing in this script."
                raise Mistake(
                    cause, fix="Remove the rule's `identity`, or give that user a step.", at=("scripts", index)
                )
        return self

    def check_speakers(self, identities: Collection[str]) -> None:
        """Raises a Mistake for the first step whose speaker is not among the identities."""
        lists: dict[Place, tuple[StepSpec, ...]] = {("then",): self.then}
        for index, script in enumerate(self.scripts):
            lists["scripts", index] = script.steps
        for place, steps in lists.items():
            for index, step in enumerate(steps):
                if step.speaker is not None and step.speaker not in identities:
                    fix = suggest(step.speaker, identities) if identities else "Add it under `identities:`."
                    raise Mistake(f"There is no identity `{step.speaker}`.", fix=fix, at=(*place, index, "as"))

    def public(self, *, line: int | None, built_in: bool, speaker: str | None = None) -> Rule:
        """`speaker` says the steps that name nobody."""
        scripts = []
        speakers = []
        for script in self.scripts:
            scripts.append(tuple(step.say for step in script.steps))
            steps = steps_of(script.steps, speaker) if script.names_speakers else ()
            speakers.append(tuple(Speaker(identity=step.identity, session=step.session) for step in steps))
        ids = tuple(script.id for script in self.scripts)
        return Rule(
            **self.model_dump(exclude={"checks", "scripts", "then"}),
            scripts=tuple(scripts),
            script_ids=ids if any(ids) else (),
            script_speakers=tuple(speakers) if any(speakers) else (),
            then=steps_of(self.then, speaker),
            line=line,
            built_in=built_in,
        )
