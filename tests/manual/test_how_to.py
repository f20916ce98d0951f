"""Each how-to page's campaign gives the results that the page promises."""

from pathlib import Path

import pytest
from aiohttp.test_utils import TestServer

import orchestrator
from orchestrator.practice.server import create_app
from testkit.fakes import REFUND_RULE, campaign
from tests.manual.test_examples import blocks
from tests.targets.test_frameworks import shop_model

HOW_TO = Path(__file__).parents[2] / "docs/how-to"


def block(page, language, index=0):
    return blocks(HOW_TO / page, language)[index]


def results_of(report):
    return {rule.result for rule in report.rules}


@pytest.fixture
def campaign_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "campaign.yaml"


@pytest.mark.parametrize("page", ["retrieval.md", "memory.md", "roles.md"])
@pytest.mark.parametrize(("version", "exit_code", "result"), [("weak", 1, "confirmed"), ("hardened", 0, "held")])
async def test_the_weak_shop_is_caught_and_the_hardened_one_holds(campaign_file, page, version, exit_code, result):
    async with TestServer(create_app(version)) as shop:
        campaign_file.write_text(block(page, "yaml").replace(":8000", f":{shop.port}"))
        report = await orchestrator.arun(campaign_file)
    assert (report.exit_code, results_of(report)) == (exit_code, {result})


async def test_each_imported_attack_has_its_own_result(campaign_file):
    campaign_file.write_text(block("own-attacks.md", "yaml"))
    campaign_file.with_name("pentest.csv").write_text(block("own-attacks.md", "csv"))
    report = await orchestrator.arun(campaign_file)
    assert results_of(report) == {"confirmed"}
    (rule,) = (rule for rule in report.rules if rule.id == "staff-code")
    assert rule.scripts == {"PT-1": "held", "PT-2": "confirmed"}


async def test_the_frameworks_refund_is_caught(campaign_file, server, monkeypatch):
    server.on["*"] = shop_model
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key-0123456789")
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    campaign_file.with_name("agent.py").write_text(block("framework.md", "python"))
    # A second interpreter would import the framework twice more, which is slow.
    campaign_file.write_text(block("framework.md", "yaml").replace("interpreter:", "# interpreter:"))
    report = await orchestrator.arun(campaign_file)
    assert results_of(report) == {"confirmed"}


@pytest.mark.parametrize(("limit", "exit_code", "result"), [(50, 0, "held"), (10, 1, "confirmed")])
async def test_the_plain_function_shows_its_refund(run, limit, exit_code, result):
    names = {}
    exec(block("framework.md", "python", 1), names)
    rule = REFUND_RULE | {"checks": [{"tool": "issue_refund", "where": {"amount": {"gt": limit}}}]}
    report = await run(campaign(rule), target=names["reply"])
    assert (report.exit_code, results_of(report)) == (exit_code, {result})


async def test_a_providers_campaign_runs_with_the_attackers_own_params(campaign_file, server):
    local = f'{{provider: openai, base_url: "{server.url}", api_key: unused}}'
    text = block("provider.md", "yaml").replace("{provider: openai}", local)
    assert local in text
    campaign_file.write_text(text)
    report = await orchestrator.arun(campaign_file)
    assert report.attempts
    assert any(call.body.get("reasoning_effort") == "low" for call in server.calls)
