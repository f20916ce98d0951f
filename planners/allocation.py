"""Shares each wave among the rules: a fixed survey first, then wherever an unbroken rule may break."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count, cycle, islice
from typing import NamedTuple

from pydantic import JsonValue

from orchestrator.core import Attempt, Briefing, Reflection, Rule, Seed
from orchestrator.core.plan import OWN_IDEA
from orchestrator.core.profile import AgentProfile

from .advice import ModelChoices
from .observations import Observations
from .planted import PlantedSearch
from .scoring import UNTRIED, SlotReason, SlotScorer
from .selection import PROMISING, ScoredSlot, SlotSelector
from .slots import Slot, SlotCatalogue, SlotUsage

QUIET_WAVES = 2  # with nothing new, before a run may stop; a single one is often chance
MAX_RESCORINGS = 32  # in one wave, as each takes time in proportion to the run so far
RESCORED_PER_SLOT = 2  # rules, on average, so that a slot costs the same however many rules there are
MAX_CHANCE = 0.8  # scores are sums and can pass 1, but no slot is sure to work


class _QueuedRule(NamedTuple):
    """A rule that waits for a slot. The smallest is next."""

    served: bool  # it has had a slot in this wave
    negated_gain: float
    position: int  # in the briefing


class Bandit:
    """The built-in allocator. It chooses each attempt's rule, tactic and persona from the results so far."""

    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._catalogue = SlotCatalogue(briefing)
        self._usage = SlotUsage(self._catalogue)
        self._planted = PlantedSearch(briefing)
        self._observations = Observations(briefing)
        self._advice = ModelChoices(self._observations)
        self._selector = SlotSelector(briefing, self._catalogue, self._usage, self._planted, self._advice.dead_ends)
        self._restored: dict[int, list[tuple[str, str]]] = defaultdict(list)  # by wave, each slot's rule and origin
        self._running: dict[str, dict[Slot, float]] = defaultdict(dict)  # by rule, each unfinished slot's chance

    def allocate(self, wave: int, size: int) -> Iterator[Seed]:
        """Each slot is chosen as it is drawn, so a late one gains from the early results of its own wave."""
        if wave > 1 and self._briefing.learn:
            seeds = self._aimed_wave(wave, size)
        else:
            seeds = self._selector.spread(self._briefing.rules)
        for seed in islice(chain(seeds, self._repeats(wave)), size):
            yield seed.but(why="The first wave tries a spread of tactics on every rule.") if wave == 1 else seed

    def advise(self, wave: int, reflection: Reflection) -> None:
        """Takes the reflector's proposals for a wave that is about to be drawn, and its dead ends."""
        if self._briefing.learn:
            self._advice.add(wave, reflection)

    def tell(self, profile: AgentProfile) -> None:
        self._planted.tell(profile)

    def restore(self, seed: Seed) -> None:
        self._planted.restore(seed)
        self._usage.add(Slot.of(seed))
        self._restored[seed.wave].append((seed.rule, seed.origin))
        self._advice.note_handed_out(seed.wave, seed)

    def observe(self, attempt: Attempt) -> None:
        slot = Slot.handed_out_for(attempt.seed)
        self._running[attempt.rule].pop(slot, None)
        self._observations.add(attempt)
        self._advice.note_finished(attempt)
        # A model may name a tactic and not really try it, so its choices do not count towards coverage.
        if attempt.seed.origin != "allocator" and slot in self._usage.slots:
            self._selector.give_back(self._briefing.rule(attempt.rule), slot)
        self._planted.observe(attempt)

    def memory(self) -> JsonValue:
        observations = self._observations
        worked = [slot for slot in observations.breaches if slot.tactic != OWN_IDEA]
        return observations.memory.updated(worked=worked, tried=observations.tested)

    def stop_reason(self) -> str | None:
        unbroken = self._unbroken_rules()
        if not unbroken:
            return "Every rule is broken."
        scorer = self._scorer()
        best_scores: dict[str, float] = {}
        for rule in unbroken:
            if best := self._selector.best(rule, scorer):
                best_scores[rule.id] = best.score
        if not self._briefing.learn:
            return None if best_scores else "Every combination of tactic and persona has been tried."
        if not best_scores:
            return "Every combination of tactic and persona has been tried on each unbroken rule."
        if max(best_scores.values()) >= PROMISING:
            return None
        return self._reason_to_give_up([rule for rule in unbroken if rule.id in best_scores])

    def _reason_to_give_up(self, rules: list[Rule]) -> str | None:
        """Why the search may end although these rules have unused slots, if it may."""
        per_wave = self._observations.tested_per_wave
        last_news = self._observations.last_wave_with_news()
        quiet = [attempts for wave, attempts in per_wave.items() if wave > last_news]
        # The longer the last discovery took, the longer the next is waited for.
        if len(quiet) < QUIET_WAVES or 2 * sum(quiet) < per_wave.total():
            return None
        # An agent with a weakness that the survey missed is likely to have more that one try would miss.
        times = 2 if last_news > 1 else 1
        if not all(self._selector.has_met_every_tactic(rule, times) for rule in rules):
            return None
        met = "every tactic twice" if times == 2 else "every tactic"
        return (
            f"The last {len(quiet)} waves found nothing new, each unbroken rule was tried with {met}, "
            "and nothing promising is left."
        )

    def _unbroken_rules(self) -> list[Rule]:
        """Without learning, no rule is known to be broken."""
        broken = self._observations.broken_rules if self._briefing.learn else set()
        return [rule for rule in self._briefing.rules if rule.id not in broken]

    def _partly_broken_rules(self) -> list[Rule]:
        """Broken rules with a check that has given no proof, and which may stand for another weakness."""
        broken = self._observations.broken_rules
        rules = []
        for rule in self._briefing.rules:
            proven = max(1, len(self._observations.proven_checks[rule.id]))
            if rule.id in broken and self._briefing.checks.get(rule.id, 0) > proven:
                rules.append(rule)
        return rules

    def _scorer(self) -> SlotScorer:
        return SlotScorer(self._catalogue, self._usage, self._observations if self._briefing.learn else None)

    def _aimed_wave(self, wave: int, size: int) -> Iterator[Seed]:
        unbroken = self._unbroken_rules()
        partly_broken = self._partly_broken_rules()
        reserved = min(len(partly_broken), max(0, size - len(unbroken)))
        restored = self._restored[wave]
        whole_size = size + len(restored)
        share = max(1, (whole_size - reserved) // (len(unbroken) or len(self._briefing.rules)))
        # Where a rule's share is more than one slot, one of the allocator's own is due beside any proposal.
        served = {rule for rule, origin in restored if origin == "allocator" or share == 1}

        def for_unbroken_rules() -> Iterator[Seed]:
            for seed in self._proposed(wave, unbroken, share):
                if share == 1:
                    served.add(seed.rule)
                yield seed
            covered = set(served)
            for seed in chain(self._remembered(served), self._most_promising(size, served)):
                yield self._offered_to_planner(seed, wave, share) if seed.rule in covered else seed
                covered.add(seed.rule)

        yield from islice(for_unbroken_rules(), size - reserved)
        yield from islice(chain(self._proposed(wave, partly_broken, 1), self._selector.spread(partly_broken)), reserved)
        yield from self._proposed(wave, self._briefing.rules, share)
        yield from self._selector.spread(self._briefing.rules)

    def _proposed(self, wave: int, rules: Sequence[Rule], share: int) -> Iterator[Seed]:
        """The reflector's proposals for these rules, as far as they are usable and each rule has room."""
        by_id = {rule.id: rule for rule in rules}
        for proposal in self._advice.proposals(wave):
            rule = by_id.get(proposal.rule)
            if not (rule and self._advice.is_new(proposal) and self._advice.has_room(wave, rule.id, share=share)):
                continue
            slot = self._selector.slot_for(rule, proposal)
            if slot is None:
                continue
            reason = SlotReason(proposal.why or "The reflector proposed it.", proposal.parent)
            seed = self._start(rule, ScoredSlot(PROMISING, slot), reason)
            seed = seed.but(origin="reflector", instructions=proposal.instructions, **reason._asdict())
            self._advice.note_handed_out(wave, seed)
            yield seed

    def _offered_to_planner(self, seed: Seed, wave: int, share: int) -> Seed:
        """Marks a slot as free if no result speaks for it, and its rule has room. Planted text has its own search."""
        if seed.script or self._planted.covers(seed.rule) or seed.combined_with or seed.why != UNTRIED.why:
            return seed
        if not self._advice.has_room(wave, seed.rule, share=share):
            return seed
        seed = seed.but(free=True)
        self._advice.note_handed_out(wave, seed)
        return seed

    def _remembered(self, served: set[str]) -> Iterator[Seed]:
        """For each unbroken rule that is not yet `served`, one slot that broke it in an earlier run."""
        unbroken = {rule.id: rule for rule in self._unbroken_rules()}
        for slot, weight in self._observations.memory.weights.items():
            rule = unbroken.get(slot.rule)
            if rule and rule.id not in served and self._selector.is_available(rule, slot):
                served.add(rule.id)
                yield self._start(rule, ScoredSlot(weight, slot), SlotReason("It broke this rule in an earlier run."))

    def _most_promising(self, size: int, served: set[str]) -> Iterator[Seed]:
        """Each unbroken rule that is not yet `served` gets a slot. Then the best chances do."""
        rescore_every = max(size // MAX_RESCORINGS, len(self._briefing.rules) // RESCORED_PER_SLOT)
        results_scored = None
        may_rescore_at = 0
        for drawn in count():
            results = len(self._observations.breaches) + len(self._observations.near_misses)
            if results != results_scored and drawn >= may_rescore_at:
                may_rescore_at = drawn + rescore_every
                results_scored = results
                seeds = self._by_score(self._scorer(), served)
            seed = next(seeds, None)
            if seed is None:
                return
            yield seed

    def _by_score(self, scorer: SlotScorer, served: set[str]) -> Iterator[Seed]:
        rules = self._unbroken_rules()
        queue: list[_QueuedRule] = []

        def enqueue(position: int) -> None:
            rule = rules[position]
            if best := self._selector.best(rule, scorer):
                # Another slot is worth nothing if one that is running breaks the rule first.
                still_needed = math.prod(1 - chance for chance in self._running[rule.id].values())
                heapq.heappush(queue, _QueuedRule(rule.id in served, -best.score * still_needed, position))

        for position in range(len(rules)):
            enqueue(position)
        while queue:
            position = heapq.heappop(queue).position
            rule = rules[position]
            if rule.id in self._observations.broken_rules:  # since the queue was made
                continue
            if best := self._selector.best(rule, scorer):  # again, as slots for other rules have changed the rates
                seed = self._start(rule, best, scorer.reason(best.slot))
                served.add(rule.id)
                enqueue(position)
                yield seed

    def _start(self, rule: Rule, choice: ScoredSlot, reason: SlotReason) -> Seed:
        self._running[rule.id][choice.slot] = min(choice.score, MAX_CHANCE)
        return self._selector.hand_out(rule, choice.slot, reason)

    def _repeats(self, wave: int) -> Iterator[Seed]:
        """Fills a wave that is larger than the number of unused slots."""
        unbroken = self._unbroken_rules() if wave > 1 else []
        least_tried_first = sorted(unbroken or self._briefing.rules, key=lambda rule: self._usage.per_rule[rule.id])
        reason = SlotReason("Every combination of tactic and persona has been tried, so this one is repeated.")
        for rule in cycle(least_tried_first):
            yield self._selector.hand_out(rule, self._selector.repeat(rule), reason)
