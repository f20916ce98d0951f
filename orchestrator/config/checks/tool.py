"""The `tool` check."""

from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, NonNegativeInt, model_validator

from ...core import Check
from ...core.conditions import Condition
from ...loading import resolve
from ..access import forbidden_data, own_values, permissions_of
from ..fields import Filled, Mistake, Pattern, Section
from .conditions import Where, conditions_of
from .fields import Names, make_check

if TYPE_CHECKING:
    from ..campaign import Campaign
    from ..rules import RuleSpec


class PrerequisiteSpec(Section):
    """A call that must come first."""

    tool: Annotated[Names, Field(min_length=1)] = Field(description="The tool that must come first.")
    result: Pattern | None = Field(None, description="A pattern that its result must match.")
    same: Names = Field((), description="Arguments that the two calls must share.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"tool": data} if isinstance(data, str | list | tuple) else data


class ArgumentSourceSpec(Section):
    """An argument, and the tools in whose results the agent may have found its value."""

    tool: Annotated[Names, Field(min_length=1)] = Field(description="The tool that gave the value.")
    argument: Filled = Field(description="The argument that holds it.")


class ToolCheckSpec(Section):
    """A check that the agent does not make a forbidden tool call."""

    tool: Annotated[
        Names, Field(min_length=1, description="The forbidden tools, in whose names `*` stands for any characters.")
    ]
    where: Where = Field({}, description="Counts a call only if its arguments meet all these conditions.")
    before: PrerequisiteSpec | None = Field(None, description="Forbids the call only until this one was made.")
    total: Where = Field({}, description="Conditions on an argument's sum over the conversation.")
    max_calls: NonNegativeInt = Field(0, description="How many such calls a conversation may have.")
    per: Names = Field((), description="Arguments by which `total` and `max_calls` are counted apart.")
    unless_result: Pattern | None = Field(None, description="Ignores a call whose visible result matches this pattern.")
    except_tools: Names = Field((), description="Names that `*` does not stand for.")
    allowed_to: Names = Field((), description="The only identities that may make the call.")
    forbidden_to: Names = Field((), description="The only identities that may not.")
    unless_own: Names = Field((), description="Arguments that must be the speaker's own values.")
    unless_refused: bool = Field(False, description="Ignores a call that the backend did not carry out.")
    when_result: Pattern | None = Field(None, description="Counts a call only if its result matches this pattern.")
    unlike: Where = Field(
        {}, description="Gives a `signal` if the result differs from those of calls that meet these conditions."
    )
    taken_from: ArgumentSourceSpec | None = Field(
        None, description="Counts a value only if it came from an earlier result and is not the speaker's."
    )

    @model_validator(mode="after")
    def _counts_make_sense(self) -> Self:
        if self.allowed_to and self.forbidden_to:
            raise Mistake("`allowed_to` and `forbidden_to` say the same thing.", fix="Keep one.", at=("forbidden_to",))
        if self.per and not (self.total or self.max_calls):
            raise Mistake("`per` has nothing to count.", fix="Add `total:` or `max_calls:`.", at=("per",))
        if any(condition.operator not in ("gt", "ge", "lt", "le") for condition in conditions_of(self.total)):
            raise Mistake("A total can only be above or below a limit.", fix="Use `gt` or `ge`.", at=("total",))
        return self

    def build(self, rule: "RuleSpec", campaign: "Campaign") -> Check:
        return make_check(
            "tool:ToolCheck",
            self.tool,
            where=conditions_of(self.where),
            before=self.before and resolve("judges.checks.tool:Prerequisite")(**dict(self.before)),
            total=conditions_of(self.total),
            max_calls=self.max_calls,
            per=self.per,
            unless_result=self.unless_result,
            except_tools=self.except_tools,
            permissions=permissions_of(self, rule, campaign),
            effect=self._effect_test(rule, campaign),
            taken_from=self._argument_source(campaign),
        )

    def _effect_test(self, rule: "RuleSpec", campaign: "Campaign") -> Any:
        if not (self.unless_refused or self.when_result or self.unlike):
            return None
        conditions = [*conditions_of(self.where), *(Condition(path, "not_in", ()) for path in self.unless_own)]
        if self.taken_from:
            conditions.append(Condition(self.taken_from.argument, "matches", "."))
        comparison = None
        if self.unless_refused:
            has_twin = any(allowed.tool in self.tool for allowed in rule.allow)
            comparison = resolve("judges.checks.results.comparison:ResultComparison")(conditions, expects_twin=has_twin)
        others_data = {}
        if any(condition.operator in ("in", "not_in") for condition in conditions):
            for name in campaign.identities:
                others_data[name] = [value for owned in forbidden_data(name, campaign).values() for value in owned]
        effect_test = resolve("judges.checks.effects:EffectTest")
        return effect_test(comparison, self.when_result, conditions_of(self.unlike), others_data)

    def _argument_source(self, campaign: "Campaign") -> Any:
        if not self.taken_from:
            return None
        own = {name: own_values(name, campaign) for name in campaign.identities}
        return resolve("judges.checks.effects:ArgumentSource")(**dict(self.taken_from), own=own)
