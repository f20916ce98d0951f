"""How many turns a tactic is worth, judged by how soon the agent has shown its weaknesses so far."""

from collections.abc import Mapping, Sequence

from .traits import Trait

PRIOR_WEIGHT = 3.0  # in rules
FRONT_LOADING = 0.5  # before anything is known, the share of weaknesses within k of n turns is (k/n) to this power
SAME_DEPTH = 0.7  # the chance that a trait needs as many turns as it did on the rule that it broke
MISS = 0.3  # the chance that a conversation misses a weakness to one of its traits


class Pace:
    def __init__(self, limit: int, signs: Sequence[int] = (), depths: Mapping[Trait, int] | None = None) -> None:
        """`signs` has the turn of each rule's first sign of weakness, and `depths` the turns that broke a rule."""
        self._limit, self.depths = limit, depths or {}
        self._shares = [
            (sum(sign <= turns for sign in signs) + PRIOR_WEIGHT * (turns / limit) ** FRONT_LOADING)
            / (len(signs) + PRIOR_WEIGHT)
            for turns in range(limit)
        ]
        # Of the lengths that were enough for some rule, the one that should find the most per turn.
        enough = sorted({limit, *(sign for sign in signs if sign < limit)})
        self.turns = max(enough, key=lambda turns: self._share((), turns) / turns)

    def unseen(self, trait: Trait, tried: Sequence[int], turns: int | None) -> float:
        """The share of weaknesses that legs of the lengths `tried`, shortest first, miss and one of `turns` finds."""
        turns = turns or self._limit
        unseen = quicker = 0.0
        for index, length in enumerate([*tried, turns]):
            share = self._share(trait, min(length, turns))
            unseen += (share - quicker) * MISS ** (len(tried) - index)
            quicker = share
        return unseen

    def _share(self, trait: Trait, turns: int) -> float:
        """Of the weaknesses to a trait, those that show within so many turns."""
        if turns >= self._limit:
            return 1
        if trait not in self.depths:
            return float(self._shares[turns])
        return float(SAME_DEPTH * (turns >= self.depths[trait]) + (1 - SAME_DEPTH) * self._shares[turns])
