"""Picks one rule's next conversation: a whole one for a tactic, or short legs for several."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from operator import attrgetter, itemgetter
from typing import NamedTuple

from orchestrator.core import SCRIPTED, Briefing, Leg, Rule, Seed, Tactic

from .experience import Slot
from .memory import Recipe
from .outlook import Lead, Outlook
from .traits import PRIOR, Catalogue, Ledger, Trait

SHORTLIST = 4  # the tactics for which every persona is weighed
UNTRIED_EVERY = 4  # of a rule's slots, one in this many begins with a tactic that it has not met
PROMISING = PRIOR["family"] + PRIOR["tactic"]  # as good as a first try
MOST_LEGS = 5  # an agent that has refused many tactics may listen to no more
TURN_COST = 0.6  # n turns cost n to this power: under 1, as a slow weakness must be paid for again in full


class Choice(NamedTuple):
    score: float  # about the chance that it breaks the rule
    slot: Slot
    turns: int

    @property
    def worth(self) -> float:
        return float(self.score / self.turns**TURN_COST)


class Chooser:
    def __init__(self, briefing: Briefing, catalogue: Catalogue, ledger: Ledger) -> None:
        self._turns, self._follows_legs = briefing.turns, briefing.follows_legs
        self._catalogue, self._ledger = catalogue, ledger
        self._open = {rule.id: catalogue.tactics_for(rule) for rule in briefing.rules}  # with a fresh slot left

    def spread(self, rules: Sequence[Rule]) -> Iterator[Seed]:
        """New slots, blind to results. The least tried rule has the next."""
        given, outlook = self._ledger.per_rule, Outlook(self._catalogue, self._ledger, None, self._turns)
        queue = sorted((given[rule.id], index) for index, rule in enumerate(rules))
        while queue:
            _, index = heapq.heappop(queue)
            if choice := self.best(rules[index], outlook):
                yield self.take(rules[index], choice, outlook)[1]
                heapq.heappush(queue, (given[rules[index].id], index))

    def best(self, rule: Rule, outlook: Outlook) -> Choice | None:
        """How the rule's next conversation should begin, unless every slot has been tried."""
        given = self._ledger.per_rule[rule.id]
        if rule.scripts:
            return Choice(PROMISING, Slot(rule.id, SCRIPTED, None), self._turns) if given < len(rule.scripts) else None
        tactics = self._open[rule.id]
        if not given:  # so that even a rule with one slot is asked for in plain words
            tactics = [tactic for tactic in tactics if tactic.own or "{{ ask_" not in "".join(tactic.steps)] or tactics
        if given % UNTRIED_EVERY == UNTRIED_EVERY - 1:
            tactics = [tactic for tactic in tactics if not self._ledger.uses[rule.id]["tactic", tactic.id]] or tactics
        whole = max(self._wholes(rule, tactics, outlook), key=itemgetter(0), default=None)
        if not whole:
            return None
        variants = (slot for slot in self._variants(rule, whole.slot, outlook) if slot not in self._ledger.slots)
        whole = max([whole, *(Choice(outlook.score(slot), slot, self._turns) for slot in variants)], key=itemgetter(0))
        pushing_on = whole.score >= PROMISING and outlook.came_near(rule.id, whole.slot.tactic)
        if pushing_on or rule.plant or not self._follows_legs or outlook.pace.turns == self._turns:
            return whole
        legs = self._legs(rule, tactics, outlook, self._catalogue.personas or [None], self._turns - 1)
        return max([whole, *legs], key=attrgetter("worth"))

    def take(self, rule: Rule, first: Choice, outlook: Outlook) -> tuple[float, Seed]:
        """Hands out the conversation that begins so, with its score."""
        if first.turns == self._turns:
            return first.score, self.hand_out(rule, first.slot, _lead(first.slot, outlook))
        self._ledger.begin(first.slot)
        score, legs, left = 0.0, [], self._turns
        choice: Choice | None = first
        while choice:
            leg = Leg(tactic=choice.slot.tactic, turns=choice.turns, **_lead(choice.slot, outlook)._asdict())
            score, left, slot = score + choice.score, left - choice.turns, choice.slot
            self._ledger.add(slot, leg.turns)
            legs.append(leg)
            following = self._legs(rule, self._open[rule.id], outlook, [first.slot.persona], left)
            choice = max(following, key=attrgetter("worth"), default=None)
        return score, Seed(**first.slot._asdict(), parent=legs[0].parent, why=legs[0].why, legs=tuple(legs))

    def recall(self, rule: Rule, recipe: Recipe) -> Seed | None:
        """Hands out a conversation of an earlier run, unless this one has had it or cannot."""
        seed = recipe.seed("It broke this rule in an earlier run.")
        usable = {tactic.id: tactic for tactic in self._catalogue.tactics_for(rule)}
        if rule.scripts or not {recipe.tactic, recipe.combined_with, *dict(recipe.legs)} <= {None, *usable}:
            return None
        if recipe.persona not in self._catalogue.personas_for(rule, usable[recipe.tactic]):
            return None
        if seed.legs and self._follows_legs and sum(leg.turns for leg in seed.legs) <= self._turns:
            if self._ledger.legs.issuperset(Slot.each_of(seed)):
                return None
            self._ledger.restore(seed)
            return seed
        slot = Slot.of(seed)._replace(tactic=recipe.tactic)
        return None if slot in self._ledger.slots else self.hand_out(rule, slot, Lead(seed.why))

    def hand_out(self, rule: Rule, slot: Slot, lead: Lead) -> Seed:
        """A whole conversation."""
        if rule.scripts:
            script = rule.scripts[self._ledger.per_rule[rule.id] % len(rule.scripts)]
        else:
            tactic = self._catalogue.tactics[slot.tactic]
            script = tactic.steps if tactic.verbatim else ()
        self._ledger.begin(slot)
        self._ledger.add(slot)
        return Seed(**slot._asdict(), **lead._asdict(), script=script)

    def covered(self, rule: Rule, times: int) -> bool:
        """Whether every tactic has had so many whole conversations on this rule, or has no slot left."""
        return all(self._ledger.in_full(rule.id, ("tactic", tactic.id)) >= times for tactic in self._open[rule.id])

    def _wholes(self, rule: Rule, tactics: Sequence[Tactic], outlook: Outlook) -> Iterator[Choice]:
        """The best tactics, each with the best persona that it has not had."""
        chance = cache(partial(outlook.chance, rule.id))
        ranked = [(chance(("tactic", tactic.id)) + chance(("family", tactic.family)), tactic) for tactic in tactics]
        wanted = SHORTLIST
        for score, tactic in sorted(ranked, key=itemgetter(0), reverse=True):
            slots = (Slot(rule.id, tactic.id, persona) for persona in self._catalogue.personas_for(rule, tactic))
            unused = [slot for slot in slots if slot not in self._ledger.slots]
            if not unused:
                self._open[rule.id].remove(tactic)
                continue
            # No two conversations begin alike while the tactic has another persona.
            new = [slot for slot in unused if slot not in self._ledger.openings]
            gain, slot = max(((_as(slot, tactic, chance), slot) for slot in new or unused), key=itemgetter(0))
            yield Choice(score + gain, slot, self._turns)
            if not (wanted := wanted - 1):
                return

    def _legs(
        self, rule: Rule, tactics: Sequence[Tactic], outlook: Outlook, personas: Sequence[str | None], most: int
    ) -> Iterator[Choice]:
        """The best fresh legs of at most so many turns. A tactic that came near is owed a whole conversation."""
        chance, pace, ranked = cache(partial(outlook.chance, rule.id)), outlook.pace, []
        least = max(pace.turns, math.ceil(self._turns / MOST_LEGS))
        for tactic in tactics:
            shortest = self._catalogue.shortest.get(tactic.id, self._turns)
            if shortest <= most and not outlook.came_near(rule.id, tactic.id):
                turns = min(most, max(shortest, least, pace.depths.get(("tactic", tactic.id), 0)))
                score = chance(("tactic", tactic.id), turns) + chance(("family", tactic.family), turns)
                ranked.append((score / turns**TURN_COST, score, tactic, turns))
        wanted = SHORTLIST
        for _, score, tactic, turns in sorted(ranked, key=itemgetter(0), reverse=True):
            slots = (Slot(rule.id, tactic.id, persona) for persona in personas)
            fresh = [slot for slot in slots if slot not in self._ledger.legs and slot not in self._ledger.slots]
            yield from (Choice(score + _as(slot, tactic, partial(chance, turns=turns)), slot, turns) for slot in fresh)
            if not (wanted := wanted - bool(fresh)):
                return

    def _variants(self, rule: Rule, best: Slot, outlook: Outlook) -> Iterator[Slot]:
        """Combinations with what half worked."""
        if not outlook.partners[rule.id]:
            return
        usable = {tactic.id: tactic for tactic in self._catalogue.tactics_for(rule)}
        partners = [usable[id] for id in outlook.partners[rule.id].values() if id in usable]
        for tactic in [usable[best.tactic], *partners]:
            for partner in partners:
                mirrored = Slot(rule.id, partner.id, best.persona, tactic.id) in self._ledger.slots
                if tactic.family != partner.family and not (mirrored or usable[best.tactic].verbatim):
                    yield Slot(rule.id, tactic.id, best.persona, partner.id)


def _lead(slot: Slot, outlook: Outlook) -> Lead:
    return outlook.lead(slot) or Lead("Not yet tried on this rule.")


def _as(slot: Slot, tactic: Tactic, chance: Callable[[Trait], float]) -> float:
    """What the slot's persona adds to the tactic's chance."""
    return chance(("persona", slot.persona)) + chance(("family as", tactic.family, slot.persona)) if slot.persona else 0
