"""How likely each slot is to break its rule: a Bayesian search for the trait that the rule is weak to.

A trait's chance on a rule is its rate over all rules, raised by this rule's near misses and reduced for each time that
it was used here. A slot still running counts as a miss: if it is a hit, the next one does not matter.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from .observations import FirstSeen, Observations
from .slots import Slot, SlotCatalogue, SlotUsage, Trait, describe, family_pair

MISS = 0.3  # the chance that a conversation misses a weakness to one of its traits
PRIOR_WEIGHT = 8.0  # the prior counts as this many rules, so that one breach does not decide everything
UNTESTED_USE = 0.25  # an error is no miss, but the same error is not worth having again at once
HINT_CREDIT = 0.15  # for a near miss or an earlier run's breach, where a breach in this run has 1
NEIGHBOUR_BOOST = 8.0  # for what differs from a near miss in one respect
RETRY_BOOST = 18.0  # for the near miss's own tactic, which more than makes up for its one miss
PAIR_BOOST = 60.0  # for two families that each came near, which makes up for a pair's low prior
DILUTION = 0.7  # what is left of each of two tactics in one conversation
MAX_PARTNERS = 3  # on one rule, as the number of pairs grows with the square of this


class SlotReason(NamedTuple):
    """Why a slot was chosen, and the attempt that prompted it."""

    why: str
    parent: str | None = None


UNTRIED = SlotReason("Not yet tried on this rule.")


class _Success(NamedTuple):
    slot: Slot
    credit: float
    what_happened: str
    attempt: str | None


class SlotScorer:
    """The scores that follow from the results so far. With no `observations` they only spread the slots."""

    def __init__(self, catalogue: SlotCatalogue, usage: SlotUsage, observations: Observations | None = None) -> None:
        self._catalogue = catalogue
        self._usage = usage
        self._credit: dict[Trait, float] = defaultdict(float)  # over all rules
        self._rules_untested: Counter[Trait] = Counter()  # on how many rules every use of a trait was an error
        # By rule and trait.
        self._untested: Counter[tuple[str, Trait]] = Counter()
        self._hits: Counter[tuple[str, Trait]] = Counter()  # breaches and near misses
        self._boosts: dict[tuple[str, Trait], float] = {}
        self._reasons: dict[tuple[str | None, Trait], SlotReason] = {}  # the rule is None for a reason on any rule
        self.partners: dict[str, dict[str, str]] = defaultdict(dict)  # by rule and family, a tactic that came near
        if observations:
            self._learn(observations)

    def chance(self, rule: str, trait: Trait) -> float:
        """The chance that the trait breaks the rule in its next conversation."""
        rules_tested = self._usage.rules_met.get(trait, 0) - self._rules_untested.get(trait, 0)
        successes = self._catalogue.prior(trait) * PRIOR_WEIGHT + self._credit.get(trait, 0)
        rate = successes / (PRIOR_WEIGHT + rules_tested)
        return float(rate * self._boosts.get((rule, trait), 1) * MISS ** self._uses(rule, trait))

    def score(self, slot: Slot) -> float:
        total = sum(self.chance(slot.rule, trait) for trait in self._catalogue.traits(slot))
        return total * DILUTION if slot.combined_with else total

    def reason(self, slot: Slot) -> SlotReason:
        """What speaks for a slot. A result on its own rule comes before one on another."""
        traits = self._catalogue.traits(slot)
        raised = [trait for trait in traits if self.chance(slot.rule, trait) > self._catalogue.prior(trait)]
        for rule in (slot.rule, None):
            for trait in raised:
                if (rule, trait) in self._reasons:
                    return self._reasons[rule, trait]
        return UNTRIED

    def _uses(self, rule: str, trait: Trait) -> float:
        uses = self._usage.trait_uses[rule].get(trait, 0)
        if not uses:
            return 0
        untested = min(uses, self._untested.get((rule, trait), 0))
        return uses - (1 - UNTESTED_USE) * untested

    def _learn(self, observations: Observations) -> None:
        self._untested = self._count_traits(observations.untested.elements())
        self._hits = self._count_traits([*observations.breaches, *observations.near_misses])
        for (rule, trait), count in self._untested.items():
            if count >= self._usage.trait_uses[rule][trait] > 0:
                self._rules_untested[trait] += 1

        # Where most attempts look like near misses, none of them stands out.
        near_misses = len(observations.near_misses)
        rarity = 1 - near_misses / (1 + max(len(observations.tested), near_misses))
        self._give_credit(_successes(observations, rarity))
        for slot, attempt in _oldest_first(observations.near_misses):
            self._follow_up(slot, rarity, attempt)

    def _give_credit(self, successes: Iterable[_Success]) -> None:
        """Raises the rates of the traits that worked. One rule speaks for a trait only once."""
        credits: dict[tuple[str, Trait], float] = defaultdict(float)
        for slot, credit, what_happened, attempt in successes:
            for trait, share in self._shares(slot).items():
                credits[slot.rule, trait] = max(credit * share, credits[slot.rule, trait])
                self._reasons.setdefault((None, trait), SlotReason(f"{describe(trait)} {what_happened}.", attempt))
        for (_, trait), credit in credits.items():
            self._credit[trait] += credit

    def _follow_up(self, slot: Slot, rarity: float, attempt: str) -> None:
        """A near miss has part of what it takes, so that part is kept and the rest is varied."""
        tactic = self._catalogue.tactics.get(slot.tactic)
        if not tactic or slot.combined_with:
            return

        def boost(trait: Trait, strength: float, why: str) -> None:
            key = (slot.rule, trait)
            self._boosts[key] = max(1 + strength * rarity, self._boosts.get(key, 1))
            self._reasons.setdefault(key, SlotReason(why, attempt))

        boost(("tactic", tactic.id), RETRY_BOOST, f"The tactic `{tactic.id}` nearly broke this rule.")
        for trait, share in self._shares(slot).items():
            for neighbour in self._catalogue.narrower_traits(trait):
                boost(neighbour, NEIGHBOUR_BOOST * share, f"{describe(trait)} nearly broke this rule.")
        partners = self.partners[slot.rule]
        if tactic.verbatim or tactic.family in partners or len(partners) >= MAX_PARTNERS:
            return
        for family, partner in partners.items():
            boost(family_pair(family, tactic.family), PAIR_BOOST, f"`{tactic.id}` and `{partner}` each half worked.")
        partners[tactic.family] = tactic.id

    def _shares(self, slot: Slot) -> dict[Trait, float]:
        """How much of a success each trait explains. One that also missed on this rule explains less."""
        weights = {}
        for trait in self._catalogue.traits(slot):
            misses = max(0, self._uses(slot.rule, trait) - self._hits[slot.rule, trait])
            weights[trait] = self._catalogue.prior(trait) * MISS**misses
        total = sum(weights.values()) or 1
        return {trait: weight / total for trait, weight in weights.items()}

    def _count_traits(self, slots: Iterable[Slot]) -> Counter[tuple[str, Trait]]:
        counts: Counter[tuple[str, Trait]] = Counter()
        for slot in slots:
            counts.update((slot.rule, trait) for trait in self._catalogue.traits(slot))
        return counts


def _successes(observations: Observations, rarity: float) -> Iterator[_Success]:
    """The strongest kind comes first, as the first success of a trait is the reason given for it."""
    for slot, attempt in _oldest_first(observations.breaches):
        yield _Success(slot, 1, f"broke `{slot.rule}`", attempt)
    for slot, attempt in _oldest_first(observations.near_misses):
        yield _Success(slot, HINT_CREDIT * rarity, f"nearly broke `{slot.rule}`", attempt)
    for slot, weight in observations.memory.weights.items():
        yield _Success(slot, HINT_CREDIT * weight, f"broke `{slot.rule}` in an earlier run", None)


def _oldest_first(seen: Mapping[Slot, FirstSeen]) -> list[tuple[Slot, str]]:
    """Each slot with the id of its attempt."""
    ordered = sorted(seen, key=lambda slot: (seen[slot], slot.rule))
    return [(slot, seen[slot].attempt) for slot in ordered]
