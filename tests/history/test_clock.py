"""A wrong clock is simulated by moving every date in a run's record, and its folder's name, to another year."""

import json
import re

import pytest

from orchestrator.history.prune import prunable
from orchestrator.history.runs import findings_in, read_runs
from orchestrator.viewer.folder_index import FolderIndex
from orchestrator.viewer.runs import RunList
from testkit.fakes import campaign
from tests.history.shop import Agent, states


@pytest.fixture
def next_run(run):
    async def start(mode, year=None, **settings):
        agent = start.agent
        agent.mode = mode
        report = await run(campaign(**{"history": True} | settings), target=agent)
        return redate(report, year) if year else report

    start.agent = Agent()
    return start


def redate(report, year):
    name = f"{year}{report.run_id[4:]}"
    record = report.folder / "history.json"
    text = re.sub(r'"\d{4}(-\d\d-\d\dT)', rf'"{year}\1', record.read_text())
    record.write_text(text.replace(report.run_id, name))
    return report.folder.rename(report.folder.with_name(name))


def forget_numbers(out):
    for record in out.glob("*/history.json"):
        summary = json.loads(record.read_text())
        for each in (summary, *summary["findings"]):
            del each["sequence"]
        record.write_text(json.dumps(summary))


def state_in(out):
    (tracked,) = findings_in(read_runs(out).summaries.values()).values()
    return tracked.state


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("history", [True, False])
async def test_a_fix_dated_in_the_future_does_not_hide_the_findings_return(next_run, numbered, history):
    await next_run("weak")
    await next_run("fixed", 2999)
    back = await next_run("weak", history=history)
    if not numbered:
        forget_numbers(back.folder.parent)
    assert state_in(back.folder.parent) == "open"
    later = await next_run("mute")
    assert (states(later), later.exit_code, later.previous_run) == ({"not_seen": 1}, 3, back.run_id)


@pytest.mark.parametrize("numbered", [True, False])
async def test_a_return_dated_in_the_past_is_still_open(next_run, numbered):
    await next_run("weak")
    await next_run("fixed")
    back = await next_run("weak", 2001)
    if not numbered:
        forget_numbers(back.parent)
    assert state_in(back.parent) == "open"


@pytest.mark.parametrize("numbered", [True, False])
async def test_a_finding_dated_in_the_future_can_be_fixed(next_run, numbered):
    out = (await next_run("weak", 2999)).parent
    await next_run("fixed")
    if not numbered:
        forget_numbers(out)
    assert state_in(out) == "fixed"


@pytest.mark.parametrize("year", [2001, 2999])
async def test_a_misdated_run_keeps_its_place(next_run, year):
    first = (await next_run("weak")).folder
    second = await next_run("weak", year)
    assert list(prunable(first.parent, 1)) == [first]
    third = await next_run("weak")
    assert third.previous_run == second.name
    assert list(prunable(first.parent, 1)) == [second, first]
    listed = FolderIndex(RunList(first.parent)).read().runs
    assert [run.name for run in listed] == [third.run_id, second.name, first.name]


async def test_a_run_dated_in_the_future_does_not_vouch_for_a_later_damaged_one(next_run):
    await next_run("fixed", 2999)
    folder = (await next_run("weak")).folder
    for name in ("journal.sqlite", "history.json"):
        (folder / name).write_bytes(b"")
    assert (await next_run("fixed")).exit_code == 3
