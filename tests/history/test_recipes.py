import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from testkit.fakes import SECRET_RULE, campaign, write_campaign

RECIPES = Path(__file__).parents[2] / "configs" / "nightly"


def recipe(name):
    return YAML(typ="safe").load(RECIPES / name)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH: install it from conda-forge.")
def test_the_github_workflow_passes_actionlint():
    subprocess.run(["actionlint", RECIPES / "github.yml"], check=True)


def test_cron_runs_the_campaign_and_the_ci_recipes_keep_its_history_but_never_its_journal(tmp_path):
    write_campaign(tmp_path, campaign(SECRET_RULE, target={"type": "practice"}, seeds=12, turns=3))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    ended = subprocess.run(
        [shutil.copy(RECIPES / "cron.sh", tmp_path)], env=environment, capture_output=True, text=True
    )
    assert (ended.returncode, "BREACHED" in ended.stdout) == (1, True)

    steps, job = recipe("github.yml")["jobs"]["redwave"]["steps"], recipe("gitlab.yml")["redwave"]
    cached = [step["with"]["path"] for step in steps if "actions/cache" in step.get("uses", "")] + job["cache"]["paths"]
    assert [path.name for pattern in cached for path in tmp_path.glob(pattern)] == ["history.json"] * 3
    kept = {path.name for pattern in job["artifacts"]["paths"] for path in tmp_path.glob(pattern)}
    assert kept == {"report.json", "report.html", "report.md", "report.sarif"}

    (script,) = (step["run"] for step in steps if step.get("id") == "reports")
    files = {"GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "output"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment | files, check=True)
    folder = tmp_path / (tmp_path / "output").read_text().strip().removeprefix("folder=")
    assert (tmp_path / "summary").read_text() == (folder / "report.md").read_text()
