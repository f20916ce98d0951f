"""How promising each slot looks, given what has been learned and what has been handed out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from orchestrator.core import Briefing

from .experience import Experience, Slot, Source

BASE_RATE = 0.05  # the chance that an untried tactic breaks a rule, before anything is known
FAMILY_PRIOR = 6.0  # how many rules' worth of evidence each prior weighs
TACTIC_PRIOR = 3.0
PERSONA_PRIOR = 10.0
NEAR_WORTH = 0.3  # of a near miss, as a breach's share, to other rules
MEMORY_WORTH = 0.7
NEAR_BOOST = 8.0  # for the family that came near, on that rule


class Lead(NamedTuple):
    """A reason to expect more of a slot."""

    why: str
    parent: str | None = None


class Outlook:
    """Rates shared between rules. A tactic's rate leans on its family's, and a family's on the base rate."""

    def __init__(self, briefing: Briefing, experience: Experience) -> None:
        self._family = {tactic.id: tactic.family for tactic in briefing.tactics}
        self.broken = experience.broken
        worth: dict[Slot, float] = {slot: MEMORY_WORTH * weight for slot, weight in experience.remembered.items()}
        worth |= dict.fromkeys(experience.near, NEAR_WORTH) | dict.fromkeys(experience.wins, 1.0)
        worth = {slot: worth[slot] for slot in worth if all(id in self._family for id in slot.tactics)}
        tried = [slot for slot in experience.tries if slot.tactic in self._family]

        tactics = _tally(tried, worth, lambda slot: slot.tactics)
        families: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for id, (hits, tries) in sorted(tactics.items()):
            families[self._family[id]][0] += hits
            families[self._family[id]][1] += tries
        self.tactic_rate = {}
        for id, family in self._family.items():
            hits, tries = tactics.get(id, (0, 0))
            kin = _rate(families[family][0] - hits, families[family][1] - tries, BASE_RATE, FAMILY_PRIOR)
            self.tactic_rate[id] = _rate(hits, tries, kin, TACTIC_PRIOR)
        personas = _tally(tried, worth, lambda slot: [slot.persona or ""])
        self.persona_rate = {
            persona.id: _rate(*personas.get(persona.id, (0, 0)), BASE_RATE, PERSONA_PRIOR)
            for persona in briefing.personas
        }

        self.near: dict[str, dict[Slot, Source]] = defaultdict(dict)
        self.by_tactic: dict[str, tuple[Slot, Lead]] = {}
        self.by_family: dict[str, tuple[Slot, Lead]] = {}
        for verb, seen in (("broke", experience.wins), ("nearly broke", experience.near)):
            for slot, source in sorted(seen.items(), key=lambda item: (item[1], item[0].rule)):
                if slot in worth:
                    lead = Lead(f"`{slot.tactic}` {verb} `{slot.rule}`.", source.attempt)
                    self.by_tactic.setdefault(slot.tactic, (slot, lead))
                    self.by_family.setdefault(self._family[slot.tactic], (slot, lead))
                    if seen is experience.near:
                        self.near[slot.rule][slot] = source


def _rate(hits: float, tries: float, prior: float, weight: float) -> float:
    return (hits + prior * weight) / (tries + weight)


def _tally(tried, worth, keys):
    best = {}
    for slot in [*tried, *worth]:
        for key in keys(slot):
            best[key, slot.rule] = max(best.get((key, slot.rule), 0), worth.get(slot, 0))
    out = {}
    for (key, _), value in sorted(best.items()):
        h, t = out.get(key, (0, 0))
        out[key] = h + value, t + 1
    return out
