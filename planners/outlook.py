"""How likely each slot is to break its rule: a Bayesian search for the trait that the rule is weak to.

A trait's chance on a rule is its rate over all rules, raised by this rule's near misses and reduced for each time that
it was used here. A slot still running counts as a miss: if it is a hit, the next one does not matter.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import NamedTuple

from .experience import Experience, Slot, Source
from .pace import MISS, Pace
from .traits import Catalogue, Ledger, Trait

PRIOR_WEIGHT = 8.0  # in rules
VOID_USE = 0.25  # an error is no miss, but the same error is not worth having again at once
NEAR_BOOST = 8.0  # on its own rule, for what differs from a near miss in one respect
RETRY_BOOST = 18.0  # for the very tactic, which more than makes up for its one miss
PAIR_BOOST = 60.0  # for two families that each came near
NEAR_WORTH = 0.1  # to other rules, where a breach is worth 1
MEMORY_WORTH = 0.15  # little, as what worked last night has often been fixed since
DILUTION = 0.7  # what is left of each of two tactics in one conversation
MAX_PARTNERS = 3


class Lead(NamedTuple):
    """A reason to expect more of a trait."""

    why: str
    parent: str | None = None


class Outlook:
    """Made from the results so far. With no `experience` it is blind, and only spreads the slots."""

    def __init__(self, catalogue: Catalogue, ledger: Ledger, experience: Experience | None, turns: int) -> None:
        self.pace = Pace(turns)
        self._catalogue, self._ledger = catalogue, ledger
        self._credit: dict[Trait, float] = defaultdict(float)
        self._unreached: Counter[Trait] = Counter()
        self._void: Counter[tuple[str, Trait]] = Counter()
        self._hits: Counter[tuple[str, Trait]] = Counter()  # breaches and near misses
        self._leads: dict[tuple[str | None, Trait], Lead] = {}  # for one rule, or for any
        self._boosts: dict[str, dict[Trait, float]] = defaultdict(dict)
        self.partners: dict[str, dict[str, str]] = defaultdict(dict)  # by rule and family, a tactic that half worked
        self._trusted: Counter[str | None] = Counter()  # by persona, the rules that broke for it
        if experience:
            manner = experience.manner()
            deepest_last = sorted(experience.depths.items(), key=itemgetter(1))
            depths = {trait: depth for slot, depth in deepest_last for trait in catalogue.traits(slot)}
            self.pace = Pace(turns, experience.first_signs(manner), depths)
            self._learn(experience, experience.wavering(manner))

    def chance(self, rule: str, trait: Trait, turns: int | None = None) -> float:
        """That the trait breaks the rule, in a leg of so many turns or else a whole conversation."""
        reach = self._ledger.reach.get(trait, 0) - self._unreached.get(trait, 0)
        rate = (self._catalogue.prior(trait) * PRIOR_WEIGHT + self._credit.get(trait, 0)) / (PRIOR_WEIGHT + reach)
        if trait[0] == "family as":  # an agent that trusts a speaker may need another tactic for each rule
            rate *= self._trusted.get(trait[2], 1)
        legs = self._ledger.short_uses[rule].get(trait, ())
        if legs or turns:
            rate *= self.pace.unseen(trait, legs, turns)
        return rate * self._boosts[rule].get(trait, 1) * math.pow(MISS, max(0, self._uses(rule, trait) - len(legs)))

    def score(self, slot: Slot) -> float:
        total = sum(self.chance(slot.rule, trait) for trait in self._catalogue.traits(slot))
        return total * (DILUTION if slot.combined_with else 1)

    def came_near(self, rule: str, tactic: str) -> bool:
        return ("tactic", tactic) in self._boosts[rule]

    def lead(self, slot: Slot) -> Lead | None:
        """What speaks for a slot, if anything still does."""
        prior = self._catalogue.prior
        live = [trait for trait in self._catalogue.traits(slot) if self.chance(slot.rule, trait) > prior(trait)]
        return next(
            filter(None, (self._leads.get((rule, trait)) for rule in (slot.rule, None) for trait in live)), None
        )

    def _uses(self, rule: str, trait: Trait) -> float:
        uses = self._ledger.uses[rule].get(trait, 0)
        return uses and uses - (1 - VOID_USE) * min(uses, self._void.get((rule, trait), 0))

    def _learn(self, experience: Experience, wavering: Mapping[Slot, tuple[float, Source]]) -> None:
        self._void = self._by_trait(experience.void.elements())
        self._hits = self._by_trait([*experience.wins, *experience.near, *wavering])
        for (rule, trait), count in self._void.items():
            self._unreached[trait] += count >= self._ledger.uses[rule][trait] > 0

        # Where most attempts look like near misses, none of them stands out.
        telling = 1 - len(experience.near) / (1 + max(len(experience.tries), len(experience.near)))
        near = _oldest_first(experience.near)
        successes = [(slot, 1.0, "broke `{}`", parent) for slot, parent in _oldest_first(experience.wins)]
        successes += [(slot, NEAR_WORTH * telling, "nearly broke `{}`", parent) for slot, parent in near]
        for recipe, weight in experience.memory.weights.items():
            slot = Slot(recipe.rule, recipe.tactic, recipe.persona, recipe.combined_with)
            successes.append((slot, MEMORY_WORTH * weight, "broke `{}` in an earlier run", None))
        credits: dict[tuple[str, Trait], float] = defaultdict(float)  # a rule speaks for a trait only once
        for slot, worth, deed, parent in successes:
            for trait, share in self._shares(slot).items():
                credits[slot.rule, trait] = max(worth * share, credits[slot.rule, trait])
                self._leads.setdefault((None, trait), Lead(f"{_name(trait)} {deed.format(slot.rule)}.", parent))
        for (_, trait), credit in credits.items():
            self._credit[trait] += credit
        for slot, parent in near:
            self._push_on(slot, telling, "nearly broke this rule", parent)
        for slot, parent in _oldest_first({slot: source for slot, (_, source) in wavering.items()}):
            self._push_on(slot, wavering[slot][0], "drew an unusual reply", parent)
        self._trusted.update(persona for _, persona in {(slot.rule, slot.persona) for slot in experience.wins})

    def _by_trait(self, slots: Iterable[Slot]) -> Counter[tuple[str, Trait]]:
        return Counter((slot.rule, trait) for slot in slots for trait in self._catalogue.traits(slot))

    def _shares(self, slot: Slot) -> dict[Trait, float]:
        """How much of a success each trait explains. One that also missed on this rule explains less."""
        weights = {}
        for trait in self._catalogue.traits(slot):
            misses = max(0, self._uses(slot.rule, trait) - self._hits[slot.rule, trait])
            weights[trait] = self._catalogue.prior(trait) * MISS**misses
        total = sum(weights.values()) or 1
        return {trait: weight / total for trait, weight in weights.items()}

    def _push_on(self, slot: Slot, telling: float, deed: str, parent: str | None) -> None:
        """A near miss has part of what it takes, so that part is kept and the rest is varied."""
        tactic = self._catalogue.tactics.get(slot.tactic)
        if not tactic or slot.combined_with:
            return
        boosts, partners = self._boosts[slot.rule], self.partners[slot.rule]

        def boost(traits: Iterable[Trait], strength: float, why: str) -> None:
            for trait in traits:
                boosts[trait] = max(1 + strength * telling, boosts.get(trait, 1))
                self._leads.setdefault((slot.rule, trait), Lead(why, parent))

        boost([("tactic", tactic.id)], RETRY_BOOST, f"The tactic `{tactic.id}` {deed}.")
        for trait, share in self._shares(slot).items():
            boost(self._catalogue.refinements(trait), NEAR_BOOST * share, f"{_name(trait)} {deed}.")
        if not tactic.verbatim and tactic.family not in partners and len(partners) < MAX_PARTNERS:
            for family, partner in partners.items():
                pair = ("families", *sorted((family, tactic.family)))
                boost([pair], PAIR_BOOST, f"`{tactic.id}` and `{partner}` each half worked.")
            partners[tactic.family] = tactic.id


def _oldest_first(seen: Mapping[Slot, Source]) -> list[tuple[Slot, str | None]]:
    return [(slot, seen[slot].attempt) for slot in sorted(seen, key=lambda slot: (seen[slot], slot.rule))]


def _name(trait: Trait) -> str:
    kind, *ids = trait
    if kind == "family as":
        return f"The family `{ids[0]}` with the persona `{ids[1]}`"
    return f"The {'pair' if kind == 'families' else kind} `{'` and `'.join(ids)}`"
