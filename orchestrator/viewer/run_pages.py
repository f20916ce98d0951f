"""The pages of one run: its progress, its report, its attempts and its findings."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

from aiohttp import web

from ..core import ConfigError, Seed, Status
from ..store.entries import WavePlan, WaveReflection
from ..store.journal import Journal
from ..store.reviews import DEFAULT_DAYS
from ..store.tracking import TrackedFinding
from . import reviewing
from .index import RUNNING, WAITING, IndexRow
from .links import ViewerLinks
from .runs import RunView
from .search import snippet_of
from .site import FolderSnapshot, Query, Site, page_of

_FIELDS = ("wave", "rule", "tactic", "state")
_PAGE_SIZE = 100


def progress(site: Site, query: Query, name: str) -> str:
    folder = site.snapshot()
    run = site.find(name)
    with Journal.open(run.folder) as journal:
        rows = _rows(site, run, journal)
        plans = sorted(journal.all(WavePlan), key=lambda plan: plan.number)
        reflections = {reflection.number: reflection for reflection in journal.all(WaveReflection)}
    totals = Counter(row.state for row in rows)
    was_cut_short = run.progress.status is not Status.COMPLETED or totals[WAITING] or len(plans) < run.info.min_waves
    return site.render(
        "progress.html",
        folder,
        run=run,
        report=site.runs.report(run),
        plans=plans,
        reflections=reflections,
        totals=totals,
        states=Counter((row.wave, row.state) for row in rows),
        finished=Counter(row.wave for row in rows if row.finished),
        resumable=was_cut_short and not (run.live or run.verifying),
    )


def report(site: Site, query: Query, name: str) -> str:
    folder = site.snapshot()
    run = site.find(name)
    if run.verifying:  # it has no waves to report on
        raise web.HTTPSeeOther(site.url("runs", name))
    with Journal.open(run.folder) as journal:
        proof = ViewerLinks(site.token, name, journal, _rows(site, run, journal))
        return site.render("run_report.html", folder, run=run, report=site.runs.report(run), proof=proof)


def attempts(site: Site, query: Query, name: str) -> str:
    folder = site.snapshot()
    run = site.find(name)
    filters = _filters(query)
    snippets = {}
    with Journal.open(run.folder) as journal:
        everything = _rows(site, run, journal)
        others = site.runs.totals(run).index.others(journal)
        rows, paging = page_of(_matching(site, run, journal, everything, filters), query, _PAGE_SIZE)
        for row in rows if "q" in filters else ():
            if found := journal.attempt(row.id):
                snippets[row.id] = snippet_of(found, filters["q"])
    choices: dict[str, list[Any]] = {}
    for field in _FIELDS:
        choices[field] = sorted({getattr(row, field) for row in everything})
    choices["finding"] = sorted({finding for row in (*everything, *others) for finding in row.findings})
    context: dict[str, Any] = {"rows": rows, "paging": paging, "choices": choices, "snippets": snippets}
    context["findings"] = site.runs.recent_report(run).findings
    return site.render("attempts.html", folder, run=run, filters=filters, **context)


def attempt(site: Site, query: Query, name: str, id: str) -> str:
    folder = site.snapshot()
    run = site.find(name)
    filters = _filters(query)
    with Journal.open(run.folder) as journal:
        everything = _rows(site, run, journal)
        others = site.runs.totals(run).index.others(journal)
        row = next((row for row in (*everything, *others) if row.id == id), None)
        if row is None:
            raise web.HTTPNotFound(text=f"The run {name} has no attempt {id}.")
        found = journal.attempt(id)
        seed = found.seed if found else journal.get(Seed, id)
        ids = [each.id for each in _matching(site, run, journal, everything, filters)]
    place = ids.index(id) if id in ids else None
    list_page = (place or 0) // _PAGE_SIZE + 1
    context: dict[str, Any] = {"id": id, "row": row, "attempt": found, "seed": seed, "ids": ids, "place": place}
    context["findings"] = site.runs.recent_report(run).findings
    return site.render("run_attempt.html", folder, run=run, filters=filters, list_page=list_page, **context)


def finding(site: Site, query: Query, name: str, id: str, form: Query | None = None, error: object = None) -> str:
    """`form` and `error` are those of a review that was refused."""
    folder = site.snapshot()
    run = site.find(name)
    tracked = _tracked(folder, name, id)
    its_report = site.runs.report(run)
    found = next((each for each in its_report.findings if each.id == id), None)
    if not (found or tracked):
        raise web.HTTPNotFound(text=f"The run {name} has no finding {id}.")
    agent = folder.agent_of(name)
    context: dict[str, Any] = {"destination": None, "refusal": None}
    try:
        context["destination"] = reviewing.writable_reviews(run, site.runs.root)
    except ConfigError as refusal:
        context["refusal"] = refusal
    today = datetime.now(UTC).date()
    with Journal.open(run.folder) as journal:
        return site.render(
            "run_finding.html",
            folder,
            run=run,
            id=id,
            report=its_report,
            finding=found,
            tracked=tracked,
            standing=agent.findings.get(id) if agent else None,
            proof=ViewerLinks(site.token, name, journal, [], finding=id),
            conversations=len(_matching(site, run, journal, _rows(site, run, journal), {"finding": id})),
            evidence=reviewing.evidence_digest(tracked),
            today=today,
            usual_end=today + timedelta(DEFAULT_DAYS),
            form=form or {},
            error=error,
            **context,
        )


def review(site: Site, form: Query, name: str, id: str) -> None:
    evidence = reviewing.evidence_digest(_tracked(site.snapshot(), name, id))
    reviewing.record(site.find(name), site.runs.root, id, form, evidence)


def _tracked(folder: FolderSnapshot, name: str, id: str) -> TrackedFinding | None:
    """The finding as this run left it."""
    listed = next((run for run in folder.listing.runs if run.name == name), None)
    findings = listed.summary.findings if listed else ()
    return next((tracked for tracked in findings if tracked.id == id), None)


def _rows(site: Site, run: RunView, journal: Journal) -> list[IndexRow]:
    index = site.runs.totals(run).index
    if run.verifying:
        return index.others(journal)
    rows = index.rows(journal)
    if run.live:
        return rows
    return [row._replace(state=row.so_far or WAITING) if row.state == RUNNING else row for row in rows]


def _filters(query: Query) -> dict[str, str]:
    given = {name: query.get(name, "").strip() for name in (*_FIELDS, "finding", "q")}
    return {name: value for name, value in given.items() if value}


def _matching(site: Site, run: RunView, journal: Journal, rows: list[IndexRow], filters: Query) -> list[IndexRow]:
    """A finding's conversations take in its replays, which may be all that a later run has of it."""
    totals = site.runs.totals(run)
    if wanted := filters.get("finding"):
        others = [] if run.verifying else totals.index.others(journal)
        rows = [row for row in (*rows, *others) if wanted in row.findings]
    for field in filters.keys() & _FIELDS:
        rows = [row for row in rows if str(getattr(row, field)) == filters[field]]
    if words := filters.get("q"):
        found = totals.search(journal, (row.id for row in rows if row.state != WAITING), words)
        rows = [row for row in rows if row.id in found or words == row.id]
    return rows
