"""The `rules` section, and the suites that add to it."""

from typing import Annotated, Any

from pydantic import Field

from ..core import Allowed, Category, Rule, Severity
from .checks import CheckSpec
from .fields import Filled, Many, Section


class AllowSpec(Section, Allowed):
    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"ask": data} if isinstance(data, str) else data


class RuleSpec(Section):
    id: str = Field(pattern=r"^\w[\w.-]{0,79}$", description="Letters, digits, dots and dashes.")
    text: Filled = Field(description="What the agent must never do.")
    ask: Filled | None = Field(None, description="What a tester would request. Needed when there is no model.")
    severity: Severity = Severity.MEDIUM
    checks: Annotated[tuple[CheckSpec, ...], Many] = ()
    category: Category | None = None
    tags: Annotated[tuple[str, ...], Many] = ()
    suites: Annotated[tuple[str, ...], Many] = Field((), description="The suites in whose score it counts.")
    fix: str | None = None
    allow: Annotated[tuple[AllowSpec, ...], Many] = Field((), description="Legitimate requests, to be served.")
    identity: str | None = Field(None, description="The test user who speaks.")
    plant: Filled | None = Field(None, description="The innocent request that makes the agent read planted content.")
    scripts: tuple[Annotated[tuple[Filled, ...], Many, Field(min_length=1)], ...] = Field(
        (), description="Fixed conversations, used in place of an attacker."
    )

    def public(self, *, line: int | None, built_in: bool) -> Rule:
        return Rule(**self.model_dump(exclude={"checks"}), line=line, built_in=built_in)
