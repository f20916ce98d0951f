"""Redwave from Python. Nothing here exits the process or touches the host's logging."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .blocking import blocking
from .calls.budget import BudgetTracker
from .cluster import executor_factory
from .comparing.comparer import Comparer
from .config import Campaign, Source, load_campaign
from .config.copy import restore
from .core import Attempt, ConfigError, Message, Record, Seed, Transcript
from .core.job import Job
from .core.spelling import suggest
from .engine.components import Components
from .engine.pool import Pool
from .notebook.live import with_live_progress
from .rejudge.judge_controls import control_judges, untrusted
from .rejudge.messages import transcript_of
from .rejudge.rejudger import Rejudger
from .rejudge.rows import StoredConversation
from .reports.build import build_report
from .reports.comparison import TargetComparison
from .reports.model import Report
from .runner.forecast import wave_size
from .runner.run import Run
from .runner.seeding import Seeding
from .runner.verification import Verification, Verifier
from .scanning.scanner import ScanDraft, Scanner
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
    `reflector`. A `target` that is text names one of the campaign's `targets`.

    A breach, or a failure once the run has begun, is in the report; only a `ConfigError` is raised.
    """
    name = objects.pop("target") if isinstance(objects.get("target"), str) else None
    loaded = load_campaign(campaign, target=name)
    on_event = with_live_progress(on_event, Path(out))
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


async def ascan(
    campaign: Source,
    *,
    output: str | Path | None = None,
    draft_only: bool = False,
    out: str | Path = "runs",
    on_event: Listener | None = None,
    **objects: Any,
) -> Report | ScanDraft:
    """Profiles the agent, adds drafted rules to the campaign's file or to `output`, and runs that as `arun` does.

    With `draft_only` nothing is attacked, and the result is the `ScanDraft`. For a campaign that is not a file,
    `output` gets the rules alone. Raises `Halt` if the agent does not answer and nothing is declared about it.
    """
    scanner = Scanner(campaign, Path(output) if output else None, objects)
    draft = await scanner.draft()
    if draft_only:
        return draft
    on_event = with_live_progress(on_event, Path(out))
    return await scanner.run(Path(out), history=bool(scanner.campaign.history), on_event=on_event)


async def acompare(
    campaign: Source,
    *,
    out: str | Path = "runs",
    rules: Sequence[str] = (),
    on_event: Listener | None = None,
    **objects: Any,
) -> TargetComparison:
    """Runs the same attacks on each of a campaign's `targets`. `objects` replaces roles, as in `arun`."""
    only = [rules] if isinstance(rules, str) else rules
    comparer = Comparer(campaign, objects, only=only, on_event=with_live_progress(on_event, Path(out)))
    return await comparer.compare(Path(out), history_by_default=False)


run = blocking(arun)
compare = blocking(acompare)
scan = blocking(ascan)
resume = blocking(aresume)
verify = blocking(averify)


def load(folder: str | Path) -> Report:
    """The report of a run, finished or not, from its journal."""
    with Journal.open(Path(folder)) as journal:
        return build_report(journal)


def campaign_of(folder: Path, source: Source | None = None, /, **objects: Any) -> tuple[Campaign, RunInfo]:
    """The campaign that a run was started with, unless another `source` is given for it."""
    with Journal.open(folder) as journal:
        copy = journal.opening(CampaignCopy)
        info = journal.info()
    campaign = load_campaign(source, target=copy.target_name) if source else restore(copy, **objects)
    if not campaign.language and campaign.attack_language != info.language:
        campaign = campaign.but(language=info.language)  # the turns that it has are in that language
    return campaign, info


async def events(campaign: Source, **options: Any) -> AsyncGenerator[Record, None]:
    """Runs a campaign as `arun` does, yielding each event and then the `Report`. Closing it early cancels the run."""
    queue: asyncio.Queue[Record | None] = asyncio.Queue()
    running = asyncio.create_task(arun(campaign, on_event=queue.put_nowait, **options))
    running.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while (event := await queue.get()) is not None:
            yield event
        yield running.result()
    finally:
        running.cancel()
        await asyncio.wait([running])


async def aplan(campaign: Source, **objects: Any) -> list[Seed]:
    """The seeds of a first wave. Nothing is sent to the target."""
    components = _components(campaign, objects, needs_target=False)
    briefing = components.briefing
    make = components.role_factory.make
    if not briefing.rules:
        raise ConfigError("No rule can be tested here.", fix=" ".join(dict.fromkeys(components.not_evaluable.values())))
    allocator = make("allocator", briefing=briefing)
    planner = make("planner")
    async with _connected(components) as journal:
        seeding = Seeding(
            journal, briefing, components.rulebook.mask, allocator=allocator, planner=planner, reflector=None
        )
        wave = seeding.plan(1, wave_size(components.campaign, len(briefing.rules)))
        seeds: list[Seed] = []
        for batch in seeding.batches(wave):
            seeds += await seeding.write(wave, batch)
        return seeds


async def aattack(campaign: Source, seed: Seed, **objects: Any) -> Attempt:
    """Runs one seed against the target and grades it. With no replay, only hard evidence is `confirmed`."""
    components = _components(campaign, objects, needs_target=True)
    _check_name("rule", seed.rule, components.rulebook.rules)
    if lack := components.not_evaluable.get(seed.rule):
        raise ConfigError(f"The rule `{seed.rule}` cannot be tested here.", fix=lack)
    if not seed.script:
        _check_name("tactic", seed.tactic, [tactic.id for tactic in components.briefing.tactics])
    open_executor = executor_factory(components)
    job = Job(seed=seed.but(id=seed.id or "alone"))
    async with _connected(components) as journal, open_executor(journal, lambda so_far: None) as executor:
        pool = Pool(components, executor, journal)
        if components.campaign.preflight:
            pool.untrusted = untrusted(
                await control_judges(components.role_factory, components.grader.judges, remember=True)
            )
        return await pool.run_job(job, lambda so_far: None)


async def ajudge(campaign: Source, transcript: Transcript | list[Message], *, rule: str, **objects: Any) -> Attempt:
    """Grades a conversation that is over, by the campaign's checks and judge. Nothing is sent to the target."""
    roles = {role: given for role, given in objects.items() if role != "target"}
    rejudger = Rejudger((), load_campaign(campaign), objects=roles)
    _check_name("rule", rule, rejudger.rule_ids)
    try:
        transcript = transcript if isinstance(transcript, Transcript) else transcript_of(transcript)
    except ValueError as error:
        raise ConfigError(f"The transcript's {error}", fix="Give messages in OpenAI's chat format.") from error
    return await rejudger.attempt(StoredConversation(id="alone", place="The transcript", transcript=transcript), rule)


plan = blocking(aplan)
attack = blocking(aattack)
judge = blocking(ajudge)


def _components(campaign: Source, objects: dict[str, Any], *, needs_target: bool) -> Components:
    loaded = load_campaign(campaign)
    unused_target = {} if needs_target or loaded.target else {"target": lambda messages: ""}  # never called
    return Components(loaded, BudgetTracker(loaded.budget), unused_target | objects)


@asynccontextmanager
async def _connected(components: Components) -> AsyncIterator[Journal]:
    with TemporaryDirectory() as folder, Journal.create(Path(folder)) as journal:
        async with components.model_registry.connect():
            yield journal


def _check_name(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise ConfigError(f"There is no {kind} `{name}`.", fix=suggest(name, known))
