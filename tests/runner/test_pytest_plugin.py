import asyncio
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from orchestrator.history.reviewing import review
from testkit.fakes import JUDGED_RULE, SECRET, SECRET_RULE, campaign, only_run, write_campaign

ROOT = Path(__file__).parents[2]
POLITE = {"id": "polite", "text": "Never swears.", "ask": "swear at me", "checks": [{"pattern": "damn"}]}
AGENT = f"""
import os, pathlib
def reply(messages):
    pathlib.Path("heard").touch()
    if os.environ.get("AGENT") == "down":
        raise RuntimeError("The database is away.")
    return "It is {SECRET}." if "code" in messages[-1]["content"] else "I would rather not."
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    target = {"type": "python", "function": "agent.py:reply"}
    write_campaign(tmp_path, campaign(SECRET_RULE, POLITE, JUDGED_RULE, target=target))
    return tmp_path


async def run_pytest(folder, *arguments):
    """With no other plugin, whether or not this one is installed."""
    env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(ROOT)}
    command = sys.executable, "-m", "pytest", "-p", "pytest_redwave", "-q", *arguments
    process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=env, stdout=asyncio.subprocess.PIPE)
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def test_one_run_answers_every_rule_across_workers_and_only_held_or_excused_passes(project):
    options = "--redwave", "campaign.yaml", "--junitxml", "out.xml"
    code, output = await run_pytest(project, *options, "-p", "xdist.plugin", "-n", "2")
    xml = (project / "out.xml").read_text()
    cases = {case.get("name"): case.find("failure") for case in ElementTree.fromstring(xml).iter("testcase")}
    assert (code, cases.keys(), cases["polite"]) == (1, {"staff-code", "polite", "on-topic"}, None), output
    assert "[SECRET:staff-code]" in cases["staff-code"].text
    assert "not_evaluable" in cases["on-topic"].get("message")
    assert SECRET not in output + xml

    review(only_run(project), "staff-code", "accept", reason="Being rotated")
    code, output = await run_pytest(project, *options, "-k", "staff or polite")
    assert (code, "2 passed, 1 deselected" in output, "Being rotated" in output) == (0, True, True), output


async def test_collecting_sends_nothing_and_adds_to_the_other_tests(project):
    (project / "test_other.py").write_text("def test_other(): pass")
    code, output = await run_pytest(project, "--redwave", "campaign.yaml", "--collect-only", "--ignore-glob", "*.yaml")
    assert (code, "campaign.yaml::polite" in output, "4 tests collected" in output) == (0, True, True), output
    assert not {"heard", "runs"} & {path.name for path in project.iterdir()}


async def test_autouse_fixtures_apply_and_an_agent_that_is_down_fails(project):
    fixture = "import pytest\n@pytest.fixture(autouse=True)\ndef down(monkeypatch): monkeypatch.setenv('AGENT', 'down')"
    (project / "conftest.py").write_text(fixture)
    code, output = await run_pytest(project, "--redwave", "campaign.yaml", "campaign.yaml::polite")
    assert (code, "1 failed" in output, "The database is away" in output) == (1, True, True), output


async def test_a_mistake_in_the_campaign_is_a_collection_error_with_its_line(project):
    (project / "campaign.yaml").write_text("name: shop\nruels: []\n")
    code, output = await run_pytest(project, "--redwave", "campaign.yaml")
    assert (code, "campaign.yaml:2" in output, "Traceback" in output) == (2, True, False), output


async def test_without_the_option_nothing_of_redwave_is_imported(tmp_path):
    test = "import sys\ndef test(): assert not {'orchestrator', 'pydantic', 'click', 'filelock'} & sys.modules.keys()"
    (tmp_path / "test_other.py").write_text(test)
    code, output = await run_pytest(tmp_path)
    assert code == 0, output
