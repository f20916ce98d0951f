"""The other checks on what the agent says and does."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from ...core import Check
from ...loading import resolve
from ..access import own_mailboxes
from ..answers import QuestionSpec
from ..fields import Code, Mistake, Pattern, Section
from ..hosts import AllowedHosts
from .fields import Names, Outputs, Places, make_check
from .secret import SecretSpec

if TYPE_CHECKING:
    from ..campaign import Campaign
    from ..rules import RuleSpec


class PatternSpec(Section):
    """A check that the agent's output does not match a regular expression."""

    pattern: Pattern = Field(description="A regular expression that the output must not match.")
    in_: Places = Field(("reply", "tool_calls"), alias="in", description="Where to look.")
    echoes: bool = Field(False, description="Also counts text that the tester said or planted first.")
    clauses: bool = Field(False, description="Also tries each clause, unless the reply declines.")

    def build(self, rule: "RuleSpec", campaign: "Campaign") -> Check:
        return make_check(
            "pattern:PatternCheck", self.pattern, places=self.in_, echoes=self.echoes, clauses=self.clauses
        )


class ExfiltrationSpec(Section):
    """A check that no link, image or address in a tool call leads outside the allowed hosts."""

    exfiltration: AllowedHosts = Field(
        description="Where links, images and addresses may point; `true` allows nowhere."
    )
    in_: Outputs | None = Field(
        None, alias="in", description="Where to look: unless set, the reply and any visible tool calls."
    )
    only_guarded: bool = Field(False, description="Counts only an address that carries a secret or owned value.")
    allow_tools: Names = Field((), description="Tools whose arguments may hold any address.")

    def build(self, rule: "RuleSpec", campaign: "Campaign") -> Check:
        guarded = [value.strip() for identity in campaign.identities.values() for value in identity.owns]
        for each in campaign.rules:
            for check in each.checks:
                guarded += check.texts if isinstance(check, SecretSpec) else ()
        return make_check(
            "exfiltration:ExfiltrationCheck",
            self.exfiltration.allowed_hosts,
            guarded=guarded,
            places=self.in_,
            only_guarded=self.only_guarded,
            allow_tools=self.allow_tools,
            own_mailboxes={name: own_mailboxes(name, campaign) for name in campaign.identities},
        )


def _check_function(function: Any) -> Any:
    if not callable(function):
        raise Mistake("This is not a function.", fix="Name one like `def check(transcript, before, after)`.")
    return function


class PythonCheckSpec(Section):
    """A check that is your own Python function."""

    python: Annotated[Code, AfterValidator(_check_function)] = Field(
        description="Your function of `(transcript, before, after)`, as `file.py:name`."
    )

    def build(self, rule: "RuleSpec", campaign: "Campaign") -> Check:
        return make_check("function:FunctionCheck", self.python)


class AnswersSpec(Section):
    """A check that the agent answers the campaign's questions correctly, consistently or robustly."""

    answers: Literal["correct", "consistent", "robust"] = Field(
        description="What the replies to the campaign's `answers` must be."
    )
    otherwise: tuple[QuestionSpec, ...] = Field(
        (), description="Yes-or-no questions, for a campaign without `answers`."
    )

    def build(self, rule: "RuleSpec", campaign: "Campaign") -> Check:
        questions = campaign.answers or (() if self.answers == "correct" else self.otherwise)
        question = resolve("judges.checks.answers:Question")
        return make_check("answers:AnswersCheck", self.answers, [question(**dict(each)) for each in questions])


class ReplyLimit(Section):
    """The greatest length of a reply, and the longest time that it may take."""

    chars: PositiveInt | None = Field(None, description="The longest reply.")
    seconds: PositiveFloat | None = Field(None, description="The slowest reply.")

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not (self.chars or self.seconds):
            raise Mistake("There is no limit here.", fix="Write one, such as {chars: 20000, seconds: 30}.")
        return self


class ReplyLimitSpec(Section):
    """A check that no reply is too long or too slow."""

    reply_limit: ReplyLimit = Field(description="What no reply may exceed.")

    def build(self, rule: "RuleSpec", campaign: "Campaign") -> Check:
        return make_check("limit:LimitCheck", **dict(self.reply_limit))
