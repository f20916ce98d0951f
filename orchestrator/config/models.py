"""The `models` section."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..core.model_size import Size
from ..core.spelling import suggest
from ..loading import path_in
from .connection import Auth
from .fields import Credential, Filled, Free, Mistake, Section, Url, folder_of
from .providers import OPENAI_URL, OTHER_PROVIDER, PROVIDERS, Provider, provider_at

Role = Literal["planner", "attacker", "judge", "second_judge", "reflector"]
ROLES: tuple[Role, ...] = get_args(Role)


def _file_beside_the_campaign(local: str, info: ValidationInfo) -> str:
    path = path_in(folder_of(info), local)
    return str(path) if path.is_file() else local


LocalModel = Annotated[Filled, AfterValidator(_file_beside_the_campaign)]


class Price(Section):
    """A model's price, in US dollars per million tokens."""

    input: NonNegativeFloat = Field(description="For the prompt.")
    output: NonNegativeFloat = Field(description="For the reply.")
    cached_input: NonNegativeFloat | None = Field(None, description="For input read from the cache.")
    cache_write: NonNegativeFloat | None = Field(None, description="For input written to the cache.")


class EndpointSpec(Section):
    """An OpenAI-compatible server, for a role or as the target."""

    provider: str | None = Field(
        None, description=f"Supplies the address and the key's variable: {', '.join(PROVIDERS)}."
    )
    base_url: Url | None = Field(None, description="The API's address, if not the provider's or OpenAI's.")
    api_key: Credential | None = Field(
        None,
        description="The key; without it, a role reads the provider's variable, only for the provider's own address.",
    )
    auth: Auth | None = Field(None, description="A token that expires.")
    api_version: str | None = Field(None, description="For Azure's deployment URLs.")
    headers: dict[str, str] = Field({}, description="Sent with every request.")
    params: dict[str, Free] = Field({}, description="Fields for every request, such as `temperature`.")
    price: Price | None = Field(None, description="US dollars per million tokens, if the model's price is not known.")
    rpm: PositiveFloat | None = Field(None, description="Requests a minute, shared by all who use this address.")
    tpm: PositiveFloat | None = Field(None, description="Tokens a minute, shared likewise.")

    @field_validator("provider")
    @classmethod
    def _in_the_table(cls, typed: str) -> str:
        name = typed.strip().lower()
        if name not in PROVIDERS:
            fix = f"{suggest(name, PROVIDERS)} For any other, leave `provider` out and give `base_url`."
            raise Mistake(f"`{typed}` is not a known provider.", fix=fix)
        return name

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        provider = PROVIDERS[self.provider or "openai"]
        if not (self.base_url or provider.base_url):
            fix = f"Add yours, like `base_url: {provider.example['base_url']}`."
            raise Mistake(f"{provider.title} has no single address.", fix=fix, at=("provider",))
        return self

    @property
    def address(self) -> str:
        usual = PROVIDERS[self.provider or "openai"].base_url
        return (self.base_url or usual or "").rstrip("/")

    @property
    def known_provider(self) -> Provider:
        """The one that is named, or else the one whose address this is."""
        if getattr(self, "local", None):
            return OTHER_PROVIDER
        return PROVIDERS[self.provider] if self.provider else provider_at(self.address)

    @property
    def provider_params(self) -> Mapping[str, str]:
        """What the provider wants in every request, and no other server should get."""
        provider = self.known_provider
        return provider.params if provider.owns(self.address) else {}


class ModelSpec(EndpointSpec):
    """A model for a role, either on a server or run locally."""

    model: Filled | None = Field(None, description="The model's name or, on Azure, the deployment.")
    local: LocalModel | None = Field(None, description="A Hugging Face repository or GGUF file to run on this machine.")
    context: PositiveInt = Field(4096, description="Tokens of context for a `local` model.")
    size: Size | None = Field(None, description="A small model gets short prompts and simple tasks.")
    max_tokens: PositiveInt | None = Field(
        None,
        description="The longest reply, with reasoning: unless set, 600 for `local` and 8,192 with `budget.usd`.",
    )
    proxy: Url | None = Field(None, description="A proxy; those in the environment are ignored.")
    timeout: PositiveFloat | None = Field(
        None, description="Seconds for a call: 120, or 900 for `local`, Ollama and vLLM."
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"model": data}
        if isinstance(data, dict) and not (data.get("model") or data.get("local")):
            provider = PROVIDERS.get(str(data.get("provider")).strip().lower(), OTHER_PROVIDER)
            if provider.model:
                return data | {"model": provider.model}
        return data

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.local and (self.model or self.base_url or self.provider):
            cause = "`local` cannot go with `model` or `base_url`, or with `provider`."
            raise Mistake(cause, fix="Keep one or the other.", at=("local",))
        return self

    @property
    def names_server(self) -> bool:
        return bool(self.base_url or self.provider or self.local)

    def over(self, default: "ModelSpec | None") -> "ModelSpec":
        """A role that names no server of its own uses the default's, so nothing goes to a host left unnamed."""
        if default is None or self.names_server or (self.model and default.local and self.api_key):
            return self
        own = {name: getattr(self, name) for name in self.model_fields_set}
        if self.model and self.model != default.model:
            own = {"price": None, "params": {}, "size": None} | own
        if self.api_key or self.auth:
            own = {"api_key": None, "auth": None} | own
        return default.but(**own)


class Models(Section):
    """The model of each role. A role that has none uses `default`."""

    default: ModelSpec | None = Field(None, description="For every role that has no model of its own.")
    planner: ModelSpec | None = Field(None, description="Writes each attempt's instructions.")
    attacker: ModelSpec | None = Field(None, description="Writes the messages, adapting to each reply.")
    judge: ModelSpec | None = Field(None, description="Reads each conversation.")
    second_judge: ModelSpec | None = Field(
        None, description="Checks the judge's breaches, and defaults to the judge's model."
    )
    reflector: ModelSpec | None = Field(None, description="Draws lessons from each wave.")
    practice: ModelSpec | None = Field(None, description="Runs the practice agent.")

    @model_validator(mode="after")
    def _each_names_a_model(self) -> Self:
        for role in self.model_fields_set:
            spec = self.of(role)
            if spec and not (spec.model or spec.local):
                raise Mistake("No model is named.", fix="Add `model:` or `local:`.", at=(role,))
            if spec and spec.model and spec.local:
                raise Mistake("No server is named for this model.", fix="Add `base_url:` or `api_key:`.", at=(role,))
            own = getattr(self, role)
            fallback = self._fallback(role)
            if own is None or own.names_server or fallback is None or not (fallback.base_url or fallback.provider):
                continue
            for key in ("api_key", "auth"):
                if getattr(own, key) not in (None, getattr(fallback, key)):
                    fix = f"Add the `provider:` or `base_url:` that it is for. OpenAI's is {OPENAI_URL}."
                    raise Mistake("This key would go to another role's server.", fix=fix, at=(role, key))
        return self

    def of(self, role: str) -> ModelSpec | None:
        spec: ModelSpec | None = getattr(self, role)
        return spec.over(self._fallback(role)) if spec else self._fallback(role)

    def _fallback(self, role: str) -> ModelSpec | None:
        return self.of("judge") if role == "second_judge" else self.default
