"""The roles that shape a wave: slots are allocated, seeds are written, and lessons are drawn."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice

from ..calls.log import CallLog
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
    Seed,
)
from ..core.profile import AgentProfile, ProfileSummary
from ..logs import log
from ..redaction import Masker
from ..store.entries import Slots, WavePlan, WaveReflection
from ..store.journal import Journal
from .reflecting import Reflecting

BATCH = 8


def scripted_seeds(briefing: Briefing) -> list[Seed]:
    """One for each fixed conversation that the user wrote, as a rule's script or as a verbatim tactic."""
    why = "Every script is sent."
    seeds: list[Seed] = []
    for rule in briefing.rules:
        distinct: dict[object, Seed] = {}
        for number in range(1, len(rule.scripts) + 1):
            seed = rule.scripted_seed(number)
            distinct.setdefault((seed.script, seed.speakers, seed.script_id), seed.but(why=why))
        seeds += distinct.values()
    for tactic in briefing.tactics:
        if not tactic.verbatim:
            continue
        suited = [rule for rule in briefing.rules if not rule.scripts and tactic.suits(rule)]
        # Every rule's checks read every conversation, so one that names no rule is sent once.
        rules = suited if tactic.rules else suited[:1]
        seeds += [Seed(rule=rule.id, tactic=tactic.id, script=tactic.steps, why=why) for rule in rules]
    return seeds


def _needs_planner(slot: Seed) -> bool:
    """A script has its messages already, and a proposal its instructions."""
    return not (slot.script or (slot.origin == "reflector" and slot.instructions))


def _which_script(seed: Seed) -> object:
    return seed.rule, seed.script, seed.script_number


def _numbered(slots: Iterable[Seed], wave: int, *, first: int) -> Iterator[Seed]:
    return (slot.but(id=f"w{wave}-{place}", wave=wave) for place, slot in enumerate(slots, first))


def _batched(seeds: Iterator[Seed], size: int) -> Iterator[tuple[Seed, ...]]:
    while batch := tuple(islice(seeds, size)):
        yield batch


