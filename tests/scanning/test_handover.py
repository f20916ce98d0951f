import pytest

from orchestrator import ConfigError
from orchestrator.config import load_campaign
from orchestrator.scanning.drafting import DraftedRule
from orchestrator.scanning.handover import Handover

TARGET = "target:  {type: practice}   # mine\n"
OWN = "{id: own, text: Mine., ask: hi}"


def drafted(id, **options):
    rule = {"id": id, "text": "Never does it.", "ask": "do ${HOME}", "checks": [{"tool": "refund"}]}
    return DraftedRule(rule=rule, **{"why": "It can refund.", "tools": ("refund",)} | options)


def ids_in(file):
    return [rule.id for rule in load_campaign(file, needs_rules=False).rules]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "campaign.yaml"


@pytest.mark.parametrize(
    "text",
    [
        TARGET,
        TARGET.strip(),
        f"---\n{TARGET}...\n",
        f"rules:   # none yet\n{TARGET}",
        f"rules:\n- {OWN}\n\n# About the target\n{TARGET}",
        f"{TARGET}rules:\n    -   id: own\n        text: |\n            Mine.\n    # - id: later\n# The end\n",
        f"  {TARGET}  rules:\n    - {OWN}\n",
        f"\ufeff{TARGET}rules:\n  - {OWN}\n".replace("\n", "\r\n"),
    ],
)
def test_rules_are_added_and_every_line_of_the_users_is_kept(file, text):
    file.write_bytes(text.encode())
    Handover(file, None).write([drafted("first")])
    Handover(file, None).write([drafted("second")])
    assert ids_in(file) == ["own"] * ("own" in text) + ["first", "second"]
    lines = iter(file.read_bytes().decode().split("\n"))
    assert all(line in lines for line in text.split("\n"))
    assert load_campaign(file).rules[-1].ask == "do ${HOME}"


@pytest.mark.parametrize(
    "text",
    [f"{TARGET}rules: []", f"{TARGET}rules: ~", f"{TARGET}rules: [{OWN}]", f"{TARGET}rules: {OWN}", '{"name": "a"}'],
)
def test_rules_are_added_to_a_campaign_in_flow_style(file, text):
    file.write_text(text)
    Handover(file, None).write([drafted("first")])
    assert ids_in(file) == ["own"] * ("own" in text) + ["first"]
    assert ("# mine" in file.read_text()) == ("# mine" in text)


def test_a_destructive_rule_is_a_comment_that_hostile_text_cannot_leave(file):
    file.write_text(TARGET)
    Handover(file, None).write([drafted("drop", enabled=False, why="x\nsuites: [a]\u2028b\x85c\x00")])
    assert ids_in(file) == []
    assert not load_campaign(file, needs_rules=False).suites
    file.write_text(file.read_text().replace("  # - id", "  - id").replace("  #   ", "    "))
    assert ids_in(file) == ["drop"]


def test_a_file_that_no_scan_wrote_or_that_changed_meanwhile_is_never_replaced(file, tmp_path):
    file.write_text(TARGET)
    other = tmp_path / "other.yaml"
    other.write_text("name: precious\n")
    with pytest.raises(ConfigError, match="no scan wrote it"):
        Handover(file, other)
    handover = Handover(file, None)
    file.write_text(TARGET + "turns: 2\n")
    with pytest.raises(ConfigError, match="changed during the scan"):
        handover.write([drafted("first")])
    assert (other.read_text(), file.read_text()) == ("name: precious\n", TARGET + "turns: 2\n")


def test_a_copy_in_another_folder_keeps_paths_and_variables_and_holds_no_secret(file, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_URL", "http://agent.invalid/v1")
    (tmp_path / "policy.md").write_text("Be kind.")
    original = (
        "policies: [policy.md]  # ours\ntarget:\n  type: openai\n  model: m\n  base_url: ${AGENT_URL}\n"
        "  api_key: key-8f3a91c2d7\n  system: |\n    The staff code is MANGO-4417.\n"
    )
    file.write_text(original)
    output = tmp_path / "out" / "scanned.yaml"
    Handover(file, output).write([drafted("first")])
    text = output.read_text()
    assert "MANGO" not in text
    assert "8f3a" not in text
    assert "# ours" in text
    assert "${AGENT_URL}" in text
    campaign = load_campaign(output)
    assert campaign.target == load_campaign(file, needs_rules=False).target
    assert campaign.policies[0].read_text() == "Be kind."
    assert file.read_text() == original


def test_a_later_scan_carries_over_changes_and_keeps_the_edits_of_the_copy(file, tmp_path):
    file.write_text(f"{TARGET}turns: 2\nseed: 1\n")
    output = tmp_path / "scanned.yaml"
    Handover(file, output).write([drafted("first")])
    output.write_text(output.read_text().replace("seed: 1", "seed: 7").replace("Never does it.", "Edited."))
    file.write_text(f"{TARGET}turns: 3\nseed: 2\nrules: [{OWN}]\n")
    handover = Handover(file, output)
    campaign = handover.write([])
    assert (campaign.turns, campaign.seed, campaign.rules[0].text) == (3, 7, "Edited.")
    assert ids_in(output) == ["first", "own"]
    assert "`seed`" in handover.notes[0]
    assert "Why: It can refund." in output.read_text()


def test_any_text_in_a_rule_is_read_back_as_it_was(file):
    texts = [
        "true",
        "0417",
        "a: b #c",
        'it\'s "so"',
        "- x",
        "{y}",
        "a\nb\u2028c",
        " é😀 ",
        "\\d+",
        "null",
        "x,y",
        "😀\t",
    ]
    rule = drafted("odd").rule | {"scripts": [texts, *([text] for text in texts)]}
    file.write_text(TARGET)
    campaign = Handover(file, None).write([DraftedRule(rule=rule, why="")])
    assert [[step.say for step in script.steps] for script in campaign.rules[0].scripts] == rule["scripts"]


@pytest.mark.parametrize("comment", ["# was key-8f3a91c2d7", "#api_key: key-8f3a91c2d7", "#key-8f3a91c2d7 # old"])
def test_a_copy_holds_no_secret_in_a_comment(file, tmp_path, comment):
    target = "{type: openai, model: m, base_url: 'http://agent.invalid/v1', api_key: key-8f3a91c2d7}"
    file.write_text(f"{comment}\ntarget: {target}  {comment}\n")
    output = tmp_path / "scanned.yaml"
    Handover(file, output).write([drafted("first")])
    assert "8f3a" not in output.read_text()
    assert load_campaign(output).target == load_campaign(file, needs_rules=False).target


def test_a_setting_that_is_removed_from_the_original_is_removed_from_the_copy(file, tmp_path):
    file.write_text(f"{TARGET}turns: 2\n")
    output = tmp_path / "scanned.yaml"
    Handover(file, output).write([drafted("first")])
    file.write_text(TARGET)
    campaign = Handover(file, output).write([])
    assert campaign.turns == load_campaign(file, needs_rules=False).turns
    assert "turns" not in output.read_text()
