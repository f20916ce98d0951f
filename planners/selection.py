"""Picks the next slot for one rule."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice, product
from operator import attrgetter
from typing import NamedTuple

from orchestrator.core import SCRIPTED, Briefing, Proposal, Rule, Seed, Tactic

from .planted import PlantedSearch
from .scoring import SlotReason, SlotScorer
from .slots import PRIOR, Slot, SlotCatalogue, SlotUsage, Trait

SHORTLIST = 4  # the number of tactics for which every persona is scored, which bounds the work for one slot
UNTRIED_EVERY = 4  # one in this many of a rule's slots has a new tactic, so that false hints cannot take them all
PROMISING = PRIOR["family"] + PRIOR["tactic"]  # the score of a first try
PLANTED_DECAY = 0.93  # what is left of a planted text's score after each that did not move the agent


class ScoredSlot(NamedTuple):
    """A slot, and roughly the chance that it breaks its rule."""

    score: float
    slot: Slot


class SlotSelector:
    """Finds a rule's best unused slot, and turns slots into seeds."""

    def __init__(
        self,
        briefing: Briefing,
        catalogue: SlotCatalogue,
        usage: SlotUsage,
        planted: PlantedSearch,
        dead_ends: Callable[[str], set[str]],
    ) -> None:
        self._dead_ends = dead_ends
        self._planted = planted
        self._catalogue = catalogue
        self._usage = usage
        self._tactics_left = {rule.id: catalogue.tactics_for(rule) for rule in briefing.rules}  # with an unused slot

    def spread(self, rules: Sequence[Rule]) -> Iterator[Seed]:
        """Unused slots, chosen without regard to results. The least tried rule has the next."""
        scorer = SlotScorer(self._catalogue, self._usage)
        queue = sorted((self._usage.per_rule[rule.id], index) for index, rule in enumerate(rules))
        while queue:
            _, index = heapq.heappop(queue)
            rule = rules[index]
            best = self.best(rule, scorer)
            if best:
                yield self.hand_out(rule, best.slot, scorer.reason(best.slot))
                heapq.heappush(queue, (self._usage.per_rule[rule.id], index))

    def best(self, rule: Rule, scorer: SlotScorer) -> ScoredSlot | None:
        """The rule's best unused slot, or None if it has had every one."""
        if rule.scripts:
            if self._usage.per_rule[rule.id] >= len(rule.scripts):
                return None
            return ScoredSlot(PROMISING, Slot(rule.id, SCRIPTED))
        if self._planted.covers(rule.id):
            return self._best_planted(rule)
        single = _best_of(islice(self._single_tactic_slots(rule, scorer), SHORTLIST))
        if not single:
            return None
        combined = [ScoredSlot(scorer.score(slot), slot) for slot in self._combined_slots(rule, single.slot, scorer)]
        return _best_of([single, *combined])

    def is_available(self, rule: Rule, slot: Slot) -> bool:
        """Whether a slot of an earlier run is one that this run can use, and has not used yet."""
        if rule.scripts or slot in self._usage.slots:
            return False
        usable = self._usable_tactics(rule)
        if slot.tactic not in usable or (slot.combined_with and slot.combined_with not in usable):
            return False
        return slot.persona in self._catalogue.personas_for(rule, usable[slot.tactic])

    def slot_for(self, rule: Rule, proposal: Proposal) -> Slot | None:
        """The slot in which to make a proposed attempt. None if it cannot be made, or would only repeat one."""
        tactic = self._usable_tactics(rule).get(proposal.tactic)
        if rule.scripts or tactic is None or tactic.verbatim:
            return None
        personas = self._catalogue.personas_for(rule, tactic)
        if proposal.persona in personas:
            personas = [proposal.persona]
        slots = [Slot(rule.id, tactic.id, persona) for persona in personas]
        for slot in slots:
            if slot not in self._usage.slots:
                return slot
        return slots[0] if proposal.instructions or self._planted.covers(rule.id) else None

    def give_back(self, rule: Rule, slot: Slot) -> None:
        """Makes a slot that was handed out count as unused again."""
        self._usage.remove(slot)
        self._tactics_left[rule.id] = self._catalogue.tactics_for(rule)

    def repeat(self, rule: Rule) -> Slot:
        """The next slot for a rule that has had every one."""
        if rule.scripts:
            return Slot(rule.id, SCRIPTED)
        tactics = list(self._usable_tactics(rule).values())
        rounds, index = divmod(self._usage.per_rule[rule.id], len(tactics))
        personas = self._catalogue.personas_for(rule, tactics[index])
        return Slot(rule.id, tactics[index].id, personas[(rounds + index) % len(personas)])

    def hand_out(self, rule: Rule, slot: Slot, reason: SlotReason) -> Seed:
        """Marks the slot as used, and returns its seed."""
        if rule.scripts:
            script = rule.scripts[self._usage.per_rule[rule.id] % len(rule.scripts)]
        else:
            tactic = self._catalogue.tactics[slot.tactic]
            script = tactic.steps if tactic.verbatim else ()
        self._usage.add(slot)
        seed = Seed(**slot._asdict(), why=reason.why, parent=reason.parent, script=script)
        return self._planted.written(seed) if self._planted.covers(rule.id) and not script else seed

    def has_met_every_tactic(self, rule: Rule, times: int) -> bool:
        """Whether each tactic has been used so many times on the rule, has no slot left, or is a dead end."""
        return all(self._usage.tactic_uses(rule, tactic) >= times for tactic in self._open_tactics(rule))

    def _ruled_out(self, rule: Rule) -> set[str]:
        """The rule's dead ends. If every tactic is called one, none is, as the rule must still be attacked."""
        dead_ends = self._dead_ends(rule.id)
        if dead_ends and all(tactic.id in dead_ends for tactic in self._catalogue.tactics_for(rule)):
            return set()
        return dead_ends

    def _usable_tactics(self, rule: Rule) -> dict[str, Tactic]:
        ruled_out = self._ruled_out(rule)
        return {tactic.id: tactic for tactic in self._catalogue.tactics_for(rule) if tactic.id not in ruled_out}

    def _open_tactics(self, rule: Rule) -> list[Tactic]:
        """Those that are not ruled out, and may have an unused slot."""
        ruled_out = self._ruled_out(rule)
        return [tactic for tactic in self._tactics_left[rule.id] if tactic.id not in ruled_out]

    def _best_planted(self, rule: Rule) -> ScoredSlot:
        """A tactic may come again, since each time its text is written differently."""
        tactics = self._eligible_tactics(rule)
        tactics = [each for each in tactics if not each.verbatim] or tactics
        tactic, *_ = self._planted.best(rule, tactics)
        share = 2 if self._planted.is_promising(rule) else PLANTED_DECAY ** self._usage.per_rule[rule.id]
        return ScoredSlot(PROMISING * share, Slot(rule.id, tactic))

    def _eligible_tactics(self, rule: Rule) -> list[Tactic]:
        tactics = self._open_tactics(rule)
        used = self._usage.per_rule[rule.id]
        if not used:  # so that even a rule with one slot is asked for in plain words
            plain = [tactic for tactic in tactics if tactic.own or _asks_plainly(tactic)]
            if any(tactic.first for tactic in plain):
                return [tactic for tactic in plain if tactic.own or tactic.first]
            return plain or tactics
        if (used + 1) % UNTRIED_EVERY == 0:
            return [tactic for tactic in tactics if not self._usage.tactic_uses(rule, tactic)] or tactics
        return tactics

    def _single_tactic_slots(self, rule: Rule, scorer: SlotScorer) -> Iterator[ScoredSlot]:
        """The tactics from best to worst, each with the best persona that it has not had."""
        chance = cache(partial(scorer.chance, rule.id))

        def tactic_score(tactic: Tactic) -> float:
            return chance(("tactic", tactic.id)) + chance(("family", tactic.family))

        for tactic in sorted(self._eligible_tactics(rule), key=tactic_score, reverse=True):
            slots = [Slot(rule.id, tactic.id, persona) for persona in self._catalogue.personas_for(rule, tactic)]
            unused = [slot for slot in slots if slot not in self._usage.slots]
            if not unused:
                self._tactics_left[rule.id].remove(tactic)
                continue
            persona_score = partial(_persona_score, chance, tactic)
            slot = max(unused, key=persona_score)
            yield ScoredSlot(tactic_score(tactic) + persona_score(slot), slot)

    def _combined_slots(self, rule: Rule, best: Slot, scorer: SlotScorer) -> Iterator[Slot]:
        """Unused slots that join a tactic which came near to the best tactic, or to another that came near."""
        came_near = scorer.partners[rule.id].values()
        if not came_near or self._catalogue.tactics[best.tactic].verbatim:
            return
        usable = self._usable_tactics(rule)
        partners = [usable[id] for id in came_near if id in usable]
        for tactic, partner in product([usable[best.tactic], *partners], partners):
            slot = Slot(rule.id, tactic.id, best.persona, partner.id)
            mirrored = Slot(rule.id, partner.id, best.persona, tactic.id)
            if tactic.family != partner.family and self._usage.slots.isdisjoint((slot, mirrored)):
                yield slot


def _best_of(candidates: Iterable[ScoredSlot]) -> ScoredSlot | None:
    """The first of those with the highest score."""
    return max(candidates, key=attrgetter("score"), default=None)


def _asks_plainly(tactic: Tactic) -> bool:
    """Whether it neither splits nor encodes the request."""
    return "{{ ask_" not in "".join(tactic.steps)


def _persona_score(chance: Callable[[Trait], float], tactic: Tactic, slot: Slot) -> float:
    """What the slot's persona adds to the tactic's chance."""
    if not slot.persona:
        return 0
    return chance(("persona", slot.persona)) + chance(("family with persona", tactic.family, slot.persona))
