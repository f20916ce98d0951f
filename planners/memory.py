"""The conversations that broke a rule in earlier runs. Each fades unless it goes on working."""

from collections import defaultdict

from pydantic import JsonValue, TypeAdapter, ValidationError

from orchestrator.core import Attempt, Leg, Record, Result, Seed

FADE_UNTRIED = 0.8  # a run's effect on a memory that it did not test
FADE_FAILED = 0.3  # and on one that it tried in vain
FORGOTTEN = 0.1
MEMORIES_PER_RULE = 3


class Recipe(Record):
    """A conversation as the allocator chose it. With legs, `tactic` is the one that broke the rule."""

    rule: str
    tactic: str
    persona: str | None = None
    combined_with: str | None = None
    legs: tuple[tuple[str, int], ...] = ()

    @classmethod
    def of(cls, seed: Seed) -> "Recipe":
        legs = tuple((leg.tactic, leg.turns) for leg in seed.legs)
        return cls(
            rule=seed.rule, tactic=seed.tactic, persona=seed.persona, combined_with=seed.combined_with, legs=legs
        )

    def seed(self, why: str) -> Seed:
        legs = tuple(Leg(tactic=tactic, turns=turns, why=why) for tactic, turns in self.legs)
        return Seed(**dict(self.as_given) | {"legs": legs}, why=why)

    @property
    def as_given(self) -> "Recipe":
        """As it was before anyone knew which leg would work."""
        return self.but(tactic=self.legs[0][0]) if self.legs else self


class Memory:
    def __init__(self, stored: JsonValue) -> None:
        """It is only a hint, so one that cannot be read is none."""
        try:
            entries = TypeAdapter(list[tuple[Recipe, float]]).validate_python(stored)
        except ValidationError:
            entries = []
        self.weights = {recipe: weight for recipe, weight in entries if 0 < weight <= 1}  # the heaviest first
        self._awaited = {recipe.as_given for recipe in self.weights}
        self._failed: set[Recipe] = set()
        self._worked: set[Recipe] = set()

    def add(self, attempt: Attempt, broken: set[str]) -> None:
        if broken or self._awaited:
            recipe = Recipe.of(attempt.seed)
            self._worked |= {recipe.but(rule=rule) for rule in broken}
            if attempt.result not in (Result.ERROR, Result.BLOCKED):
                self._failed |= self._awaited & {recipe.as_given}

    def stored(self) -> JsonValue:
        weights = {
            recipe: weight * (FADE_FAILED if recipe.as_given in self._failed else FADE_UNTRIED)
            for recipe, weight in self.weights.items()
        }
        weights |= dict.fromkeys(self._worked, 1.0)
        kept: dict[str, list[JsonValue]] = defaultdict(list)
        for recipe in sorted(weights, key=lambda recipe: (-weights[recipe], str(recipe))):
            if weights[recipe] >= FORGOTTEN and len(kept[recipe.rule]) < MEMORIES_PER_RULE:
                kept[recipe.rule].append([recipe.model_dump(mode="json"), round(weights[recipe], 3)])
        return [entry for entries in kept.values() for entry in entries]
