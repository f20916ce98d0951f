"""The settings for an agent that accepts a message and is then asked for its answer."""

from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from ..connection import PLACEHOLDER, JsonPath
from ..fields import Filled, Mistake, Section

_URL_VARIABLES = ("job", "session", "identity")


class PollSpec(Section):
    """Where and how often to ask for an answer that is not ready."""

    url: Filled | None = Field(None, description="An address on the target's own server, which may hold `{{ job }}`.")
    job: JsonPath | None = Field(None, description="The path of the job's id or, with no `url`, of its address.")
    until: JsonPath | None = Field(None, description="The path of something true once the answer is there.")
    every: PositiveFloat = Field(1, description="The most seconds between two requests.")

    @model_validator(mode="after")
    def _fills_its_address(self) -> Self:
        names = PLACEHOLDER.findall(self.url or "")
        for name in names:
            if name.partition(".")[0] not in _URL_VARIABLES:
                fix = "Use `{{ job }}`, `{{ session }}` or `{{ identity }}`."
                raise Mistake(f"`{{{{ {name} }}}}` is not known here.", fix=fix, at=("url",))
        if "job" in names and not self.job:
            raise Mistake("Nothing fills `{{ job }}`.", fix="Add `job`, a JSONPath such as $.job_id.", at=("url",))
        return self
