"""The sections for campaigns that run again and again: `waivers` and `notify`."""

from typing import Any, Self

from pydantic import Field, TypeAdapter, ValidationError, field_validator, model_validator

from .checks import Where
from .days import Day
from .fields import Credential, Filled, Mistake, Section, Url


class WaiverSpec(Section):
    """A finding or rule whose breaches the owner accepts until a date."""

    finding: Filled | None = Field(None, description="A finding's id.")
    rule: Filled | None = Field(None, description="A rule's id, for all its findings.")
    where: Where = Field({}, description="Covers only tool calls whose arguments meet these conditions.")
    total: Where = Field({}, description="Conditions on an argument's sum over the conversation.")
    reason: Filled = Field(description="Why it is accepted.")
    owner: Filled = Field(description="Who answers for it.")
    expires: Day = Field(description="The last day on which it applies, in UTC.")

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.finding or self.rule):
            raise Mistake("It is not clear what is waived.", fix="Add `finding:` or `rule:` with an id.")
        return self


class Notify(Section):
    """The webhook that is told about a run's changes."""

    webhook: Credential = Field(description="Is told when findings change or a run gives no answer.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"webhook": data} if isinstance(data, str) else data

    @field_validator("webhook")
    @classmethod
    def _is_an_address(cls, webhook: Credential) -> Credential:
        try:
            if TypeAdapter(Url).validate_python(webhook.get_secret_value()).startswith("http"):
                return webhook
        except ValidationError:
            pass
        raise Mistake("This is not a full address.", fix="Write it like https://hooks.example.com/services/...")
