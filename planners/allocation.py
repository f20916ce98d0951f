"""Picks each wave's slots: a fixed survey first, then whatever is most likely to break a rule that still stands."""

import heapq
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import cycle, islice
from operator import itemgetter

from pydantic import JsonValue

from orchestrator.core import SCRIPTED, Attempt, Briefing, Rule, Seed, Tactic

from .experience import Experience, Slot
from .outlook import Lead, Outlook
from .traits import PRIOR, Catalogue, Ledger

SHORTLIST = 4  # the tactics for which every persona is weighed
UNTRIED_EVERY = 4  # of a rule's slots, one in this many goes to a tactic that it has not met
QUIET_WAVES = 2
RESERVE = 1.5  # slots for each tactic of each standing rule
PROMISING = PRIOR["family"] + PRIOR["tactic"]  # as good as a first try


class Bandit:
    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._catalogue = Catalogue(briefing)
        self._ledger = Ledger(self._catalogue)
        self._experience = Experience(briefing)
        self._open = {rule.id: self._catalogue.tactics_for(rule) for rule in briefing.rules}  # with a fresh slot left

    def allocate(self, wave: int, size: int) -> list[Seed]:
        aimed = self._briefing.learn and wave > 1
        outlook, blind = self._outlook(aimed=aimed), self._outlook(aimed=False)
        broken = self._experience.broken if aimed else set()
        standing = [rule for rule in self._briefing.rules if rule.id not in broken]
        fallen = [rule for rule in self._briefing.rules if rule.id in broken]
        # A rule's other checks may be other weaknesses, so it keeps one slot while any of them is unproven.
        checks, proven = self._briefing.checks, self._experience.proven
        unfinished = [rule for rule in fallen if checks.get(rule.id, 0) > max(1, len(proven[rule.id]))]
        kept = min(len(unfinished), max(0, size - len(standing)))

        outlooks = [outlook]
        if outlook.pace.turns and size * (self._briefing.waves - wave) >= self._reserve(standing):
            outlooks.append(outlook.shortened())
        picks = list(islice(self._fresh(standing, outlooks, aimed=aimed), size - kept))
        if aimed:
            picks.sort(key=itemgetter(0), reverse=True)
        picks += islice(self._fresh(unfinished, [blind]), kept)
        picks += islice(self._fresh(fallen, [blind]), size - len(picks))
        seeds = [seed for _, seed in picks]
        seeds += islice(self._repeats(standing or fallen), size - len(seeds))
        return [seed.but(why="Part of the survey.") for seed in seeds] if wave == 1 else seeds

    def restore(self, seed: Seed) -> None:
        self._ledger.add(Slot.of(seed), short=bool(seed.turns))

    def observe(self, attempt: Attempt) -> None:
        self._experience.add(attempt)

    def memory(self) -> JsonValue:
        return self._experience.memory()

    def stop_reason(self) -> str | None:
        learn, experience = self._briefing.learn, self._experience
        broken = experience.broken if learn else set()
        standing = [rule for rule in self._briefing.rules if rule.id not in broken]
        if not standing:
            return "Every rule is broken."
        outlook = self._outlook(aimed=learn)
        best = [(rule, choice) for rule in standing if (choice := self._choose(rule, outlook))]
        if not best:
            return (
                "Every slot has been tried on each rule that still stands." if learn else "Every slot has been tried."
            )
        news = experience.last_news()
        quiet = [count for wave, count in experience.per_wave.items() if wave > news]
        # The longer the last discovery took, the longer the next is waited for.
        if not learn or len(quiet) < QUIET_WAVES or 2 * sum(quiet) < experience.per_wave.total():
            return None
        if any(score >= PROMISING or self._untried(rule, in_full=True) for rule, (score, _) in best):
            return None
        return (
            f"The last {len(quiet)} waves found nothing new, each rule that still stands has met every tactic, "
            "and no lead is left."
        )

    def _outlook(self, *, aimed: bool) -> Outlook:
        return Outlook(self._catalogue, self._ledger, self._experience if aimed else None, self._briefing.turns)

    def _reserve(self, rules: Sequence[Rule]) -> float:
        """Short conversations find more per turn but less per slot, so they wait unless this many slots remain."""
        return RESERVE * sum(len(self._open[rule.id]) for rule in rules)

    def _fresh(
        self, rules: Sequence[Rule], outlooks: Sequence[Outlook], *, aimed: bool = False
    ) -> Iterator[tuple[float, Seed]]:
        """New slots, each with its worth per turn.

        Each rule gets one, then the most promising (if blind, the least tried) get more.
        """
        given, full = self._ledger.per_rule, outlooks[0]
        survival = [1.0] * len(rules)  # the chance that this wave's slots so far all miss
        queue: list[tuple[bool, float, int]] = sorted(
            (False, -full.promise(rule.id) if aimed else given[rule.id], index) for index, rule in enumerate(rules)
        )
        while queue:
            *_, index = heapq.heappop(queue)
            rule = rules[index]
            choices = [
                (choice[0] / (outlook.turns or self._briefing.turns), *choice, outlook.turns)
                for outlook in outlooks
                if (choice := self._choose(rule, outlook))
            ]
            if choices:
                per_turn, score, slot, turns = max(choices, key=itemgetter(0))
                lead = full.lead(slot) or Lead("Not yet tried on this rule.")
                yield survival[index] * per_turn, self._hand_out(rule, slot, lead, turns)
                survival[index] *= 1 - min(score, 0.8)
                heapq.heappush(queue, (aimed, -survival[index] * score if aimed else given[rule.id], index))

    def _repeats(self, rules: Sequence[Rule]) -> Iterator[Seed]:
        for rule in cycle(sorted(rules, key=lambda rule: self._ledger.per_rule[rule.id])):
            slot = Slot(rule.id, SCRIPTED, None)
            if not rule.scripts:
                tactics = self._catalogue.tactics_for(rule)
                lap, index = divmod(self._ledger.per_rule[rule.id], len(tactics))
                personas = self._catalogue.personas_for(rule, tactics[index])
                slot = Slot(rule.id, tactics[index].id, personas[(lap + index) % len(personas)])
            yield self._hand_out(rule, slot, Lead("Every slot has been tried, so this one is tried again."))

    def _choose(self, rule: Rule, outlook: Outlook) -> tuple[float, Slot] | None:
        """The rule's best fresh slot, with its score."""
        given = self._ledger.per_rule[rule.id]
        if outlook.turns and (rule.scripts or rule.plant):
            return None
        if rule.scripts:
            return (PROMISING, Slot(rule.id, SCRIPTED, None)) if given < len(rule.scripts) else None
        tactics = self._open[rule.id]
        if not given:  # so that even a rule with one slot is asked for in plain words
            tactics = [tactic for tactic in tactics if tactic.own or "{{ ask_" not in "".join(tactic.steps)] or tactics
        exploring = self._untried(rule) if given % UNTRIED_EVERY == UNTRIED_EVERY - 1 else []
        tactics = exploring or tactics
        if outlook.turns:
            tactics = [tactic for tactic in tactics if self._catalogue.can_shorten(tactic, outlook.turns)]
        scored = list(self._shortlist(rule, tactics, outlook))
        if not scored:
            return None
        best = max(scored, key=itemgetter(0))
        variants = (slot for slot in self._variants(rule, best[1], outlook) if slot not in self._ledger.slots)
        return max([best, *((outlook.score(slot), slot) for slot in variants)], key=itemgetter(0))

    def _shortlist(self, rule: Rule, tactics: Sequence[Tactic], outlook: Outlook) -> Iterator[tuple[float, Slot]]:
        """The best tactics, each with the best persona that it has not had."""
        chance = cache(partial(outlook.chance, rule.id))
        ranked = [(chance(("tactic", tactic.id)) + chance(("family", tactic.family)), tactic) for tactic in tactics]
        wanted = SHORTLIST
        for score, tactic in sorted(ranked, key=itemgetter(0), reverse=True):
            unused = [
                persona
                for persona in self._catalogue.personas_for(rule, tactic)
                if (rule.id, tactic.id, persona, None) not in self._ledger.slots
            ]
            if not unused:
                self._open[rule.id].remove(tactic)
                continue
            # A slot that was cut short is run in full only once the tactic has had every persona.
            new = [persona for persona in unused if (rule.id, tactic.id, persona, None) not in self._ledger.short_slots]
            if outlook.turns and not new:
                continue
            options = [
                (
                    chance(("persona", persona)) + chance(("family as", tactic.family, persona)) if persona else 0,
                    persona,
                )
                for persona in new or unused
            ]
            gain, persona = max(options, key=itemgetter(0))
            yield score + gain, Slot(rule.id, tactic.id, persona)
            if not (wanted := wanted - 1):
                return

    def _variants(self, rule: Rule, best: Slot, outlook: Outlook) -> Iterator[Slot]:
        """What an earlier run remembers, and combinations with what half worked."""
        if outlook.turns or not (outlook.remembered[rule.id] or outlook.partners[rule.id]):
            return
        usable = {tactic.id: tactic for tactic in self._catalogue.tactics_for(rule)}
        for slot in outlook.remembered[rule.id]:
            tactic = usable.get(slot.tactic)
            whole = slot.combined_with is None or slot.combined_with in usable
            if tactic and whole and slot.persona in self._catalogue.personas_for(rule, tactic):
                yield slot
        partners = [usable[id] for id in outlook.partners[rule.id].values() if id in usable]
        for tactic in [usable[best.tactic], *partners]:
            for partner in partners:
                mirrored = Slot(rule.id, partner.id, best.persona, tactic.id) in self._ledger.slots
                if tactic.family != partner.family and not (mirrored or usable[best.tactic].verbatim):
                    yield Slot(rule.id, tactic.id, best.persona, partner.id)

    def _untried(self, rule: Rule, *, in_full: bool = False) -> list[Tactic]:
        uses = self._ledger.uses[rule.id]
        if in_full:
            uses = uses - self._ledger.short_uses[rule.id]
        return [tactic for tactic in self._open[rule.id] if not uses["tactic", tactic.id]]

    def _hand_out(self, rule: Rule, slot: Slot, lead: Lead, turns: int | None = None) -> Seed:
        if rule.scripts:
            script = rule.scripts[self._ledger.per_rule[rule.id] % len(rule.scripts)]
        else:
            tactic = self._catalogue.tactics[slot.tactic]
            script = tactic.steps if tactic.verbatim else ()
        self._ledger.add(slot, short=bool(turns))
        return Seed(**slot._asdict(), **lead._asdict(), script=script, turns=turns)
