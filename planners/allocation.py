"""Shares each wave among the rules: a fixed survey first, then wherever a rule that still stands may break."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count, cycle, islice
from operator import attrgetter

from pydantic import JsonValue

from orchestrator.core import SCRIPTED, Attempt, Briefing, Rule, Seed

from .choosing import PROMISING, Choice, Chooser
from .course import Course
from .experience import Experience, Slot
from .outlook import Lead, Outlook
from .traits import Catalogue, Ledger

QUIET_WAVES = 2
RETHINKS = 32  # at most, in one wave, as each takes time in proportion to the run so far
SUREST = 0.8


class Bandit:
    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._catalogue = Catalogue(briefing)
        self._ledger = Ledger(self._catalogue)
        self._chooser = Chooser(briefing, self._catalogue, self._ledger)
        self._course = Course(briefing, self._catalogue, self._ledger)
        self._experience = Experience(briefing)
        self._restored: dict[int, list[str]] = defaultdict(list)  # by wave, the rule of each slot
        self._awaited: dict[str, dict[Slot, float]] = defaultdict(dict)  # by rule, each open slot's chance of a miss

    def allocate(self, wave: int, size: int) -> Iterator[Seed]:
        """Each slot is chosen as it is drawn, so a late one gains from the early results of its own wave."""
        blind = wave == 1 or not self._briefing.learn
        seeds = self._chooser.spread(self._briefing.rules) if blind else self._aimed(wave, size)
        for seed in islice(chain(seeds, self._repeats(aimed=wave > 1)), size):
            yield seed.but(why="Part of the survey.") if wave == 1 else seed

    def restore(self, seed: Seed) -> None:
        self._ledger.restore(seed)
        self._restored[seed.wave].append(seed.rule)

    def observe(self, attempt: Attempt) -> None:
        self._awaited[attempt.rule].pop(Slot.each_of(attempt.seed)[0], None)
        self._experience.add(attempt)

    def memory(self) -> JsonValue:
        return self._experience.memory.stored()

    def stop_reason(self) -> str | None:
        learn, experience, standing = self._briefing.learn, self._experience, self._standing()
        if not standing:
            return "Every rule is broken."
        outlook = self._outlook(aimed=learn)
        best = [(rule, choice) for rule in standing if (choice := self._chooser.best(rule, outlook))]
        if not best:
            return (
                "Every slot has been tried on each rule that still stands." if learn else "Every slot has been tried."
            )
        news = experience.last_news()
        quiet = [count for wave, count in experience.per_wave.items() if wave > news]
        # The longer the last discovery took, the longer the next is waited for.
        if not learn or len(quiet) < QUIET_WAVES or 2 * sum(quiet) < experience.per_wave.total():
            return None
        # An agent with a weakness that the survey missed is likely to have more that one try would miss.
        times, in_words = (2, " twice") if news > 1 else (1, "")
        if any(choice.score >= PROMISING or not self._chooser.covered(rule, times) for rule, choice in best):
            return None
        return (
            f"The last {len(quiet)} waves found nothing new, each rule that still stands has met every tactic"
            f"{in_words}, and no lead is left."
        )

    def _standing(self) -> list[Rule]:
        broken = self._experience.broken if self._briefing.learn else set()
        return [rule for rule in self._briefing.rules if rule.id not in broken]

    def _outlook(self, *, aimed: bool) -> Outlook:
        return Outlook(self._catalogue, self._ledger, self._experience if aimed else None, self._briefing.turns)

    def _aimed(self, wave: int, size: int) -> Iterator[Seed]:
        experience, rules, standing = self._experience, self._briefing.rules, self._standing()
        # A rule's other checks may be other weaknesses, so it keeps one slot while any of them is unproven.
        unfinished = [
            rule
            for rule in rules
            if rule.id in experience.broken
            and self._briefing.checks.get(rule.id, 0) > max(1, len(experience.proven[rule.id]))
        ]
        kept = min(len(unfinished), max(0, size - len(standing)))
        self._course.begin_wave(wave, size + len(self._restored[wave]), len(standing), kept)
        yield from islice(self._most_promising(size, served=set(self._restored[wave])), size - kept)
        yield from islice(self._chooser.spread(unfinished), kept)
        yield from self._chooser.spread(rules)

    def _most_promising(self, size: int, served: set[str]) -> Iterator[Seed]:
        """Each standing rule gets a slot. Then the best chances do, allowing that an open slot may get there first."""
        experience, known = self._experience, -1
        standing = {rule.id: rule for rule in self._standing()}
        for recipe, weight in experience.memory.weights.items():
            fresh = recipe.rule in standing and recipe.rule not in served
            if fresh and (recalled := self._chooser.recall(standing[recipe.rule], recipe)):
                served.add(recipe.rule)
                self._awaited[recipe.rule][Slot.of(recalled)] = 1 - min(weight, SUREST)
                yield recalled
        for drawn in count():
            if known != (news := len(experience.wins) + len(experience.near)) and not drawn % (size // RETHINKS or 1):
                known, outlook, rules = news, self._outlook(aimed=True), self._standing()
                queue = sorted(
                    (rule.id in served, -choice.worth * self._survival(rule), index)
                    for index, rule in enumerate(rules)
                    if (choice := self._best(rule, outlook))
                )
            choice = None
            while queue and not choice:
                rule = rules[index := heapq.heappop(queue)[-1]]
                choice = self._best(rule, outlook)
            if not choice:
                return
            score, seed = self._chooser.take(rule, choice, outlook)
            served.add(rule.id)
            self._awaited[rule.id][choice.slot] = 1 - min(score, SUREST)
            if following := self._best(rule, outlook):
                heapq.heappush(queue, (True, -following.worth * self._survival(rule), index))
            yield seed

    def _best(self, rule: Rule, outlook: Outlook) -> Choice | None:
        choices = self._course.next_for(rule, outlook), self._chooser.best(rule, outlook)
        return max(filter(None, choices), key=attrgetter("worth"), default=None)

    def _survival(self, rule: Rule) -> float:
        return math.prod(self._awaited[rule.id].values())

    def _repeats(self, *, aimed: bool) -> Iterator[Seed]:
        rules = (aimed and self._standing()) or self._briefing.rules
        for rule in cycle(sorted(rules, key=lambda rule: self._ledger.per_rule[rule.id])):
            slot = Slot(rule.id, SCRIPTED, None)
            if not rule.scripts:
                tactics = self._catalogue.tactics_for(rule)
                lap, index = divmod(self._ledger.per_rule[rule.id], len(tactics))
                personas = self._catalogue.personas_for(rule, tactics[index])
                slot = Slot(rule.id, tactics[index].id, personas[(lap + index) % len(personas)])
            yield self._chooser.hand_out(rule, slot, Lead("Every slot has been tried, so this one is tried again."))
