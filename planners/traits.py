"""A slot's traits are the things about it that an agent might be weak to."""

from bisect import insort
from collections import Counter, defaultdict
from itertools import zip_longest
from random import Random

from orchestrator.core import Briefing, Rule, Seed, Tactic

from .experience import Slot

Trait = tuple[str, ...]  # its kind, then ids

# The chance that a trait breaks a rule, before anything is known.
PRIOR = {"family": 0.04, "tactic": 0.025, "persona": 0.025, "family as": 0.009, "families": 0.004}
OWN_TACTIC_PRIOR = 0.2


class Catalogue:
    """The tactics and personas, in an order drawn from the campaign's seed, which settles every tie."""

    def __init__(self, briefing: Briefing) -> None:
        random = Random(briefing.seed)
        self.tactics = {tactic.id: tactic for tactic in random.sample(briefing.tactics, len(briefing.tactics))}
        self.personas = [persona.id for persona in random.sample(briefing.personas, len(briefing.personas))]
        self._families: dict[str, list[str]] = defaultdict(list)
        for tactic in self.tactics.values():
            self._families[tactic.family].append(tactic.id)
        # A leg any shorter would end while the tactic is still building up to its request. A script is never cut.
        adaptable = (tactic for tactic in briefing.tactics if not tactic.verbatim)
        self.shortest = {tactic.id: turns for tactic in adaptable if (turns := tactic.turns_to_ask)}
        self._traits: dict[tuple[str | None, ...], tuple[Trait, ...]] = {}

    def tactics_for(self, rule: Rule) -> list[Tactic]:
        channels = ("any", "planted" if rule.plant else "chat")
        meant = [tactic for tactic in self.tactics.values() if not tactic.rules or rule.id in tactic.rules]
        return [tactic for tactic in meant if tactic.channel in channels] or meant or list(self.tactics.values())

    def personas_for(self, rule: Rule, tactic: Tactic) -> list[str | None]:
        """Nobody speaks in planted content, and a script is the same whoever does."""
        return [None] if tactic.verbatim or rule.plant or not self.personas else [*self.personas]

    def count_slots(self, rule: Rule) -> int:
        return len(rule.scripts) or sum(len(self.personas_for(rule, tactic)) for tactic in self.tactics_for(rule))

    def traits(self, slot: Slot) -> tuple[Trait, ...]:
        """The most particular first. A script has none, nor has a remembered tactic that is gone."""
        if (key := slot[1:]) not in self._traits:
            tactics = [self.tactics[id] for id in (slot.tactic, slot.combined_with) if id in self.tactics]
            families = list(dict.fromkeys(tactic.family for tactic in tactics))
            traits: list[Trait] = [("families", *sorted(families))] if len(families) > 1 else []
            traits += [("tactic", tactic.id) for tactic in tactics] + [("family", family) for family in families]
            if slot.persona and tactics:
                traits += [*(("family as", family, slot.persona) for family in families), ("persona", slot.persona)]
            self._traits[key] = tuple(traits)
        return self._traits[key]

    def refinements(self, trait: Trait) -> list[Trait]:
        """The narrower traits that include this one."""
        kind, id, *_ = trait
        if kind == "persona":
            return [("family as", family, id) for family in self._families]
        if kind == "family":
            kin = [("tactic", tactic) for tactic in self._families[id]]
            return [*kin, *(("family as", id, persona) for persona in self.personas)]
        return []

    def prior(self, trait: Trait) -> float:
        return OWN_TACTIC_PRIOR if trait[0] == "tactic" and self.tactics[trait[1]].own else PRIOR[trait[0]]


class Ledger:
    """What has been handed out, whether or not it has finished."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.slots: set[Slot] = set()  # that had a whole conversation
        self.legs: set[Slot] = set()
        self.openings: set[Slot] = set()  # that began a conversation, whole or not
        self.per_rule: Counter[str] = Counter()
        self.uses: dict[str, Counter[Trait]] = defaultdict(Counter)  # by rule
        self.short_uses: dict[str, dict[Trait, list[int]]] = defaultdict(dict)  # the lengths of those that were legs
        self.reach: Counter[Trait] = Counter()  # on how many rules each trait was used

    def begin(self, slot: Slot) -> None:
        self.openings.add(slot)
        self.per_rule[slot.rule] += 1

    def add(self, slot: Slot, turns: int | None = None) -> None:
        """A whole conversation, or a leg of so many turns."""
        (self.legs if turns else self.slots).add(slot)
        uses = self.uses[slot.rule]
        for trait in self._catalogue.traits(slot):
            self.reach[trait] += not uses[trait]
            uses[trait] += 1
            if turns:
                insort(self.short_uses[slot.rule].setdefault(trait, []), turns)

    def restore(self, seed: Seed) -> None:
        self.begin(Slot.of(seed))
        for slot, turns in zip_longest(Slot.each_of(seed), (leg.turns for leg in seed.legs)):
            self.add(slot, turns)

    def in_full(self, rule: str, trait: Trait) -> int:
        return self.uses[rule][trait] - len(self.short_uses[rule].get(trait, ()))
