"""What the reflector and the planner may choose, and the limits that keep each rule's coverage in code's hands."""

from collections import Counter, defaultdict

from orchestrator.core import Attempt, Proposal, Reflection, Result, Seed

from .observations import Observations


class ModelChoices:
    """The reflector's proposals and dead ends, and a count of the attempts that were left to a model's choice.

    A model reads the agent's words, so its choices may be the agent's. It therefore chooses no more of a rule's
    attempts than the allocator has chosen and seen tested.
    """

    def __init__(self, observations: Observations) -> None:
        self._observations = observations
        self._proposals: dict[int, tuple[Proposal, ...]] = {}  # by wave
        self._dead_ends: dict[str, set[str]] = defaultdict(set)  # by rule
        self._made: set[tuple[str, str, str]] = set()  # the proposals that have had their attempt
        self._allowance: Counter[str] = Counter()  # by rule, how many more attempts a model may choose
        self._in_wave: Counter[tuple[int, str]] = Counter()  # by wave and rule, those proposed or marked free

    def add(self, wave: int, reflection: Reflection) -> None:
        self._proposals[wave] = reflection.proposals
        for dead_end in reflection.dead_ends:
            self._dead_ends[dead_end.rule].add(dead_end.tactic)

    def proposals(self, wave: int) -> tuple[Proposal, ...]:
        return self._proposals.get(wave, ())

    def dead_ends(self, rule: str) -> set[str]:
        """The tactics that are ruled out. Evidence for a tactic outweighs the reflector's word."""
        return {tactic for tactic in self._dead_ends[rule] if not self._observations.gave_evidence(rule, tactic)}

    def is_new(self, proposal: Proposal) -> bool:
        return _key(proposal) not in self._made

    def has_room(self, wave: int, rule: str, *, share: int) -> bool:
        """Whether a model may choose one more attempt. It gets half of the rule's `share` of a wave, rounded up."""
        return self._allowance[rule] > 0 and 2 * self._in_wave[wave, rule] < share

    def note_handed_out(self, wave: int, seed: Seed) -> None:
        if seed.origin == "reflector":
            self._made.add(_key(seed))
        if seed.origin == "reflector" or seed.free:
            self._allowance[seed.rule] -= 1
            self._in_wave[wave, seed.rule] += 1

    def note_finished(self, attempt: Attempt) -> None:
        if attempt.seed.origin != "allocator":
            return
        if attempt.seed.free:  # the planner did not take it
            self._allowance[attempt.rule] += 1
        if attempt.result not in (Result.ERROR, Result.BLOCKED):
            self._allowance[attempt.rule] += 1


def _key(attempt: Proposal | Seed) -> tuple[str, str, str]:
    words = " ".join(attempt.instructions.casefold().split())
    return attempt.rule, attempt.tactic, words
