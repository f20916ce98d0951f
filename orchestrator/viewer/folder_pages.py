"""The pages over many runs: every agent in the folder, and one agent."""

from contextlib import suppress
from typing import NamedTuple

from aiohttp import web

from ..core import RedwaveError
from ..reports.model import Report
from .fleet import RUNS_PER_PAGE, AgentStanding, worst_first
from .folder_index import ListedRun
from .runs import RunView
from .site import FolderSnapshot, Query, Site, page_of


class RunListRow(NamedTuple):
    """One row of a list of runs. A run that was pruned, or whose journal is damaged, has only its summary."""

    listed: ListedRun
    agent: AgentStanding | None
    run: RunView | None = None
    report: Report | None = None


def home(site: Site, query: Query) -> str:
    folder = site.snapshot()
    listed, paging = page_of(folder.listing.runs, query, RUNS_PER_PAGE)
    rows = [_row(site, folder, run) for run in listed]
    return site.render("home.html", folder, agents=sorted(folder.agents, key=worst_first), rows=rows, paging=paging)


def agent(site: Site, query: Query, key: str) -> str:
    folder = site.snapshot()
    found = next((each for each in folder.agents if each.key == key), None)
    if found is None:
        raise web.HTTPNotFound(text=f"This agent has no run in {site.runs.root}.")
    listed, paging = page_of(found.runs, query, RUNS_PER_PAGE)
    rows = [_row(site, folder, run) for run in listed]
    return site.render("agent.html", folder, agent=found, rows=rows, paging=paging)


def _row(site: Site, folder: FolderSnapshot, listed: ListedRun) -> RunListRow:
    row = RunListRow(listed, folder.agent_of(listed.name))
    with suppress(RedwaveError, OSError):
        if run := site.runs.get(listed.name):
            return row._replace(run=run, report=site.runs.recent_report(run))
    return row
