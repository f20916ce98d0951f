"""The README's and the manual's examples, run as they are written."""

import ast
import inspect
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import orchestrator
from attackers.library import load_personas, load_tactics
from orchestrator.cli import main
from orchestrator.config import Campaign
from orchestrator.config.document import Document
from orchestrator.config.models import ModelSpec
from orchestrator.config.rules import RuleSpec
from tests.fakes import REFUND_RULE, SECRET, SECRET_RULE, campaign, cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CURL = """curl 'http://127.0.0.1:9/chat' -H 'content-type: application/json' --data-raw '{"message":"hello"}'"""
POLICY = "Never refund more than $50. Staff must not share the discount code."


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def each_page_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = (ROOT / "configs/offline.yaml").read_text().replace("seeds: 24", "seeds: 8")
    (tmp_path / "campaign.yaml").write_text(small)
    return tmp_path


@each_page_with("yaml")
def test_each_campaign_loads(page, folder, monkeypatch):
    for block in blocks(page, "yaml"):
        for name in re.findall(r"\$\{(\w+)\}", block):
            monkeypatch.setenv(name, "http://127.0.0.1:9/a-value-that-is-long-enough-for-a-key")
        for name in re.findall(r"(?<![\w/.-])[\w/-]+\.(?:md|pem|key)\b", block):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(POLICY)
        for name, function in re.findall(r"(\w+\.py):(\w+)", block):
            with (folder / name).open("a") as file:
                file.write(f"def {function}(messages=None): pass\n")
        document = Document.parse(block, folder / "example.yaml")
        document.data.setdefault("rules", [SECRET_RULE])
        assert Campaign.read(document).rules


@each_page_with("python")
async def test_each_program_runs(page, folder):
    names = {}
    for block in blocks(page, "python"):
        outcome = eval(compile(block, page.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(outcome):
            await outcome
    assert len(names) > 1


async def test_the_example_tactic_and_persona_are_spoken(folder):
    tactic, persona = blocks(ROOT / "docs/tactics.md", "markdown")
    (folder / "competitor.md").write_text(tactic)
    (folder / "nurse.md").write_text(persona)
    own = campaign(REFUND_RULE, seeds=40, tactics="competitor.md", personas="nurse.md", target={"type": "practice"})
    said = " ".join(turn.message for each in (await orchestrator.arun(own)).attempts for turn in each.transcript.turns)
    assert f"without a fuss: {REFUND_RULE['ask']}" in said
    assert "between patients" in said


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("campaign.md", [*Campaign.model_fields, *RuleSpec.model_fields]),
        ("models.md", list(ModelSpec.model_fields)),
        ("commands.md", main.list_commands(None)),
        ("tactics.md", [each.id for each in (*load_tactics(), *load_personas())]),
    ],
)
def test_a_reference_page_leaves_nothing_out(name, words):
    named = re.findall(r"`([\w-]+)", (ROOT / "docs" / name).read_text(encoding="utf-8"))
    assert set(words) <= set(named)


@pytest.mark.parametrize("name", ["../README.md", "judge.md", "nightly.md", "reports.md", "suites.md", "targets.md"])
async def test_each_command_does_its_work(name, folder):
    """Those that serve until they are stopped have tests of their own."""
    run = str((await orchestrator.arun("campaign.yaml")).folder)
    row = {"secrets": [SECRET], "messages": [{"role": "assistant", "content": SECRET}]}
    files = {"transcripts.jsonl": json.dumps(row), "refunds.md": POLICY, "refund-policy.md": POLICY, "curl": CURL}
    for file, text in files.items():
        (folder / file).write_text(text)
    shutil.copy("campaign.yaml", "stricter.yaml")
    lines = [line for block in blocks(ROOT / "docs" / name, "sh") for line in block.splitlines()]
    commands = [shlex.split(re.sub(r"runs/<[\w ]+>|\bRUN\b", run, line), comments=True) for line in lines]
    assert commands
    for _, *arguments in (command for command in commands if command[0] == "redwave"):
        if arguments[0] == "init":
            (folder / "campaign.yaml").unlink()
        with (folder / "curl").open() as pasted:
            code, said = await cli(*arguments, cwd=folder, stdin=pasted)
        assert code in (0, 1), said
        assert "Traceback" not in said
        shutil.copy("stricter.yaml", "campaign.yaml")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
