import os
import sys

import pytest

import orchestrator
from testkit.fakes import SECRET, SECRET_RULE, campaign, cli, write_campaign


@pytest.mark.parametrize("function", ["shop_app.agent:reply", "shop_app/agent.py:reply", "shop_app\\agent.py:reply"])
def test_an_agent_in_a_package_beside_the_campaign_imports_from_any_folder(function, tmp_path, monkeypatch):
    package = tmp_path / "shop_app"
    package.mkdir()
    (package / "words.py").write_text(f"CODE = {SECRET!r}")
    (package / "agent.py").write_text("from shop_app.words import CODE\ndef reply(messages): return CODE")
    path = write_campaign(tmp_path, campaign(target={"type": "python", "function": function}))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    try:
        assert orchestrator.run(path, out=tmp_path / "runs", rules="staff-code").verdict == "breached"
    finally:
        for name in [name for name in sys.modules if name.startswith("shop_app")]:
            del sys.modules[name]


async def test_a_breach_exits_1_where_the_output_cannot_encode_the_agents_words(tmp_path):
    (tmp_path / "agent.py").write_text("def reply(messages): return '\\N{OWL} hoot'")
    rule = SECRET_RULE | {"checks": [{"pattern": ". hoot"}]}
    path = write_campaign(tmp_path, campaign(rule, target={"type": "python", "function": "agent.py:reply"}))
    code, said = await cli("run", path, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert code == 1, said
    assert "hoot" in said


async def test_the_error_that_ended_a_run_is_told_once_with_a_command_that_can_be_pasted(tmp_path):
    (tmp_path / "agent.py").write_text("def reply(messages): raise ValueError('no database')")
    path = write_campaign(tmp_path, campaign(target={"type": "python", "function": "agent.py:reply"}, preflight=True))
    code, said = await cli("run", path, "--out", "my runs", cwd=tmp_path)
    assert code == 3
    assert "Error: The target failed a harmless trial" in said
    assert "The target failed 1" not in said
    assert f"redwave resume '{tmp_path}/my runs/" in said
