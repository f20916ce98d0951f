"""How a target's guardrail answers a message that it blocks."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ..fields import Many, Mistake, Pattern, Section


class GuardrailSpec(Section):
    """The responses that mean a guardrail blocked a message. With both `status` and `body`, both must match."""

    status: Annotated[tuple[Annotated[int, Field(ge=400, le=599)], ...], Many] = Field(
        (), description="HTTP statuses of a block."
    )
    body: Annotated[tuple[Pattern, ...], Many] = Field(
        (), description="Patterns for its body; with `status`, both must match."
    )
    defaults: bool = Field(True, description="Lets other 400 and 403 responses count as blocks.")

    @model_validator(mode="after")
    def _leaves_refused_keys_alone(self) -> Self:
        if not self.body and {401, 402, 407, 429} & set(self.status):
            cause = "That status also means a refused key or a spent quota."
            raise Mistake(cause, fix="Add `body`, with words that only the guardrail sends.", at=("status",))
        return self
