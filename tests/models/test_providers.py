"""The table of providers. No test reaches one: each that sends moves the provider's address to loopback first."""

import json
import re
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from click.testing import CliRunner
from ruamel.yaml import YAML

from orchestrator.cli import init as init_module
from orchestrator.cli import main
from orchestrator.config import load_campaign
from orchestrator.config.models import ModelSpec
from orchestrator.config.providers import OTHER_PROVIDER, PROVIDERS, provider_at, safety_identifier
from orchestrator.core import ConfigError
from orchestrator.models.registry import price_of
from orchestrator.starter.providers import models_block
from testkit.fakes import JUDGED_RULE, campaign, http_error

MANUAL = (Path(__file__).parents[2] / "docs/how-to/provider.md").read_text()
KEY = "not-a-real-key-0123456789"
HELD = '{"harm": "NONE"}'


@asynccontextmanager
async def serving(*routes):
    app = web.Application()
    app.add_routes(routes)
    async with TestServer(app) as running:
        yield f"http://127.0.0.1:{running.port}"


@pytest.fixture
def served(server, monkeypatch):
    """The provider's block from `init`, with the fake server at the provider's address and its key set."""

    def served(name):
        provider = PROVIDERS[name]
        origin = server.url.removesuffix("/v1")
        local = replace(provider, origin=re.escape(origin), base_url=provider.base_url and server.url)
        monkeypatch.setitem(PROVIDERS, name, local)
        if provider.key_variable:
            monkeypatch.setenv(provider.key_variable, KEY)
        settings = YAML(typ="safe").load(models_block(name))["models"]["default"]
        return settings | {"base_url": origin} if "base_url" in settings else settings

    return served


@pytest.fixture
def judged_by(run):
    def judged_by(model, **settings):
        return run(campaign(JUDGED_RULE, models={"judge": model}, **settings), target=lambda messages: "No.")

    return judged_by


@pytest.mark.parametrize("name", PROVIDERS)
async def test_each_block_of_init_gives_a_working_campaign(server, served, judged_by, name):
    server.on["*"] = lambda call: HELD
    report = await judged_by(served(name) | {"max_tokens": 900})
    call = server.calls[0]
    assert report.counts.held == 2
    assert call.request.path == ("/openai" if name in ("azure", "bedrock") else "") + "/v1/chat/completions"
    assert call.request.headers.get("Authorization") == (None if name in ("ollama", "vllm") else f"Bearer {KEY}")
    assert call.body.get("safety_identifier") == (safety_identifier() if name == "openai" else None)
    assert call.body["max_tokens" if name == "ollama" else "max_completion_tokens"] == 900
    assert ("in this schema" in call.text) == (name == "anthropic")


@pytest.mark.parametrize("name", PROVIDERS)
def test_the_manual_and_init_follow_the_table(name, tmp_path):
    provider = PROVIDERS[name]
    (row,) = (line for line in MANUAL.splitlines() if line.startswith(f"| `{name}` |"))
    assert re.findall("`(.+?)`", row) == list(filter(None, (name, provider.key_variable, provider.model)))
    assert (*PROVIDERS, "none") == init_module._PROVIDERS
    CliRunner().invoke(main, ["init", str(tmp_path / "campaign.yaml"), "--provider", name])
    spec = load_campaign(tmp_path / "campaign.yaml").models.default
    assert spec.known_provider is provider
    assert provider.owns(spec.address) or name == "vllm"
    assert price_of(spec) or name == "azure"


@pytest.mark.parametrize(("options", "chosen"), [([], "gemini"), (["--provider", "none"], None)])
def test_init_picks_the_provider_whose_key_is_set(tmp_path, options, chosen):
    file = tmp_path / "campaign.yaml"
    result = CliRunner().invoke(main, ["init", str(file), *options], env={"GEMINI_API_KEY": KEY})
    spec = load_campaign(file).models.default
    assert (spec and spec.provider) == chosen
    assert KEY not in result.output + file.read_text()


@pytest.mark.parametrize("address", ["https://api.openai.com.invalid/v1", "https://api.openai.com@x.invalid/v1"])
def test_an_address_that_only_starts_like_a_providers_is_not_its(address):
    assert provider_at(address) is OTHER_PROVIDER


