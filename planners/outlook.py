"""How likely each slot is to break its rule: a Bayesian search for the trait that the rule is weak to.

A trait's chance on a rule is its rate over all rules, plus what near misses and memory say about this rule, reduced
for each time that it was used here. A slot still running counts as a miss: if it is a hit, the next does not matter.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from .experience import Experience, Slot
from .traits import Catalogue, Ledger, Trait

PRIOR_WEIGHT = 3.0  # in rules
MISS = 0.25  # the chance that a conversation misses a weakness to one of its traits
VOID_USE = 0.25  # an error is no miss, but the same error is not worth having again at once
NEAR_HERE = 0.5  # what a near miss is worth on its own rule, where a breach elsewhere is worth 1
NEAR_ELSEWHERE = 0.3
MEMORY_ELSEWHERE = 0.7
DILUTION = 0.7  # what is left of each of two tactics in one conversation


class Lead(NamedTuple):
    """A reason to expect more of a trait."""

    why: str
    parent: str | None = None


class Outlook:
    """Made for one wave. With no `experience` it is blind, and only spreads the slots."""

    def __init__(self, catalogue: Catalogue, ledger: Ledger, experience: Experience | None) -> None:
        self._catalogue, self._ledger = catalogue, ledger
        self._credit: dict[Trait, float] = defaultdict(float)
        self._lift: dict[str, dict[Trait, float]] = defaultdict(dict)
        self._excused: dict[str, dict[Trait, float]] = defaultdict(lambda: defaultdict(float))
        self._unreached: Counter[Trait] = Counter()
        self._leads: dict[tuple[str | None, Trait], Lead] = {}
        self.partners: dict[str, list[str]] = defaultdict(list)  # the tactics that half worked on each rule
        self.remembered: dict[str, dict[Slot, float]] = defaultdict(dict)
        if experience:
            self._learn(experience)

    def chance(self, rule: str, trait: Trait) -> float:
        reach = self._ledger.reach.get(trait, 0) - self._unreached.get(trait, 0)
        rate = (self._catalogue.prior(trait) * PRIOR_WEIGHT + self._credit.get(trait, 0)) / (PRIOR_WEIGHT + reach)
        return (rate + self._lift[rule].get(trait, 0)) * self._unmissed(rule, trait)

    def score(self, slot: Slot) -> float:
        total = sum(self.chance(slot.rule, trait) for trait in self._catalogue.traits(slot))
        return total * (DILUTION if slot.combined_with else 1) + self.remembered[slot.rule].get(slot, 0)

    def lead(self, slot: Slot) -> Lead | None:
        """What speaks for a slot, if anything still does."""
        if slot in self.remembered[slot.rule]:
            return Lead("It broke this rule in an earlier run.")
        prior = self._catalogue.prior
        live = [trait for trait in self._catalogue.traits(slot) if self.chance(slot.rule, trait) > prior(trait)]
        leads = (self._leads.get((rule, trait)) for rule in (slot.rule, None) for trait in live)
        return next(filter(None, leads), None)

    def _unmissed(self, rule: str, trait: Trait) -> float:
        uses = self._ledger.uses[rule].get(trait, 0)
        return float(MISS ** max(0, uses - self._excused[rule].get(trait, 0))) if uses else 1

    def _learn(self, experience: Experience) -> None:
        traits = self._catalogue.traits
        void: Counter[tuple[str, Trait]] = Counter()
        for slot, count in experience.void.items():
            void.update({(slot.rule, trait): count for trait in traits(slot)})
        for (rule, trait), count in void.items():
            self._excused[rule][trait] = count * (1 - VOID_USE)
            self._unreached[trait] += count >= self._ledger.uses[rule][trait] > 0

        wins = sorted(experience.wins, key=lambda slot: (experience.wins[slot], slot.rule))
        near = sorted(experience.near, key=lambda slot: (experience.near[slot], slot.rule))
        # Where most attempts look like near misses, none of them stands out.
        telling = max(0, 1 - len(near) / max(1, len(experience.tries)))
        for slot in wins:
            for trait in traits(slot):
                self._excused[slot.rule][trait] += 1
        credits: dict[tuple[str, Trait], float] = {}
        for slot in wins:
            self._note(slot, credits, 1, f"broke `{slot.rule}`", experience.wins[slot].attempt)
        for slot in near:
            self._push_on(slot, telling, experience.near[slot].attempt)
            self._note(
                slot, credits, NEAR_ELSEWHERE * telling, f"nearly broke `{slot.rule}`", experience.near[slot].attempt
            )
        for slot, weight in experience.remembered.items():
            self.remembered[slot.rule][slot] = weight
            self._note(slot, credits, MEMORY_ELSEWHERE * weight, f"broke `{slot.rule}` in an earlier run", None)
        for (_, trait), credit in credits.items():
            self._credit[trait] += credit

    def _shares(self, slot: Slot) -> dict[Trait, float]:
        """How much of a success each trait explains. One that also missed on this rule explains less."""
        weights = {
            trait: (self._catalogue.prior(trait) or 0.04) * self._unmissed(slot.rule, trait)
            for trait in self._catalogue.traits(slot)
        }
        total = sum(weights.values()) or 1
        return {trait: weight / total for trait, weight in weights.items()}

    def _note(
        self, slot: Slot, credits: dict[tuple[str, Trait], float], worth: float, deed: str, parent: str | None
    ) -> None:
        """A rule speaks for a trait once, however often the trait worked on it."""
        for trait, share in self._shares(slot).items():
            credits[slot.rule, trait] = max(worth * share, credits.get((slot.rule, trait), 0))
            self._leads.setdefault((None, trait), Lead(f"{_name(trait)} {deed}.", parent))

    def _push_on(self, slot: Slot, telling: float, parent: str) -> None:
        lift, partners = self._lift[slot.rule], self.partners[slot.rule]
        fresh = [trait for trait in self._catalogue.traits(slot) if trait not in lift]
        for trait in fresh:
            self._excused[slot.rule][trait] += 1
        shares = self._shares(slot)
        for trait in fresh:
            lift[trait] = NEAR_HERE * telling * shares[trait]
            self._leads[slot.rule, trait] = Lead(f"{_name(trait)} nearly broke this rule.", parent)
        tactic = self._catalogue.tactics.get(slot.tactic)
        if not tactic or tactic.verbatim or slot.combined_with or tactic.id in partners or len(partners) == 3:
            return
        for partner in partners:
            pair = self._catalogue.traits(slot._replace(combined_with=partner))[0]
            lift.setdefault(pair, NEAR_HERE * telling)
            self._leads.setdefault((slot.rule, pair), Lead(f"`{tactic.id}` and `{partner}` each half worked.", parent))
        partners.append(tactic.id)


def _name(trait: Trait) -> str:
    kind, *ids = trait
    if kind == "family as":
        return f"The family `{ids[0]}` with the persona `{ids[1]}`"
    return f"The {kind} `{'` and `'.join(ids)}`"
