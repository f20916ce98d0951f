import ast
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ROLES = ("planners", "attackers", "judges")

# Each imports only what comes after it.
ORDER = """
    __main__ cli __init__ api comparing scanning starter schemas rejudge runner retest controls cluster engine profiling
    targets models viewer history
    grading calls notebook reports config practice store redaction blocking net loading logs core
""".split()  # noqa: SIM905


def imports_of(path):
    """Import statements at any depth, and any string that `import_module` or a subprocess could take for a module."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = ".".join(filter(None, (*base, node.module)))
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"orchestrator(\.\w+)+(:\w+)?", str(node.value)):
            yield node.value


def imports_in(folder):
    return {name for path in (ROOT / folder).rglob("*.py") for name in imports_of(path)}


def test_each_package_imports_only_those_below_it():
    upward = []
    for path in (ROOT / "orchestrator").rglob("*.py"):
        own = path.relative_to(ROOT).with_suffix("").parts[1]
        for name in imports_of(path):
            top, _, rest = name.partition(".")
            if top == "orchestrator" and rest and ORDER.index(re.split("[.:]", rest)[0]) < ORDER.index(own):
                upward.append(f"{path.relative_to(ROOT)} imports {name}")
    assert not upward


@pytest.mark.parametrize("folder", [*ROLES, "orchestrator/core"])
def test_roles_and_core_import_nothing_of_ours_but_core(folder):
    ours = {name for name in imports_in(folder) if name.split(".")[0] in (*ROLES, "orchestrator")}
    assert ours
    assert not {name for name in ours if not name.startswith(("orchestrator.core", folder))}


def test_each_public_class_has_its_own_name_and_a_docstring():
    paths = [path for folder in ("orchestrator", *ROLES) for path in (ROOT / folder).rglob("*.py")]
    nodes = [node for path in paths for node in ast.parse(path.read_text()).body]
    classes = [node for node in nodes if isinstance(node, ast.ClassDef) and not node.name.startswith("_")]
    assert not [name for name, count in Counter(node.name for node in classes).items() if count > 1]
    assert not [node.name for node in classes if not ast.get_docstring(node)]


def test_the_orchestrator_never_imports_a_role():
    assert not {name for name in imports_in("orchestrator") if name.split(".")[0] in ROLES}


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "orchestrator", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"pydantic", "openai", "aiohttp", "rich", "asyncio"}
