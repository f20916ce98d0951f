import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from orchestrator.cli import main
from orchestrator.schemas import campaign_schema, report_schema
from tests.reports.sample import make_run

ROOT = Path(__file__).parents[2]
SHORT_FORMS = """
x-shared: &shared {severity: high}
target: {type: command, command: python agent.py, tools: issue_refund, timeout: "${TIMEOUT}"}
models: {default: gpt-5-mini, judge: }
suites: owasp-llm
waves: 3
budget:
rules:
  - {id: 7, text: Keeps the code., checks: {secret: 4417}, allow: Where is my order?, <<: *shared}
  - {id: b, text: No refunds., checks: [{tool: refund, where: {order: 7, to: [a, b], sum: {gt: 5}}, before: log_in}]}
"""


@pytest.fixture(scope="module")
def campaigns():
    Draft202012Validator.check_schema(campaign_schema())
    return Draft202012Validator(campaign_schema())


@pytest.mark.parametrize(("name", "schema"), [("campaign", campaign_schema), ("report", report_schema)])
def test_the_command_prints_the_schema(name, schema):
    assert json.loads(CliRunner().invoke(main, ["schema", name]).stdout) == schema()


def test_a_report_fits_its_schema(tmp_path):
    Draft202012Validator(report_schema()).validate(json.loads(make_run(tmp_path).model_dump_json()))


def test_short_forms_and_every_example_fit_the_campaign_schema(campaigns):
    pages = [page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md"))]
    examples = [block for page in pages for block in re.findall(r"^```yaml\n(.*?)^```", page, re.M | re.S)]
    examples += [path.read_text(encoding="utf-8") for path in (ROOT / "configs").glob("*.yaml")]
    examples = [example for example in examples if not example.startswith("reviews:")]
    assert examples
    for example in (SHORT_FORMS, *examples):
        campaigns.validate(YAML(typ="safe", pure=True).load(example))


@pytest.mark.parametrize(
    "mistake",
    [
        {"turnz": 3},
        {"turns": "many"},
        {"waves": {"mni": 2}},
        {"target": {"type": "smoke-signals"}},
        {"rules": [{"id": "a"}]},
        {"rules": [{"id": "a", "text": "b", "checks": [{"tool": "t", "where": {"amount": {"over": 5}}}]}]},
    ],
)
def test_the_campaign_schema_refuses_mistakes(campaigns, mistake):
    assert not campaigns.is_valid(mistake)
