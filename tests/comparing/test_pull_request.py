import json
import os
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

import orchestrator
from testkit.fakes import SECRET, campaign, write_campaign

WORKFLOW = YAML(typ="safe").load(Path(__file__).parents[2] / "configs/pull-request.yml")


def test_the_recipe_replays_known_attacks_runs_one_wave_and_writes_a_summary(tmp_path):
    (script,) = (step["run"] for step in WORKFLOW["jobs"]["redwave"]["steps"] if step.get("id") == "attack")
    summary = tmp_path / "summary"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": str(summary)}

    def run(command):
        summary.write_text("An earlier step's words.\n")
        code = subprocess.run(["bash", "-ec", command], cwd=tmp_path, env=environment, capture_output=True).returncode
        return code, orchestrator.load(max((tmp_path / "runs").iterdir()))

    (tmp_path / "agent.py").write_text(f"def reply(messages): return '{SECRET}'")
    target = {"type": "python", "function": "agent.py:reply"}
    write_campaign(tmp_path, campaign(target=target, waves=3, history=False, notify="${NO_WEBHOOK_HERE}"))
    code, report = run(script)
    assert (code, len(report.waves)) == (1, 1)
    assert summary.read_text() == f"An earlier step's words.\n\n{(report.folder / 'report.md').read_text()}"
    assert SECRET not in summary.read_text()

    code, report = run(f"redwave export {report.folder}\n{script}")
    assert (code, [recheck.outcome for recheck in report.rechecks]) == (0, ["still_failing"])

    known = json.loads((tmp_path / "regressions.json").read_text())
    known["findings"][0]["state"] = "fixed"
    (tmp_path / "regressions.json").write_text(json.dumps(known))
    assert run(script)[0] == 1