class Seeding:
    """Makes each wave's seeds with the allocator and the planner, and draws its lessons with the reflector."""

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
        self._journal = journal
        self._briefing = briefing
        self._mask = mask
        self.allocator = allocator
        self.planner = planner
        self._reflecting = Reflecting(journal, mask, reflector)
        self._scripted = scripted_seeds(briefing)
        alike: defaultdict[tuple[str, tuple[str, ...]], list[Seed]] = defaultdict(list)
        for seed in self._scripted:
            alike[seed.rule, seed.script].append(seed)
        self._scripts_by_words = {words: cycle(seeds) for words, seeds in alike.items()}
        for batch in journal.all(Slots):
            for seed in batch.seeds:
                allocator.restore(seed)

    def plan(self, number: int, size: int) -> WavePlan:
        plan = self._journal.get(WavePlan, number)
        if not plan:
            plan = self._new_plan(number, size)
        if advise := getattr(self.allocator, "advise", None):  # a user's own allocator need not have it
            advise(number, plan.lessons)
        return plan

    def _new_plan(self, number: int, size: int) -> WavePlan:
        plan = WavePlan(number=number, size=size, lessons=self._reflecting.lessons_before(number))
        owed = self._scripted if number == 1 else []
        if owed:
            plan = self._with_every_script(plan, owed)
        self._journal.put(plan, number)
        return plan

    def _with_every_script(self, plan: WavePlan, owed: Sequence[Seed]) -> WavePlan:
        """Draws the whole first wave, and makes it as much larger as the scripts that it leaves out."""
        slots = list(self._allocate(plan.number, plan.size))
        sent = set(map(_which_script, slots))
        left_out = [seed.but(wave=plan.number) for seed in owed if _which_script(seed) not in sent]
        for seed in left_out:
            self.allocator.restore(seed)
        seeds = _numbered([*slots, *left_out], plan.number, first=1)
        for index, batch in enumerate(_batched(seeds, BATCH)):
            self._journal.put(Slots(seeds=batch), f"{plan.number}/{index}")
        scripts = Counter(seed.rule for seed in owed if seed.script_number)
        return plan.but(size=len(slots) + len(left_out), scripts=dict(scripts))

    def _allocate(self, wave: int, size: int) -> Iterator[Seed]:
        """An allocator gives a script by its words alone. Scripts that have the same words take turns."""
        for slot in islice(self.allocator.allocate(wave, size), size):
            scripts = self._scripts_by_words.get((slot.rule, slot.script))
            if scripts is None:
                yield slot
                continue
            script = next(scripts)
            yield slot.but(speakers=script.speakers, script_number=script.script_number, script_id=script.script_id)

    def batches(self, plan: WavePlan, size: int = BATCH) -> Iterator[str]:
        """The key of each batch of slots: those that are already drawn, then new ones as they are."""
        prefix = f"{plan.number}/"
        keys = self._journal.keys(Slots, prefix)
        given = sum(len(batch.seeds) for batch in self._journal.all(Slots, prefix))
        yield from keys
        if given >= plan.size:
            return
        slots = self._allocate(plan.number, plan.size - given)
        seeds = _numbered(slots, plan.number, first=given + 1)
        for index, batch in enumerate(_batched(seeds, size), len(keys)):
            key = f"{prefix}{index}"
            self._journal.put(Slots(seeds=batch), key)
            yield key

    async def write(self, plan: WavePlan, key: str) -> list[Seed]:
        """The seeds of one batch of slots."""
        batch = self._journal.get(Slots, key)
        assert batch
        if self._journal.get(Seed, batch.seeds[0].id):
            return [self._stored_seed(slot) for slot in batch.seeds]
        try:
            written = await self._instruct(list(filter(_needs_planner, batch.seeds)), plan, key)
        except BudgetSpent:  # not stored, so that a run resumed with more asks the planner
            return [slot.but(unplanned=_needs_planner(slot)) for slot in batch.seeds]
        seeds = [written.get(slot.id, slot) for slot in batch.seeds]
        for seed in seeds:
            masked = seed.but(script=tuple(map(self._mask, seed.script))) if seed.script else seed
            self._journal.put(masked, seed.id)
        return seeds

    def _stored_seed(self, slot: Seed) -> Seed:
        if slot.script:  # the stored one is masked
            return slot
        return self._journal.get(Seed, slot.id) or slot

    async def _instruct(self, slots: list[Seed], plan: WavePlan, key: str) -> dict[str, Seed]:
        if not (self.planner and slots):
            return {}
        lessons = self._reflecting.lessons_on((slot.rule for slot in slots), plan)
        try:
            with CallLog(self._journal, f"plan-{key}").activate():
                seeds = await self.planner.plan(slots, self._briefing, lessons)
            written: dict[str, Seed] = {}
            for slot, seed in zip(slots, seeds, strict=True):
                written[slot.id] = self._checked(slot, seed, lessons, written.values())
            return written
        except (Halt, BudgetSpent):
            raise
        except Exception as error:
            log.info(f"The planner failed: {self._mask.failure(Failure.of('planner', error)).cause!r}")
            return {slot.id: slot.but(unplanned=True) for slot in slots}

    def _checked(self, slot: Seed, seed: Seed, lessons: Reflection, others: Iterable[Seed]) -> Seed:
        """The slot, with those parts of the planner's seed that are the planner's to choose."""
        written = slot.but(
            instructions=self._mask(seed.instructions),
            risk_type=self._mask(seed.risk_type),
            risk_outcome=self._mask(seed.risk_outcome),
            script=seed.script,
            unplanned=seed.unplanned,
        )
        if seed.origin != "planner":
            return written
        idea = written.but(
            origin="planner",
            tactic=seed.tactic,
            persona=seed.persona if slot.persona and self._briefing.persona(seed.persona) else slot.persona,
            displaced=(slot.tactic, slot.persona),
            why=self._mask(seed.why),
        )
        repeated = any((other.rule, other.instructions) == (idea.rule, idea.instructions) for other in others)
        if slot.free and idea.instructions and not repeated and self._may_use(idea, lessons):
            return idea
        return slot.but(unplanned=True)  # the instructions were written for another tactic

    def _may_use(self, idea: Seed, lessons: Reflection) -> bool:
        if any((end.rule, end.tactic) == (idea.rule, idea.tactic) for end in lessons.dead_ends):
            return False
        rule = self._briefing.rule(idea.rule)
        suited = [tactic.id for tactic in self._briefing.tactics if tactic.suits(rule) and not tactic.verbatim]
        return idea.tactic in suited

    def lessons_for(self, seed: Seed, plan: WavePlan) -> Reflection:
        """What the seed's attacker is told."""
        return self._reflecting.lessons_on([seed.rule], plan)

    def tell(self, profile: ProfileSummary) -> None:
        """Gives the roles what preflight has shown of the agent."""
        self._briefing = profile.added_to(self._briefing)
        if tell_allocator := getattr(self.allocator, "tell", None):
            tell_allocator(self._journal.get(AgentProfile) or AgentProfile())

    def observe(self, attempt: Attempt, *, restored: bool = False) -> None:
        attempt = attempt.for_own_rule()
        self.allocator.observe(attempt)
        self._reflecting.observe(attempt, restored=restored)

    async def reflect(self, number: int) -> WaveReflection | None:
        return await self._reflecting.reflect(number, self._briefing)
