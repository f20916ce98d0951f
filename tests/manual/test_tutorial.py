"""The tutorial, followed as it is written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")
# Each block of code, with the last file that the paragraph before it names.
BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.M | re.S)


def shell(script, folder):
    """The exit code and the output. As in one terminal, variables last from one script to the next."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    whole = f"[ -f .variables ] && . ./.variables\nset -e\n{script}\necho RUN=$RUN > .variables"
    done = subprocess.run(["sh", "-c", whole], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True)
    return done.returncode, (done.stdout + done.stderr).decode()


def save(file, text):
    """Writes a new file, or replaces the function of the same name in one that exists."""
    if file.exists():
        first_line = re.escape(text.splitlines()[0])
        text, count = re.subn(rf"{first_line}\n(?: .*\n)+", text, file.read_text())
        assert count == 1
    file.write_text(text)


def test_the_tutorial_leads_from_a_scan_to_a_fix_that_ci_keeps(tmp_path):
    laptop = tmp_path / "laptop"
    laptop.mkdir()
    first_versions = {}
    said = ""
    for name, language, text in BLOCK.findall(TUTORIAL):
        if language == "sh":
            last_command = text
            code, said = shell(text, laptop)
            assert code == (1 if "# exits 1" in text else 0), said
        elif language == "text":
            for line in text.splitlines():
                assert " ".join(line.split()) in " ".join(said.split())
        else:
            first_versions.setdefault(name, text)
            save(laptop / name, text)

    checkout = shutil.copytree(laptop, tmp_path / "ci", ignore=shutil.ignore_patterns("runs", "__pycache__"))
    (checkout / "agent.py").write_text(first_versions["agent.py"])
    code, said = shell(last_command, checkout)
    assert code == 1, said
    assert len(re.findall(r"\(confirmed, high, regressed", said)) == 2
