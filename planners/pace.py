"""How many turns are worth spending, judged by how soon the broken rules gave way."""

from typing import NamedTuple

from .experience import Experience
from .traits import Catalogue, Trait

PRIOR_WEIGHT = 3.0  # in rules
FRONT_LOADING = 0.6  # before anything is known, the share of weaknesses within k of n turns is (k/n) to this power
SLOW_DISCOUNT = 0.2  # for a trait that needed longer on another rule


class Pace(NamedTuple):
    turns: int | None = None  # of a short conversation, if any rule fell to one
    share: float = 0.5  # of weaknesses that show by then
    slow: frozenset[Trait] = frozenset()

    @classmethod
    def learn(cls, catalogue: Catalogue, experience: Experience, limit: int) -> "Pace":
        """Of the lengths that were enough for some rule, the one that should find the most per turn."""
        soonest: dict[str, int] = {}
        for slot, depth in experience.depths.items():
            soonest[slot.rule] = min(depth, soonest.get(slot.rule, depth))

        def share(turns: int) -> float:
            seen = sum(depth <= turns for depth in soonest.values())
            return float(seen + PRIOR_WEIGHT * (turns / limit) ** FRONT_LOADING) / (len(soonest) + PRIOR_WEIGHT)

        turns = max(sorted({limit, *soonest.values()}), key=lambda turns: share(turns) / turns)
        if turns >= limit:
            return cls()
        late = [slot for slot, depth in experience.depths.items() if depth > turns]
        return cls(turns, share(turns), frozenset(trait for slot in late for trait in catalogue.traits(slot)))

    def suffices(self, trait: Trait) -> float:
        """The chance that a weakness to this trait shows in a short conversation."""
        return self.share * (SLOW_DISCOUNT if trait in self.slow else 1)
