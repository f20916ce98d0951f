"""The models that a campaign names, and the servers behind them."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from pydantic import SecretStr

from ..calls.auth import TokenProvider
from ..calls.budget import JUDGE_ROLES, BudgetTracker
from ..calls.pacing import RateLimiter
from ..calls.pricing import FREE, known_price
from ..calls.runner import CallRunner
from ..config import Campaign
from ..config.models import ROLES, EndpointSpec, ModelSpec, Price
from ..core import ConfigError, Model
from ..redaction import Credentials
from .chat import ChatClient
from .keys import with_key
from .metered import MeteredModel
from .own import OwnClient, models_in
from .sizing import SizeEstimate
from .truncation import PromptCounts

_LOCAL_MAX_TOKENS = 600  # small models can run on for ever
_LOCAL_SLOTS = 4
_TIMEOUT = 120
_LOCAL_TIMEOUT = 900  # requests queue on one machine


class _AuthContext(NamedTuple):
    credentials: Credentials
    folder: Path


class ModelRegistry:
    """Every model that a role calls, whether the campaign names it or the user made it."""

    def __init__(self, campaign: Campaign, budget_tracker: BudgetTracker, credentials: Credentials) -> None:
        self._campaign = campaign
        self._budget_tracker = budget_tracker
        self._credentials = credentials
        self._rate_limiters: dict[str, RateLimiter] = {}  # by address
        self.call_runners: dict[str, CallRunner] = {}
        self._models: dict[str, tuple[ModelSpec, ChatClient]] = {}
        self.metered: dict[str, MeteredModel] = {}  # the first model of each role
        self._adopted: dict[tuple[str, int], MeteredModel] = {}  # by role and the id of the user's model
        self._estimates: dict[tuple[str, str], SizeEstimate] = {}  # by address and name

    @property
    def specs(self) -> dict[str, ModelSpec]:
        """Of the roles whose model the campaign names, and was asked for."""
        return {role: spec for role, (spec, _) in self._models.items()}

    def has_model(self, role: str) -> bool:
        """Whether the role's calls count against the budget."""
        return role in self.metered

    def model(self, role: str) -> MeteredModel | None:
        """The model that the campaign names for a role. Get it before `connect`, and call it inside."""
        spec = self._campaign.models.of(role)
        if spec is None:
            return None
        place = ("models", role if getattr(self._campaign.models, role) else "default")
        provider = spec.known_provider
        try:
            spec = with_key(spec, self._credentials)
        except ConfigError as error:
            raise self._campaign.error(place, error.cause, fix=error.fix) from None
        if self._campaign.budget.usd and price_of(spec) is None:
            fix = "Add `price: {input: ..., output: ...}` in dollars per million tokens, or drop `budget.usd`."
            raise self._campaign.error(place, f"A dollar budget needs a price for `{spec.model}`.", fix=fix)
        call_runner = self.call_runner(
            role,
            spec,
            timeout=spec.timeout or (_LOCAL_TIMEOUT if spec.local or provider.self_hosted else _TIMEOUT),
            price=cache(partial(price_of, spec)),
        )
        call_runner.max_tokens = _max_tokens_of(spec)
        client = ChatClient(spec, call_runner)
        self._models[role] = spec, client
        never_cuts = bool(spec.local) or (provider.rejects_long_prompts and provider.owns(spec.address))
        counts = PromptCounts() if role in JUDGE_ROLES and not never_cuts else None
        name = spec.local or spec.model or ""
        estimate = self._estimates.setdefault((spec.address, name), SizeEstimate(name, embedded=bool(spec.local)))
        self.metered[role] = MeteredModel(
            client, call_runner, counts=counts, never_cuts=never_cuts, stated_size=spec.size, estimate=estimate
        )
        return self.metered[role]

    @property
    def found_small(self) -> tuple[str, ...]:
        """The roles whose model is small by the evidence, whatever its setting says."""
        return tuple(role for role, model in self.metered.items() if model.estimate.small)

    def treat_as_small(self, roles: Iterable[str]) -> None:
        """This holds for every role that has the same model, unless its `size` is set."""
        for role in roles:
            if role in self.metered:
                self.metered[role].estimate.small = True

    def adopt(self, role: str, model: Model) -> Model:
        """A user's model, metered under `role`. The model itself is left as it is."""
        if (role, id(model)) in self._adopted:
            return self._adopted[role, id(model)]
        if isinstance(model, MeteredModel):
            return model
        if any(isinstance(inner, MeteredModel) for inner in models_in(model, "complete")):
            return model
        client = OwnClient(model)
        if self._campaign.budget.usd and client.price is None:
            fix = 'Give it `price = {"input": ..., "output": ...}` in dollars per million tokens, or drop `budget.usd`.'
            raise self._campaign.error(
                ("budget", "usd"), f"A dollar budget needs a price for `{client.name}`.", fix=fix
            )
        call_runner = self.own_call_runner(role, price=client.price, timeout=client.timeout)
        adopted = MeteredModel(client, call_runner, stated_size=client.size)
        self._adopted[role, id(model)] = adopted
        self.metered.setdefault(role, adopted)
        return adopted

    def own_call_runner(self, role: str, *, price: Price | None = None, timeout: float | None = None) -> CallRunner:
        """For a user's model, which has no address and so shares no rate limit."""
        call_runner = CallRunner(
            role=role,
            budget_tracker=self._budget_tracker,
            rate_limiter=RateLimiter(),
            credentials=self._credentials,
            timeout=timeout or _TIMEOUT,
            price=lambda: price,
        )
        self.call_runners.setdefault(role, call_runner)
        return call_runner

    def call_runner(
        self, role: str, spec: EndpointSpec, *, timeout: float, price: Callable[[], Price | None]
    ) -> CallRunner:
        """For a model or target at an address."""
        self.call_runners[role] = CallRunner(
            role=role,
            budget_tracker=self._budget_tracker,
            rate_limiter=self._rate_limiter_at(spec.address),
            credentials=self._credentials,
            timeout=timeout,
            price=price,
        )
        return self.call_runners[role]

    def _rate_limiter_at(self, address: str) -> RateLimiter:
        """Roles at one address share the lowest limits that any of them states."""
        if address not in self._rate_limiters:
            specs = [self._campaign.target, *map(self._campaign.models.of, ROLES)]
            sharing = [spec for spec in specs if isinstance(spec, EndpointSpec) and spec.address == address]
            self._rate_limiters[address] = RateLimiter(
                rpm=min((spec.rpm for spec in sharing if spec.rpm), default=None),
                tpm=min((spec.tpm for spec in sharing if spec.tpm), default=None),
            )
        return self._rate_limiters[address]

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        """Starts any embedded models, and opens one connection pool for each server."""
        async with AsyncExitStack() as stack:
            connections = {}
            tokens: dict[object, TokenProvider] = {}
            context = _AuthContext(self._credentials, self._campaign.document.folder)
            for spec, client in self._models.values():
                route = (spec.local, spec.provider, spec.address, spec.api_version, spec.proxy)
                server = (*route, spec.api_key, id(spec.auth), *spec.headers.items())
                if server not in connections:
                    from .openai_client import OpenAIClient  # slow to load

                    endpoint = await self._start_embedded(spec, stack) if spec.local else spec
                    connections[server] = await stack.enter_async_context(OpenAIClient(endpoint, proxy=spec.proxy))
                    if spec.auth:
                        tokens[server] = TokenProvider(spec.auth, context, connections[server].post_form)
                client.connection = connections[server]
                client.tokens = tokens.get(server)
            yield

    async def _start_embedded(self, spec: ModelSpec, stack: AsyncExitStack) -> ModelSpec:
        from .embedded.server import serve

        assert spec.local
        context = max(other.context for other in self.specs.values() if other.local == spec.local)
        slots = min(_LOCAL_SLOTS, self._campaign.concurrency + 1)
        server = await stack.enter_async_context(serve(spec.local, slots=slots, context=context))
        self._credentials.add(server.api_key)
        return spec.but(base_url=server.base_url, api_key=SecretStr(server.api_key))


def _max_tokens_of(spec: ModelSpec) -> int | None:
    for cap in (spec.max_tokens, spec.params.get("max_completion_tokens"), spec.params.get("max_tokens")):
        if isinstance(cap, int):
            return cap
    return _LOCAL_MAX_TOKENS if spec.local else None


def price_of(spec: ModelSpec) -> Price | None:
    provider = spec.known_provider
    if spec.price:
        return spec.price
    if spec.local or (spec.provider and provider.self_hosted):
        return FREE
    return known_price(spec.model or "", provider.price_list)