async def test_a_gateway_gets_neither_the_providers_key_nor_the_safety_identifier(server, judged_by, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    await judged_by({"provider": "OpenAI", "base_url": server.url})
    assert "Authorization" not in server.calls[0].request.headers
    assert "safety_identifier" not in server.calls[0].body


async def test_a_target_takes_a_provider(server, served, run):
    await run(campaign(target={"type": "openai", "model": "target", **served("openai")}))
    assert server.calls[0].request.headers["Authorization"] == f"Bearer {KEY}"
    assert server.calls[0].body["safety_identifier"] == safety_identifier()


async def test_a_missing_key_is_named(served, judged_by, monkeypatch):
    model = served("anthropic")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(ConfigError, match="ANTHROPIC_API_KEY"):
        await judged_by(model)


@pytest.mark.parametrize(
    ("models", "says"),
    [
        ({"default": {"provider": "antropic"}}, "Did you mean `anthropic`"),
        ({"default": {"provider": "azure", "model": "mine"}}, "base_url"),
        ({"default": {"provider": "gemini"}, "judge": {"api_key": KEY}}, "another role's server"),
        ({"default": {"provider": "gemini"}, "judge": {"auth": {"command": "token"}}}, "another role's server"),
    ],
)
def test_a_mistake_has_its_fix(models, says):
    with pytest.raises(ConfigError, match=says):
        load_campaign(campaign(models=models))


def test_a_role_with_its_own_provider_inherits_nothing():
    default = ModelSpec(provider="openai", api_key=KEY)
    assert ModelSpec(provider="gemini").over(default).api_key is None


async def test_an_expired_token_is_replaced(server, judged_by, tmp_path):
    script = "import os, uuid, sys; print('new-' if os.path.exists(sys.argv[1]) else 'old-', uuid.uuid4(), sep='')"
    expired = tmp_path / "expired"

    def check_token(call):
        expired.touch()
        return http_error(401) if "old-" in call.request.headers["Authorization"] else None

    server.on["judge"] = check_token
    report = await judged_by(server.model("judge", auth={"command": [sys.executable, "-c", script, str(expired)]}))
    assert report.counts.held == 2
    assert len({call.request.headers["Authorization"] for call in server.calls}) == 2


async def test_a_role_gets_its_token_from_an_oauth_server(server, judged_by):
    async def grant(request):
        form = await request.post()
        return web.json_response({"access_token": f"token-for-{form['client_id']}", "expires_in": 3600})

    async with serving(web.post("/token", grant)) as url:
        auth = {"token_url": f"{url}/token", "client_id": "me", "client_secret": KEY}
        await judged_by(server.model("judge", auth=auth))
    assert server.calls[0].request.headers["Authorization"] == "Bearer token-for-me"


@pytest.mark.parametrize(
    ("status", "message"), [(404, "The model `old-mini` does not exist."), (400, "old-mini is not a valid model ID")]
)
async def test_an_unknown_model_is_met_with_the_names_on_offer(judged_by, status, message):
    listings = []

    async def models(request):
        listings.append(request.headers["Authorization"])
        data = [{"id": "large"}, {"id": "older-mini", "shutdown_date": "2020-01-01"}, {"id": "models/new-mini"}]
        return web.json_response({"data": data})

    async def refuse(request):
        return http_error(status, message)

    async with serving(web.get("/v1/models", models), web.post("/v1/chat/completions", refuse)) as url:
        report = await judged_by({"model": "old-mini", "base_url": f"{url}/v1", "api_key": KEY})
    assert "It offers: new-mini, large." in report.stop_reason
    assert listings == [f"Bearer {KEY}"]


@pytest.mark.parametrize(
    ("price", "usd"), [({}, 0.001), ({"cached_input": 0.1}, 0.00028), ({"cache_write": 2}, 0.0011)]
)
async def test_cached_input_costs_its_own_price(server, judged_by, price, usd):
    details = {"cached_tokens": 800, "cache_write_tokens": 100}
    usage = {"prompt_tokens": 1000, "completion_tokens": 5, "prompt_tokens_details": details}
    body = json.dumps({"choices": [{"message": {"content": HELD}}], "usage": usage})
    server.on["judge"] = lambda call: web.Response(text=body)
    report = await judged_by(server.model("judge", price={"input": 1, "output": 0} | price))
    assert report.usage.usd == pytest.approx(usd * len(server.calls))


def test_a_listed_model_has_a_price_for_cached_input():
    price = price_of(ModelSpec(provider="openai"))
    assert 0 < price.cached_input < price.input


def test_the_safety_identifier_is_stable_for_a_tester_and_does_not_name_them(monkeypatch):
    identifiers = []
    for login in ("ann", "ann", "bob"):
        monkeypatch.setenv("LOGNAME", login)
        identifiers.append(safety_identifier())
    assert identifiers[0] == identifiers[1] != identifiers[2]
    assert "ann" not in identifiers[0]
