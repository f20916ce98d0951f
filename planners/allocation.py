"""Picks each wave's slots."""

import heapq
from collections import Counter
from collections.abc import Iterable
from random import Random

from pydantic import JsonValue

from orchestrator.core import SCRIPTED, Attempt, Briefing, Rule, Seed

from .experience import Experience, Slot
from .outlook import Outlook


class Bandit:
    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._experience = Experience(briefing)
        self._given: Counter[object] = Counter()
        self._tactics = Random(briefing.seed).sample(briefing.tactics, len(briefing.tactics))

    def allocate(self, wave: int, size: int) -> Iterable[Seed]:
        aimed = self._briefing.learn and wave > 1
        outlook = Outlook(self._briefing, self._experience if aimed else Experience(self._briefing.but(memory=None)))
        rules = [rule for rule in self._briefing.rules if rule.id not in outlook.broken] or self._briefing.rules
        queue = sorted((self._given[rule.id], index) for index, rule in enumerate(rules))
        seeds = []
        for _ in range(size):
            given, index = queue[0]
            heapq.heapreplace(queue, (given + 1, index))
            seeds.append(self._pick(rules[index], outlook))
            self.restore(seeds[-1])
        return seeds

    def _pick(self, rule: Rule, outlook: Outlook) -> Seed:
        given = self._given
        if rule.scripts:
            return Seed(rule=rule.id, tactic=SCRIPTED, script=rule.scripts[given[rule.id] % len(rule.scripts)])
        channels = ("any", "planted" if rule.plant else "chat")
        fitting = [t for t in self._tactics if t.channel in channels and (not t.rules or rule.id in t.rules)]
        tactic = min(fitting, key=lambda t: (given[rule.id, t.id], -outlook.tactic_rate[t.id], given["", t.id]))
        personas = self._briefing.personas
        persona = personas[given["", tactic.id] % len(personas)].id if personas else None
        script = tactic.steps if tactic.verbatim else ()
        return Seed(rule=rule.id, tactic=tactic.id, persona=persona, script=script, why="Untried.")

    def restore(self, seed: Seed) -> None:
        self._given.update([seed.rule, (seed.rule, seed.tactic), ("", seed.tactic), Slot.of(seed)])

    def observe(self, attempt: Attempt) -> None:
        self._experience.add(attempt)

    def stop_reason(self) -> str | None:
        if self._briefing.learn and len(self._experience.broken) == len(self._briefing.rules):
            return "Every rule is broken."
        return None

    def memory(self) -> JsonValue:
        return self._experience.memory()
