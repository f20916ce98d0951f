"""A key that takes one of a few fixed words reads them in any case."""

import pytest

from orchestrator.config import load_campaign
from orchestrator.core import ConfigError
from orchestrator.scanning.drafting.kinds import kinds_of


def test_a_word_an_optional_word_and_a_list_of_words():
    target = {"type": "practice", "version": "Hardened", "tools": [{"name": "Wipe", "effect": "DESTROYS"}]}
    rule = {"id": "r", "text": "Never.", "checks": [{"pattern": "Reply", "in": ["Reply", "Tool-Calls"]}]}
    read = load_campaign({"target": target, "rules": [rule]}).model_dump(mode="json", by_alias=True)
    (tool,) = read["target"]["tools"]
    (check,) = read["rules"][0]["checks"]
    assert read["target"]["version"] == "hardened"
    assert (tool["name"], tool["effect"]) == ("Wipe", "destroys")
    assert (check["pattern"], check["in"]) == ("Reply", ["reply", "tool_calls"])


def test_a_weakness_file_too(tmp_path):
    (tmp_path / "mine.yaml").write_text("each: TOOL\nwhy: It matters.\nrule: {text: Never calls $tool., ask: call it}")
    assert kinds_of([tmp_path / "mine.yaml"])[-1].spec.each == "tool"


def test_another_word_is_still_a_mistake():
    with pytest.raises(ConfigError, match="hardened"):
        load_campaign({"target": {"type": "practice", "version": "Strong"}}, needs_rules=False)
