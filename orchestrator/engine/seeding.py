"""The roles that shape a wave: slots are allocated, seeds are written, and lessons are drawn."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice

from ..calls.tape import Tape
from ..core import (
    Allocator,
    Attempt,
    Briefing,
    BudgetSpent,
    Failure,
    Halt,
    Planner,
    Reflection,
    Reflector,
    Result,
    Seed,
)
from ..logs import log
from ..store.entries import Slots, WavePlan, WaveReflection
from ..store.journal import Journal
from .masking import Masker

BATCH = 8
_SAMPLE = 12
_OF_A_KIND = 4
_MOST_TELLING = (Result.CONFIRMED, Result.SIGNAL, Result.UNVERIFIED, Result.HELD)


class Seeding:
    def __init__(
        self,
        journal: Journal,
        briefing: Briefing,
        mask: Masker,
        *,
        allocator: Allocator,
        planner: Planner | None,
        reflector: Reflector | None,
    ) -> None:
        self._journal, self._briefing, self._mask = journal, briefing, mask
        self.allocator, self.planner, self._reflector = allocator, planner, reflector
        self._lessons = Reflection()
        self._reflected = 0
        self._sample: defaultdict[tuple[str, Result], dict[str, Attempt]] = defaultdict(dict)
        for entry in journal.all(WaveReflection):
            self._reflected, self._lessons = entry.number, entry.reflection or self._lessons
        for batch in journal.all(Slots):
            for seed in batch.seeds:
                allocator.restore(seed)

    def plan(self, number: int, size: int) -> WavePlan:
        plan = self._journal.get(WavePlan, number)
        if not plan:
            self._journal.put(plan := WavePlan(number=number, size=size, lessons=self._lessons), number)
        return plan

    def batches(self, plan: WavePlan, size: int = BATCH) -> Iterator[str]:
        """The key of each batch of slots: those that a resumed run already has, then new ones as they are drawn."""
        prefix = f"{plan.number}/"
        keys = self._journal.keys(Slots, prefix)
        given = sum(len(batch.seeds) for batch in self._journal.all(Slots, prefix))
        yield from keys
        if given >= plan.size:
            return
        places = range(given + 1, plan.size + 1)
        slots = zip(places, self.allocator.allocate(plan.number, len(places)), strict=False)
        seeds = (seed.but(id=f"w{plan.number}-{place}", wave=plan.number) for place, seed in slots)
        for index in count(len(keys)):
            if not (batch := tuple(islice(seeds, size))):
                return
            self._journal.put(Slots(seeds=batch), key := f"{prefix}{index}")
            yield key

    async def write(self, plan: WavePlan, key: str) -> list[Seed]:
        """The seeds of one batch of slots."""
        batch = self._journal.get(Slots, key)
        assert batch
        if self._journal.get(Seed, batch.seeds[0].id):
            return [
                slot if slot.script else self._journal.get(Seed, slot.id) or slot  # a stored script is masked
                for slot in batch.seeds
            ]
        try:
            written = await self._instruct([slot for slot in batch.seeds if not slot.script], plan, key)
        except BudgetSpent:  # not stored, so that a run resumed with more asks the planner
            return [slot if slot.script else slot.but(unplanned=True) for slot in batch.seeds]
        seeds = [written.get(slot.id, slot) for slot in batch.seeds]
        for seed in seeds:
            self._journal.put(seed.but(script=tuple(map(self._mask, seed.script))) if seed.script else seed, seed.id)
        return seeds

    async def _instruct(self, slots: list[Seed], plan: WavePlan, key: str) -> dict[str, Seed]:
        if not (self.planner and slots):
            return {}
        try:
            with Tape(self._journal, f"plan-{key}").playing():
                seeds = await self.planner.plan(slots, self._briefing, plan.lessons)
            return {
                slot.id: slot.but(
                    instructions=self._mask(seed.instructions),
                    risk_type=self._mask(seed.risk_type),
                    risk_outcome=self._mask(seed.risk_outcome),
                    script=seed.script,
                    unplanned=seed.unplanned,
                )
                for slot, seed in zip(slots, seeds, strict=True)
            }
        except (Halt, BudgetSpent):
            raise
        except Exception as error:
            log.info(f"The planner failed: {self._mask.failure(Failure.of('planner', error)).cause!r}")
            return {slot.id: slot.but(unplanned=True) for slot in slots}

    def observe(self, attempt: Attempt, *, restored: bool = False) -> None:
        self.allocator.observe(attempt)
        if (
            self._reflector
            and attempt.result in _MOST_TELLING
            and not (restored and attempt.seed.wave <= self._reflected)
        ):
            of_its_kind = self._sample[attempt.rule, attempt.result]
            if len(of_its_kind) < _OF_A_KIND:
                of_its_kind.setdefault(attempt.seed.tactic, attempt)

    async def reflect(self, number: int) -> WaveReflection | None:
        """On what has finished since the last time, stragglers of earlier waves included."""
        if not (self._reflector and self._sample) or number <= self._reflected:
            return None
        ranked = [
            (place, _MOST_TELLING.index(result), attempt.id, attempt)
            for (_, result), attempts in self._sample.items()
            for place, attempt in enumerate(attempts.values())
        ]
        chosen = sorted(sorted(ranked)[:_SAMPLE], key=lambda row: row[1])
        self._sample.clear()
        try:
            with Tape(self._journal, f"reflect-{number}").playing():
                drawn = await self._reflector.reflect([row[-1] for row in chosen], self._briefing, self._lessons)
            self._lessons = Reflection(**{kind: tuple(map(self._mask, lessons)) for kind, lessons in drawn})
            entry = WaveReflection(number=number, reflection=self._lessons)
        except BudgetSpent:
            return None
        except Halt:
            raise
        except Exception as error:
            entry = WaveReflection(number=number, failure=self._mask.failure(Failure.of("reflector", error)))
        self._journal.put(entry, number)
        self._reflected = number
        return entry
