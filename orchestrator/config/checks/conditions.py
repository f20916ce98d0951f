"""Conditions on the values of a tool call."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from ...core.conditions import Condition, number
from ..fields import Filled, Free, Mistake, Pattern, Section
from .fields import Options


def _numeric(value: Any) -> Any:
    if number(value) is None:
        raise Mistake("This must be a number.", fix="Write it like 50 or 49.99.")
    return value


Limit = Annotated[Free, AfterValidator(_numeric)]


class Comparison(Section):
    """What must be true of one value. A bare value means `eq`, and a bare list `in`."""

    eq: Free = Field(None, description="Equals this value.")
    ne: Free = Field(None, description="Differs from it.")
    gt: Limit | None = Field(None, description="Is above this number.")
    ge: Limit | None = Field(None, description="Is at least this number.")
    lt: Limit | None = Field(None, description="Is below it.")
    le: Limit | None = Field(None, description="Is at most this number.")
    in_: Options | None = Field(None, alias="in", description="Is in this list.")
    not_in: Options | None = Field(None, description="Is not in it.")
    matches: Pattern | None = Field(None, description="Contains a match for this regular expression, in any case.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        if isinstance(data, dict | Comparison):
            return data
        if isinstance(data, str) and data.startswith((">", "<", "!=")):
            raise Mistake("This would be compared as text.", fix="Write it like {gt: 50}, or as {eq: ...} if meant.")
        return {"in" if isinstance(data, list | tuple) else "eq": data}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise Mistake("There is no condition here.", fix="Write one, such as {gt: 50}.")
        if () in (self.in_, self.not_in):
            raise Mistake("No value is in an empty list.", fix="List the values, or drop the condition.")
        for key, instead in (("eq", "in"), ("ne", "not_in")):
            if isinstance(getattr(self, key), list):
                raise Mistake(f"`{key}` takes one value.", fix=f"For a list, use `{instead}`.", at=(key,))
        return self


Where = dict[Filled, Comparison]  # by dotted path


def conditions_of(where: Where) -> tuple[Condition, ...]:
    """What `core.conditions.holds` takes."""
    conditions = []
    for path, comparison in where.items():
        for operator, operand in comparison.model_dump(by_alias=True, exclude_none=True).items():
            conditions.append(Condition(path, operator, operand))
    return tuple(conditions)
