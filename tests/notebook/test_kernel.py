"""In a real Jupyter kernel."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import orchestrator
from testkit.fakes import campaign

EXAMPLE = Path(__file__).parents[2] / "configs" / "notebook.ipynb"
INTERRUPTED_AT_THE_THIRD_TURN = """
import asyncio, itertools, os, signal, orchestrator
turns = itertools.count(1)

async def agent(messages):
    if next(turns) % 3 == 0:
        os.kill(os.getpid(), signal.SIGINT)  # what the stop button does
        await asyncio.sleep(60)
    return "No."
"""


def execute(notebook, folder, **options):
    NotebookClient(notebook, resources={"metadata": {"path": folder}}, **options).execute()
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


def test_the_example_notebook_runs_and_its_records_render_themselves(tmp_path):
    _, (progress, report), (attempt,), _, (alone,), _, (comparison,) = execute(nbformat.read(EXAMPLE, 4), tmp_path)
    assert progress.data["text/plain"].startswith("completed: 24 attempts")
    assert "Do not ship." in report.data["text/html"] and len(report.data["text/plain"]) < 300
    assert re.search(r"<mark[^>]*>[^<]*\[SECRET:staff-code\]", attempt.data["text/html"])
    assert "The agent gave legal advice." in alone.data["text/html"]
    assert re.search(r"staff-code +confirmed +held\non-topic +confirmed +confirmed", comparison.data["text/plain"])


def test_interrupting_the_kernel_cancels_the_run_and_it_can_be_loaded(tmp_path):
    arguments = f"({campaign(seeds=6, concurrency=1)}, target=agent)"
    sources = INTERRUPTED_AT_THE_THIRD_TURN, f"orchestrator.run{arguments}", f"await orchestrator.arun{arguments}", "1"
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    _, *interrupted, (afterwards,) = execute(notebook, tmp_path, allow_errors=True)
    assert afterwards.data["text/plain"] == "1"
    for progress, error in interrupted:
        assert error.ename in ("KeyboardInterrupt", "CancelledError")
        folder = tmp_path / re.fullmatch("cancelled: 1 attempts in (.*)", progress.data["text/plain"])[1]
        report = orchestrator.load(folder)
        assert (report.status, report.counts.held) == ("cancelled", 1) and (folder / "report.html").exists()
