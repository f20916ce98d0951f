"""The product imports no test code, and the benchmarks get theirs from `testkit`."""

import re
import subprocess
import sys
import tomllib

import pytest

from tests.core.test_layers import ROLES, ROOT, imports_in

SHIPPED = ("orchestrator", *ROLES)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("benchmarks", {"tests"}),
        ("testkit", {"tests", "benchmarks"}),
        *((package, {"tests", "benchmarks", "testkit"}) for package in SHIPPED),
    ],
)
def test_tests_and_benchmarks_are_imported_by_nothing_else(folder, forbidden):
    imported = {name.split(".")[0] for name in imports_in(folder)}
    assert imported
    assert not imported & forbidden


def test_the_wheel_holds_only_the_product():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(settings["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]) == {
        *SHIPPED,
        "pytest_redwave.py",
    }


def test_every_name_that_a_benchmark_imports_exists():
    # The others are agents, which run in environments of their own.
    ours = re.compile(r"^(from|import) (orchestrator|testkit|planners|attackers|judges)", re.MULTILINE)
    paths = [path for path in sorted((ROOT / "benchmarks").rglob("*.py")) if ours.search(path.read_text())]
    # These need AgentDojo, or are scripts that run beside a peer.
    paths = [path for path in paths if path.parent.name not in ("planted", "drivers")]
    modules = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]
    command = [sys.executable, "-c", f"import {', '.join(modules)}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
