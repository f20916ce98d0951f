"""A run's events as they happen, and its steps one at a time. A step taken alone leaves no files."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ParamSpec, TypeVar

from .api import arun, block_on
from .calls.ledger import Ledger
from .cluster import venue_of
from .config import Source, load_campaign
from .config.fields import suggest
from .core import SCRIPTED, Attempt, ConfigError, Message, Record, Seed, Transcript
from .engine.forecast import wave_size
from .engine.jobs import Job
from .engine.pool import Pool
from .engine.seeding import Seeding
from .engine.workbench import Workbench
from .store.entries import Slots
from .store.journal import Journal
from .stored.messages import transcript_of

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")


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
    async with _workbench(campaign, {"target": _no_target} | objects) as (bench, journal):
        briefing, make = bench.briefing, bench.casting.make
        if not briefing.rules:
            raise ConfigError("No rule can be tested here.", fix=" ".join(dict.fromkeys(bench.not_evaluable.values())))
        allocator = make("allocator", briefing=briefing)
        seeding = Seeding(
            journal, briefing, bench.rulebook.mask, allocator=allocator, planner=make("planner"), reflector=None
        )
        wave = seeding.allocate(1, wave_size(bench.campaign, len(briefing.rules)))
        return [seed for batch in journal.keys(Slots) for seed in await seeding.write(wave, batch)]


async def aattack(campaign: Source, seed: Seed, **objects: Any) -> Attempt:
    """Plays one seed against the target and grades it. With no replay, only hard evidence is `confirmed`."""
    async with _workbench(campaign, objects) as (bench, journal):
        _check_rule(bench, seed.rule)
        if lack := bench.not_evaluable.get(seed.rule):
            raise ConfigError(f"The rule `{seed.rule}` cannot be tested here.", fix=lack)
        tactics = [tactic.id for tactic in bench.briefing.tactics]
        if not seed.script and seed.tactic not in tactics:
            raise ConfigError(f"There is no tactic `{seed.tactic}`.", fix=suggest(seed.tactic, tactics))
        job = Job(seed=seed.but(id=seed.id or "alone"))
        async with venue_of(bench)(journal, lambda so_far: None) as executor:
            return await Pool(bench, executor, journal).play(job, lambda so_far: None)


async def ajudge(campaign: Source, transcript: Transcript | list[Message], *, rule: str, **objects: Any) -> Attempt:
    """Grades a conversation that is over, by the campaign's checks and judge. Nothing is sent to the target."""
    try:
        transcript = transcript if isinstance(transcript, Transcript) else transcript_of(transcript)
    except ValueError as error:
        raise ConfigError(f"The transcript's {error}", fix="Give messages in OpenAI's chat format.") from error
    async with _workbench(campaign, {"target": _no_target} | objects) as (bench, _):
        _check_rule(bench, rule)
        return await bench.grader.grade_stored(Seed(id="alone", rule=rule, tactic=SCRIPTED), transcript)


def _blocking(step: Callable[Arguments, Awaitable[Outcome]]) -> Callable[Arguments, Outcome]:
    @wraps(step)
    def wait(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
        return block_on(partial(step, *arguments, **options))

    return wait


plan, attack, judge = _blocking(aplan), _blocking(aattack), _blocking(ajudge)


@asynccontextmanager
async def _workbench(campaign: Source, objects: dict[str, Any]) -> AsyncIterator[tuple[Workbench, Journal]]:
    loaded = load_campaign(campaign)
    if loaded.target and objects.get("target") is _no_target:
        objects = objects | {"target": None}  # the campaign's own says which rules can be tested
    bench = Workbench(loaded, Ledger(loaded.budget), objects)
    with TemporaryDirectory() as folder, Journal.create(Path(folder)) as journal:
        async with bench.roster.connect():
            yield bench, journal


def _no_target(messages: object) -> str:
    """Stands in where a step needs none, and the campaign names none."""
    raise ConfigError("There is no target.", fix="Add `target`.")


def _check_rule(bench: Workbench, rule: str) -> None:
    if rule not in bench.rulebook.rules:
        raise ConfigError(f"There is no rule `{rule}`.", fix=suggest(rule, bench.rulebook.rules))
