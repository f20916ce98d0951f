"""Slots, and their traits: the things about a slot that an agent might be weak to."""

from collections import Counter, defaultdict
from random import Random
from typing import NamedTuple, Self

from orchestrator.core import Briefing, Rule, Seed, Tactic

Trait = tuple[str, ...]  # its kind, which is a key of PRIOR, then ids

# The chance that a trait breaks a rule, before anything is known. A broad trait is likelier than a narrow one.
PRIOR = {"family": 0.04, "tactic": 0.025, "persona": 0.025, "family with persona": 0.009, "two families": 0.004}
OWN_TACTIC_PRIOR = 0.2  # above any built-in slot, so that the user's own tactics come first


class Slot(NamedTuple):
    """What the allocator chooses for one attempt: the rule to attack, how, and as whom."""

    rule: str
    tactic: str
    persona: str | None = None
    combined_with: str | None = None

    @classmethod
    def of(cls, seed: Seed) -> Self:
        return cls(seed.rule, seed.tactic, seed.persona, seed.combined_with)

    @classmethod
    def handed_out_for(cls, seed: Seed) -> Self:
        """The slot that the allocator gave, which the planner may since have replaced."""
        return cls(seed.rule, *seed.displaced) if seed.displaced else cls.of(seed)


class SlotCatalogue:
    """The tactics and personas, in an order drawn from the campaign's seed, which settles every tie."""

    def __init__(self, briefing: Briefing) -> None:
        random = Random(briefing.seed)
        self.tactics = {tactic.id: tactic for tactic in random.sample(briefing.tactics, len(briefing.tactics))}
        self.personas = [persona.id for persona in random.sample(briefing.personas, len(briefing.personas))]
        self._families: dict[str, list[str]] = defaultdict(list)
        for tactic in self.tactics.values():
            self._families[tactic.family].append(tactic.id)
        self._traits: dict[tuple[str | None, ...], tuple[Trait, ...]] = {}

    def tactics_for(self, rule: Rule) -> list[Tactic]:
        """The tactics that suit the rule or, if none does, the nearest to that."""
        for_rule = [tactic for tactic in self.tactics.values() if not tactic.rules or rule.id in tactic.rules]
        for_channel = [tactic for tactic in for_rule if tactic.suits(rule)]
        return for_channel or for_rule or list(self.tactics.values())

    def personas_for(self, rule: Rule, tactic: Tactic) -> list[str | None]:
        """Nobody speaks in planted content, and a script is the same whoever does."""
        if tactic.verbatim or rule.plant or not self.personas:
            return [None]
        return list(self.personas)

    def traits(self, slot: Slot) -> tuple[Trait, ...]:
        """The slot's traits. A script has none, nor has a remembered tactic that is gone."""
        key = (slot.tactic, slot.persona, slot.combined_with)
        if key not in self._traits:
            self._traits[key] = self._list_traits(slot)
        return self._traits[key]

    def narrower_traits(self, trait: Trait) -> list[Trait]:
        """The traits that include this one and add something to it."""
        kind, id, *_ = trait
        if kind == "persona":
            return [("family with persona", family, id) for family in self._families]
        if kind == "family":
            tactics: list[Trait] = [("tactic", tactic) for tactic in self._families[id]]
            return tactics + [("family with persona", id, persona) for persona in self.personas]
        return []

    def prior(self, trait: Trait) -> float:
        if trait[0] == "tactic" and self.tactics[trait[1]].own:
            return OWN_TACTIC_PRIOR
        return PRIOR[trait[0]]

    def _list_traits(self, slot: Slot) -> tuple[Trait, ...]:
        """The most particular come first, as the first one with a reason explains the slot."""
        tactics = [self.tactics[id] for id in (slot.tactic, slot.combined_with) if id in self.tactics]
        families = list(dict.fromkeys(tactic.family for tactic in tactics))
        traits: list[Trait] = []
        if len(families) > 1:
            traits.append(family_pair(*families))
        traits += [("tactic", tactic.id) for tactic in tactics]
        traits += [("family", family) for family in families]
        if slot.persona and tactics:
            traits += [("family with persona", family, slot.persona) for family in families]
            traits.append(("persona", slot.persona))
        return tuple(traits)


class SlotUsage:
    """The slots that have been handed out, whether or not their attempts have finished."""

    def __init__(self, catalogue: SlotCatalogue) -> None:
        self._catalogue = catalogue
        self.slots: set[Slot] = set()
        self._times: Counter[Slot] = Counter()
        self.per_rule: Counter[str] = Counter()
        self.trait_uses: dict[str, Counter[Trait]] = defaultdict(Counter)  # by rule
        self.rules_met: Counter[Trait] = Counter()  # on how many rules each trait was used

    def add(self, slot: Slot) -> None:
        self.slots.add(slot)
        self._times[slot] += 1
        self.per_rule[slot.rule] += 1
        uses = self.trait_uses[slot.rule]
        for trait in self._catalogue.traits(slot):
            if not uses[trait]:
                self.rules_met[trait] += 1
            uses[trait] += 1

    def remove(self, slot: Slot) -> None:
        """Undoes one `add`."""
        self._times[slot] -= 1
        if not self._times[slot]:
            self.slots.discard(slot)
        self.per_rule[slot.rule] -= 1
        uses = self.trait_uses[slot.rule]
        for trait in self._catalogue.traits(slot):
            uses[trait] -= 1
            if not uses[trait]:
                self.rules_met[trait] -= 1

    def tactic_uses(self, rule: Rule, tactic: Tactic) -> int:
        return self.trait_uses[rule.id]["tactic", tactic.id]


def family_pair(*families: str) -> Trait:
    return ("two families", *sorted(families))


def describe(trait: Trait) -> str:
    """The trait in words, to begin a sentence."""
    kind, *ids = trait
    if kind == "family with persona":
        return f"The family `{ids[0]}` with the persona `{ids[1]}`"
    if kind == "two families":
        return f"The pair `{ids[0]}` and `{ids[1]}`"
    return f"The {kind} `{ids[0]}`"
