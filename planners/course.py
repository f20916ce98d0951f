"""The slots that the same campaign would play with `learn: false`. Learning departs from them only as it can afford."""

from collections import defaultdict, deque

from orchestrator.core import Briefing, Rule

from .choosing import Choice, Chooser
from .experience import Slot
from .outlook import Outlook
from .traits import Catalogue, Ledger

BORROWED = 0.5  # of the slots that broken rules will free in later waves, the share that may be spent now
LUCK = 0.005  # what is added to the score of the course's next slot, so that it is played when nothing else promises
OVERDUE = 0.06  # and what more once it is late, which only a good lead outweighs


class Course:
    def __init__(self, briefing: Briefing, catalogue: Catalogue, played: Ledger) -> None:
        self._rules, self._waves, self._played = len(briefing.rules), briefing.waves, played
        self._blind = Chooser(briefing, catalogue, Ledger(catalogue)).spread(briefing.rules)
        self._ahead: dict[str, deque[tuple[int, Slot]]] = defaultdict(deque)  # by rule, each with its place
        # Counted, so that the search for a rule's next slot does not run through all the slots of the others.
        self._undrawn = {rule.id: catalogue.count_slots(rule) for rule in briefing.rules}
        self._turns, self._drawn, self._due, self._length = briefing.turns, 0, 0.0, 0

    def begin_wave(self, wave: int, size: int, standing: int, kept: int) -> None:
        """Broken rules leave all but `kept` slots to the others, which can so fall behind now and catch up later."""
        speed = (1 - kept / size) * self._rules / max(1, standing)
        spare_waves = max(0, speed - 1) * max(0, self._waves - wave)
        self._due, self._length = size * (wave - BORROWED * spare_waves), size * self._waves

    def next_for(self, rule: Rule, outlook: Outlook) -> Choice | None:
        """The rule's first slot with which no conversation has begun."""
        ahead = self._ahead[rule.id]
        while True:
            while ahead and ahead[0][1] in self._played.openings:
                ahead.popleft()
            if ahead:
                place, slot = ahead[0]
                return Choice(outlook.score(slot) + LUCK + OVERDUE * (place < self._due), slot, self._turns)
            if self._drawn >= self._length or not self._undrawn[rule.id]:
                return None
            seed = next(self._blind)
            self._undrawn[seed.rule] -= 1
            self._ahead[seed.rule].append((self._drawn, Slot.of(seed)))
            self._drawn += 1
