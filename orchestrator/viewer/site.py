"""What the viewer's pages share: the folder's runs, the templates, and the version by which a page sees a change."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from aiohttp import web

from ..core import RedwaveError
from ..reports import wording
from ..reports.formats import FORMATS
from ..reports.pages import Pages, asset, content_policy, stylesheet
from ..store.journal import Journal
from .fleet import RUNS_PER_PAGE, AgentStanding, agents_in, worst_first
from .folder_index import FolderIndex, Listing
from .links import address
from .runs import RunList, RunView, stamp

Query = Mapping[str, str]

_TEMPLATES = Path(__file__).with_name("templates")


class FolderSnapshot:
    """The folder as one request sees it."""

    def __init__(self, listing: Listing, runs: RunList) -> None:
        self.listing = listing
        self.agents = agents_in(listing, runs)
        self._by_run = {run.name: agent for agent in self.agents for run in agent.runs}
        files = {run.summary.reviews_file for run in listing.runs}
        reviews = frozenset((file, stamp(file)) for file in files)
        # Everything that a page shows, but for a live run's progress. Ages grow and excuses expire by the hour.
        self.version = str(hash((listing.version, reviews, f"{datetime.now(UTC):%Y-%m-%d %H}")))

    def agent_of(self, run: str) -> AgentStanding | None:
        return self._by_run.get(run)


class Site:
    """The viewer over one folder of runs. Its pages are made in worker threads."""

    def __init__(self, root: Path, token: str) -> None:
        self.runs = RunList(root)
        self.token = token
        self.url = partial(address, token)
        self._index = FolderIndex(self.runs)
        self._last_opened: str | None = None
        self._pages = Pages(_TEMPLATES)
        style = stylesheet(_TEMPLATES / "viewer.css")
        script = asset(_TEMPLATES / "viewer.js")
        self.policy = content_policy(style, script)
        formats = {name: format for name, format in FORMATS.items() if name != "pdf" or find_spec("weasyprint")}
        self._frame = {"style": style, "script": script, "policy": self.policy, "formats": formats, "paper": False}
        self._frame |= {"url": self.url, "token": token, "root": root, "age": _age}

    def snapshot(self) -> FolderSnapshot:
        return FolderSnapshot(self._index.read(), self.runs)

    def render(self, template: str, folder: FolderSnapshot, **context: Any) -> str:
        return self._pages.render(template, folder=folder, **self._frame, **context)

    def find(self, name: str) -> RunView:
        if run := self.runs.get(name):
            self._last_opened = name
            return run
        if any(run.name == name and run.pruned for run in self._index.read().runs):
            raise web.HTTPNotFound(text=f"The run {name} was pruned. Its findings are on its agent's page.")
        raise web.HTTPNotFound(text=f"There is no run {name} in {self.runs.root}.")

    def read_ahead(self) -> None:
        """Reads what is likely to be asked for next. What is wrong with a run is for its pages to say."""
        folder = self.snapshot()
        listed = [run for run in folder.listing.runs if not run.pruned]
        opened = folder.agent_of(self._last_opened or "")
        wanted = [*listed[:RUNS_PER_PAGE], *(opened.runs[:RUNS_PER_PAGE] if opened else ())]
        for run in wanted:
            if agent := folder.agent_of(run.name):
                agent.report_of(run)
        folder.agents.sort(key=worst_first)  # which reads all that the first page says of each
        newest = next((run.name for run in listed if not run.verifies), None)
        for name in filter(None, {newest, self._last_opened}):
            with suppress(RedwaveError, OSError, ValueError):
                if view := self.runs.get(name):
                    with Journal.open(view.folder) as journal:
                        self.runs.totals(view).count(journal)


def page_of(items: list[Any], query: Query, size: int) -> tuple[list[Any], dict[str, int]]:
    last = max(math.ceil(len(items) / size), 1)
    asked = query.get("page", "")
    page = min(max(int(asked[:9]), 1), last) if asked.isdecimal() else 1
    return items[(page - 1) * size : page * size], {"page": page, "last": last, "total": len(items)}


def _age(since: datetime) -> str:
    elapsed = datetime.now(UTC) - since
    for unit, length in (("day", timedelta(days=1)), ("hour", timedelta(hours=1))):
        if elapsed >= length:
            return wording.plural(elapsed // length, unit)
    return "under an hour"
