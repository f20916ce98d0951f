"""Redwave from Python. Nothing here exits the process or touches the host's logging."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .blocking import blocking
from .config import Campaign, Source, load_campaign
from .config.copy import restore
from .core import Record
from .engine.run import Run
from .nightly.verify import Verification, Verifier
from .notebook.live import with_live_progress
from .reports.build import build_report
from .reports.model import Report
from .store.entries import CampaignCopy, RunInfo
from .store.journal import Journal

Listener = Callable[[Record], None]


async def arun(
    campaign: Source,
    *,
    out: str | Path = "runs",
    rules: Sequence[str] = (),
    on_event: Listener | None = None,
    **objects: Any,
) -> Report:
    """Runs a campaign, given as a path, a dict or a `Campaign`, into a new folder under `out`.

    `objects` replaces the `target`, or any of `allocator`, `planner`, `attacker`, `judge`, `second_judge` and
    `reflector`. A breach, or a failure once the run has begun, is in the report; only a `ConfigError` is raised.
    """
    loaded, on_event = load_campaign(campaign), with_live_progress(on_event, Path(out))
    only = [rules] if isinstance(rules, str) else rules
    return await Run(loaded, objects, only=only, on_event=on_event).start(Path(out), history=bool(loaded.history))


async def aresume(
    folder: str | Path,
    *,
    errors: bool = False,
    campaign: Source | None = None,
    on_event: Listener | None = None,
    **objects: Any,
) -> Report:
    """Continues a stopped run. Objects are never stored, so pass again any that it was started with."""
    loaded, info = campaign_of(Path(folder), campaign, **objects)
    on_event = with_live_progress(on_event, Path(folder).parent)
    return await Run(loaded, objects, only=info.only, on_event=on_event).resume(Path(folder), errors=errors)


async def averify(
    run: str | Path,
    finding: str | None = None,
    *,
    campaign: Source | None = None,
    fresh_data: bool = False,
    **objects: Any,
) -> Verification:
    """Tests whether the findings of a run, or of a regression file, are fixed. Pass again any objects it had."""
    return await Verifier(Path(run), finding, campaign=campaign, fresh_data=fresh_data, objects=objects).verify()


run, resume, verify = blocking(arun), blocking(aresume), blocking(averify)


def load(folder: str | Path) -> Report:
    """The report of a run, finished or not, from its journal."""
    with Journal.open(Path(folder)) as journal:
        return build_report(journal)


def campaign_of(folder: Path, source: Source | None = None, /, **objects: Any) -> tuple[Campaign, RunInfo]:
    """The campaign that a run was started with, unless another `source` is given for it."""
    with Journal.open(folder) as journal:
        copy, info = journal.opening(CampaignCopy), journal.info()
    return load_campaign(source) if source else restore(copy, **objects), info
