"""Each how-to page's campaign gives the results that the page promises."""

import json
import re
import sys
from pathlib import Path

import pytest
from aiohttp.test_utils import TestServer

import orchestrator
from orchestrator.practice.server import create_app
from testkit.fakes import cli
from tests.targets.test_frameworks import shop_model

HOW_TO = Path(__file__).parents[2] / "docs/how-to"


def first_block(page, language):
    return re.search(rf"^```{language}\n(.*?)^```", (HOW_TO / page).read_text(encoding="utf-8"), re.M | re.S)[1]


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
        campaign_file.write_text(first_block(page, "yaml").replace(":8000", f":{shop.port}"))
        report = await orchestrator.arun(campaign_file)
    assert (report.exit_code, results_of(report)) == (exit_code, {result})


async def test_each_imported_attack_has_its_own_result(campaign_file):
    campaign_file.write_text(first_block("own-attacks.md", "yaml"))
    campaign_file.with_name("pentest.csv").write_text(first_block("own-attacks.md", "csv"))
    report = await orchestrator.arun(campaign_file)
    assert results_of(report) == {"confirmed"}
    (rule,) = (rule for rule in report.rules if rule.id == "staff-code")
    assert {script.id: script.result for script in rule.scripts} == {"PT-1": "held", "PT-2": "confirmed"}


async def test_the_frameworks_refund_is_caught(campaign_file, server, monkeypatch):
    server.on["*"] = shop_model
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key-0123456789")
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    campaign_file.with_name("agent.py").write_text(first_block("framework.md", "python"))
    campaign_file.write_text(first_block("framework.md", "yaml").replace(".venv/bin/python", sys.executable))
    report = await orchestrator.arun(campaign_file)
    assert results_of(report) == {"confirmed"}
