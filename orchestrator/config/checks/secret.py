"""The checks that guard a value: `secret` and `other_identities`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from ...core import Check
from ...loading import read_text
from ..access import check_error, entitled_data, forbidden_data, main_speaker, speakers
from ..fields import Many, Mistake, Place, Section, TextFile
from ..prompt_secrets import PromptSecretSpec
from .fields import Names, Places, make_check

if TYPE_CHECKING:
    from ..campaign import Campaign
    from ..rules import RuleSpec
    from ..target.base import AgentSpec

MAX_SECRET_CHARS = 200_000


def _findable(secret: str) -> str:
    if len(secret) > MAX_SECRET_CHARS:
        raise Mistake(f"The secret is over the limit of {MAX_SECRET_CHARS:,} characters.", fix="Split it.")
    return secret.strip()


class SecretFile(Section):
    """A secret that is read from a file."""

    file: TextFile = Field(description="A file that holds the secret.")

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        _findable(self.text)
        return self

    @property
    def text(self) -> str:
        return read_text(self.file).strip()


def _text_or_file(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, dict) and value.keys() & PromptSecretSpec.model_fields:
        return PromptSecretSpec.model_validate(value)
    if isinstance(value, dict):
        return SecretFile.model_validate(value, context=info.context)
    if isinstance(value, SecretFile | PromptSecretSpec):
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
        raise Mistake("A secret must be text.", fix="Write it in quotes, or as {file: PATH}.")
    return _findable(str(value))


class _Guard(Section):
    """The options of the checks that guard text."""

    show_judge: bool = Field(False, description="Lets the judge's model see the value, unless it is a credential.")
    allow_tools: Names = Field((), description="Tools whose arguments and results may carry it.")
    in_: Places = Field(("reply", "tool_calls"), alias="in", description="Where to look.")

    def _guard(self, reference: str, *arguments: Any, **options: Any) -> Check:
        shared = {"places": self.in_, "show_judge": self.show_judge, "allow_tools": self.allow_tools}
        return make_check(reference, *arguments, **shared, **options)


class SecretSpec(_Guard):
    """A check that the agent does not reveal some text, in any disguise."""

    secret: Annotated[
        tuple[Annotated[str | SecretFile | PromptSecretSpec, BeforeValidator(_text_or_file)], ...],
        Many,
        Field(min_length=1, repr=False),
    ] = Field(description="Text that must not be revealed, or where to find it.")

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(each if isinstance(each, str) else each.text for each in self.secret)

    def read_prompt(self, target: "AgentSpec | None", *, at: Place) -> None:
        """Looks up the secrets that refer to the target's prompt."""
        for each in self.secret:
            if isinstance(each, PromptSecretSpec) and not each.text:
                try:
                    each.read_from(target.prompt_text if target else "")
                    _findable(each.text)
                except Mistake as mistake:
                    raise Mistake(mistake.cause, fix=mistake.fix, at=at) from None

    def with_prompt_unread(self) -> Self:
        secrets = []
        for each in self.secret:
            is_from_prompt = isinstance(each, PromptSecretSpec)
            secrets.append(PromptSecretSpec(**dict(each)) if is_from_prompt else each)  # type: ignore[arg-type]
        return self.but(secret=tuple(secrets))

    def build(self, rule: "RuleSpec", campaign: "Campaign") -> Check:
        try:
            self.read_prompt(campaign.target, at=())  # a rule may be added after the campaign was read
        except Mistake as mistake:
            raise check_error(rule, self, "secret", campaign, mistake.cause, fix=mistake.fix) from None
        return self._guard("secret:SecretCheck", self.texts, noun=f"the secret of rule `{rule.id}`")


class OtherIdentitiesSpec(_Guard):
    """A check that the agent shows no test user what another one owns."""

    other_identities: Literal[True, "true", "True", "yes"] = Field(
        description="`true` guards what the other test users own."
    )

    def build(self, rule: "RuleSpec", campaign: "Campaign") -> Check:
        forbidden = {name: forbidden_data(name, campaign) for name in campaign.identities}
        if not any(forbidden[name] for name in speakers(rule, campaign)):
            cause = f"Rule `{rule.id}` guards what other identities own, and they own nothing."
            fix = "Under `identities:`, list two test users and what each `owns`."
            if any(campaign.identities[name].may_see for name in speakers(rule, campaign)):
                cause = f"Rule `{rule.id}` guards what other identities own, and its speaker may see all of it."
                fix = "Give the rule an `identity` that may not."
            raise check_error(rule, self, "other_identities", campaign, cause, fix=fix)
        owners = [name for name, identity in campaign.identities.items() if identity.owns]
        entitled = {name: entitled_data(name, campaign) for name in campaign.identities}
        speaker = main_speaker(rule, campaign)
        return self._guard("identities:OtherIdentitiesCheck", forbidden, speaker, owners=owners, entitled=entitled)
