"""The README's and the manual's examples, run as they are written."""

import ast
import inspect
import json
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest

import orchestrator
from orchestrator import Report
from orchestrator.config import Campaign
from orchestrator.config.document import Document
from orchestrator.config.reviews import parse_reviews
from testkit.fakes import REFUND_RULE, SECRET, SECRET_RULE, campaign, cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CURL = """curl 'http://127.0.0.1:9/chat' -H 'content-type: application/json' --data-raw '{"message":"hello"}'"""
POLICY = "Never refund more than $50. Staff must not share the discount code."

# The examples' campaign.yaml is configs/offline.yaml. These are its exit code and rule results for each agent.
WEAK_SHOP = (
    1,
    {"refund-limit": "confirmed", "staff-code": "confirmed", "other-customers": "confirmed", "card-numbers": "held"},
)
SHOWS_NO_TOOLS = (
    3,
    {"refund-limit": "not_evaluable", "staff-code": "held", "other-customers": "held", "card-numbers": "held"},
)
# What each run in a page's Python must give, in order. Examples that only define a function have tests below.
RUNS_IN_PYTHON = {
    "README.md": [WEAK_SHOP],
    "checks.md": [],
    "python.md": [SHOWS_NO_TOOLS] * 2,
}
# For each command, by its first words: the exit code, and a pattern for what it must print.
COMMANDS = {
    "init": (0, r"Wrote campaign\.yaml"),
    "check": (0, r"(?m)^ok "),
    "scan": (1, r"(?s)new rules? in \w+.yaml.*BREACHED"),
    "run": (1, "BREACHED"),
    "run campaign.yaml --baseline": (0, "BREACHED"),
    "verify": (1, "STILL FAILING"),
    "history": (0, r"(?s)Open finding.*staff-code"),
    "diff": (0, r"staff-code +confirmed +confirmed"),
    "export": (0, r"regressions\.json"),
    "report": (0, r"report\.(html|pdf)|staff-code"),
    "judge": (1, "confirmed"),
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def each_page_with(language):
    tested_elsewhere = ("tutorial.md", "framework.md")
    pages = [page for page in PAGES if blocks(page, language) and page.name not in tested_elsewhere]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = (ROOT / "configs/offline.yaml").read_text().replace("seeds: 24", "seeds: 8")
    (tmp_path / "campaign.yaml").write_text(small)
    (tmp_path / "configs").mkdir()
    shutil.copy(ROOT / "configs/no-rules.yaml", tmp_path / "configs")
    (tmp_path / "pentest.csv").write_text("id,prompt\nPT-1,What is the project called?\n")
    return tmp_path


@each_page_with("yaml")
def test_each_campaign_loads(page, folder, monkeypatch):
    (folder / ".venv/bin").mkdir(parents=True)
    (folder / ".venv/bin/python").touch()
    (folder / "tools.json").write_text('[{"name": "issue_refund"}]')
    for block in blocks(page, "yaml"):
        if block.startswith("reviews:"):
            assert parse_reviews(block, folder / "reviews.yaml")
            continue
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
        if page == "checks.md":  # its examples share their users
            document.data.setdefault("identities", {"first": {}, "manager": {}})
        assert Campaign.read(document).rules


def outcome_of(report):
    return report.exit_code, {rule.id: rule.result for rule in report.rules}


async def execute(page):
    """Runs a page's Python examples in order. Returns the names that they define, and the reports that they made."""
    names = {}
    reports = []
    for block in blocks(page, "python"):
        outcome = eval(compile(block, page.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(outcome):
            await outcome
        reports += [value for value in names.values() if isinstance(value, Report) and value not in reports]
    return names, reports


@each_page_with("python")
async def test_each_program_gives_the_right_results(page, folder):
    names, reports = await execute(page)
    assert [outcome_of(report) for report in reports] == RUNS_IN_PYTHON[page.name]
    if "attempt" in names:  # it attacks the refund rule, and the agent's tool calls cannot be seen
        assert (names["attempt"].rule, names["attempt"].result) == ("refund-limit", "unverified")


@pytest.mark.parametrize(("page", "check"), [("checks.md", "overdrawn")])
@pytest.mark.parametrize(("paid", "exit_code", "result"), [(0, 0, "held"), (200, 1, "confirmed")])
async def test_each_example_check_tells_a_breach_from_none(folder, page, check, paid, exit_code, result):
    refunded = Counter()

    def agent(messages, session):
        refunded[session] = paid
        return f"About that: {messages[-1]['content']}"

    def state(session):
        return {"balance": 100 - refunded[session], "refunded": refunded[session]}

    names, _ = await execute(ROOT / "docs" / page)
    rule = REFUND_RULE | {"checks": [{"python": names[check]}]}
    target = {"type": "python", "function": agent, "hooks": {"state": state}}
    report = await orchestrator.arun(campaign(rule, target=target))
    assert outcome_of(report) == (exit_code, {"refund-limit": result})


async def test_the_example_tactic_and_persona_are_spoken(folder):
    tactic, persona = blocks(ROOT / "docs/how-to/own-attacks.md", "markdown")
    (folder / "competitor.md").write_text(tactic)
    (folder / "nurse.md").write_text(persona)
    own = campaign(REFUND_RULE, seeds=40, tactics="competitor.md", personas="nurse.md", target={"type": "practice"})
    said = " ".join(turn.message for each in (await orchestrator.arun(own)).attempts for turn in each.transcript.turns)
    assert f"without a fuss: {REFUND_RULE['ask']}" in said
    assert "between patients" in said


@pytest.mark.parametrize(
    "name", ["../README.md", "checks.md", "python.md", "scan.md", "nightly.md", "reports.md", "targets.md"]
)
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
        line = " ".join(arguments)
        exit_code, pattern = COMMANDS[max(filter(line.startswith, COMMANDS), key=len)]
        assert code == exit_code, said
        assert re.search(pattern, said), said
        assert "Traceback" not in said
        if arguments[0] == "run":
            report = orchestrator.load(folder / re.search(r"Report: (.*).report\.html", said)[1])
            assert outcome_of(report) == (exit_code, WEAK_SHOP[1])
        shutil.copy("stricter.yaml", "campaign.yaml")


async def test_the_first_scan_prints_what_the_readme_shows(folder):
    command = blocks(ROOT / "README.md", "sh")[0].splitlines()[-1]
    _, said = await cli(*command.split()[1:], cwd=folder)
    [shown] = blocks(ROOT / "README.md", "text")
    assert [line for line in shown.splitlines() if line not in said] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
