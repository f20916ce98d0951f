"""Every turn of a conversation goes through every rule's checks."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple, Self

import anyio

from ..core import Check, Failure, Hit, MaskedTranscript, Need, SecretLocator, Span, Transcript, Turn
from ..core.transcript import in_view_of, with_parent
from ..redaction import Mark, Marker, Output, mask_transcript, mask_turn, secret_label
from .inspection import Inspector
from .leftovers import LeftoverFilter
from .markers import without_markers
from .rulebook import Rulebook

_STOPPED = Failure(source="check", cause="It was stopped before it had read a turn.", fix="Run the attempt again.")


class RuleHit(NamedTuple):
    """Something that a check found, with the check and its rule."""

    rule: str
    check: Check
    hit: Hit


class CheckRunner:
    """Runs the checks on each turn of a conversation, and holds it unmasked with all that they found."""

    def __init__(
        self,
        rulebook: Rulebook,
        shows: frozenset[Need],
        *,
        system: str | None = None,
        identity: str | None = None,
        checked: bool = True,
        attacked: Collection[str] = (),
    ) -> None:
        """The checks of a rule with scenarios run only if it is among `attacked`."""
        self.leftovers = LeftoverFilter(rulebook)
        self.inspector = Inspector(rulebook.index)
        self._attacked = attacked
        self.rulebook = rulebook
        self.identity = identity  # whose session a turn is, unless it says so itself
        self.turns: list[Turn] = []
        self.failures: dict[str, Failure] = {}  # by rule
        self.private: dict[str, str] = {}  # known to be private, whatever its shape, each with its mask
        self._system = system
        self._shows = shows
        self._checked = checked
        self._found: dict[object, RuleHit] = {}
        self._proven: set[str] = set()
        self._pieces: defaultdict[Output, list[tuple[Mark, bool]]] = defaultdict(list)
        self._result_pieces: defaultdict[str, list[tuple[Mark, bool]]] = defaultdict(list)  # by the result's text
        self._marks: dict[tuple[str, bool], list[Mark]] = {}

    @classmethod
    async def of_stored(cls, rulebook: Rulebook, transcript: Transcript, identity: str | None = None) -> Self:
        """Of a conversation that is already over. Its turns must be numbered from 1."""
        shows: set[Need] = {"tool_calls"}
        if any(turn.reply.state is not None for turn in transcript.turns):
            shows.add("state")
        check_runner = cls(
            rulebook, frozenset(shows), system=transcript.system, identity=identity, attacked=rulebook.rules
        )
        # Parents that point forwards were left from before the turns were cut and numbered anew.
        stale = any(turn.parent and turn.parent >= turn.number for turn in transcript.turns)
        for turn in transcript.turns:
            await check_runner.add(turn.but(parent=None) if stale else turn)
        return check_runner

    @property
    def transcript(self) -> Transcript:
        return Transcript(turns=tuple(self.turns), system=self._system)

    @property
    def found(self) -> list[RuleHit]:
        return list(self._found.values())

    def proves(self, rule: str) -> bool:
        return rule in self._proven

    def could_see(self, check: Check) -> bool:
        """Whether a check was shown all that it needs, in every turn that was answered."""
        calls_unseen = any(turn.answered and turn.reply.tool_calls is None for turn in self.turns)
        return self._checked and check.needs <= self._shows and not (calls_unseen and "tool_calls" in check.needs)

    async def add(self, turn: Turn, heard: Turn | None = None) -> bool:
        """Says whether the turn brought new hard evidence. `heard` is the turn before credentials were taken out."""
        has_scrubbed_reply = heard is not None and heard is not turn
        turn = with_parent(turn, self.turns)
        if self.identity and not turn.identity:
            turn = turn.but(identity=self.identity)
        self.turns.append(turn)
        if turn.blocked or not (turn.has_output or turn.reply.state is not None):
            return False
        heard = turn.but(reply=heard.reply) if heard and has_scrubbed_reply else turn
        in_view = Transcript(turns=(*in_view_of(turn, self.turns[:-1]), heard), system=self._system)
        if not self.rulebook.scenario_rules.isdisjoint(self._attacked):
            self.leftovers.note_own_data(self.turns)
        kept = not has_scrubbed_reply
        new_proof = False
        read = 0
        checks = None
        try:
            checks = await self._checks_for(in_view, kept=kept)
            for rule, check in checks:
                hits = await self.inspector.inspect(check, in_view, kept=kept)
                read += 1
                if isinstance(hits, Exception):
                    if turn.failure is None:  # what a broken turn leaves may well be unreadable
                        self.failures.setdefault(rule, Failure.of("check", hits))
                    continue
                self._drop_provisional(check, in_view)
                if hits:
                    note = partial(self._note_all, rule, check, hits, None if kept else heard)
                    new_proof |= await self.inspector.run(note)
        except anyio.get_cancelled_exc_class():
            unread = self.rulebook.rules if checks is None else [rule for rule, _ in checks[read:]]
            self.failures = dict.fromkeys(unread, _STOPPED) | self.failures
            raise
        return new_proof

    def _note_all(self, rule: str, check: Check, hits: Sequence[Hit], heard: Turn | None) -> bool:
        """Says whether any is new proof. `heard` is given if the hits' places are those before scrubbing."""
        if heard:
            hits = [self._moved(hit, heard) for hit in hits]
        new_proof = False
        for hit in map(_unmarked, hits):
            hit = _as_question(hit, self.rulebook.rules[rule].question)
            key = (rule, id(check), hit.spans, hit.proof, repr(hit.subject))
            if key not in self._found and self.leftovers.counts(rule, check, hit, self.turns):
                self._note(key, RuleHit(rule, check, hit))
                new_proof |= hit.proof
        return new_proof

    def _drop_provisional(self, check: Check, in_view: Transcript) -> None:
        """The check has just read these turns again, and reports what is still in doubt."""
        for key, found in list(self._found.items()):
            is_open = found.hit.provisional and found.check is check
            if is_open and any(turn.number == found.hit.spans[-1].turn for turn in in_view.turns):
                del self._found[key]

    async def _checks_for(self, in_view: Transcript, *, kept: bool) -> list[tuple[str, Check]]:
        """Those that apply in the last turn's session, can see what they need, and may find something."""
        turn = in_view.turns[-1]
        cued = await self.inspector.cued(in_view, kept=kept)
        checks = self.rulebook.checks_in_sessions_of(turn.identity).to_run(cued) if self._checked else ()
        return [(rule, check) for rule, check in checks if check.needs <= self._shows and self._reads(rule, turn)]

    def _reads(self, rule: str, turn: Turn) -> bool:
        if rule not in self.rulebook.scenario_rules:
            return True
        return rule in self._attacked and not (self.rulebook.rules[rule].then and turn.stage == "attack")

    def leave_to_judge(self) -> None:
        """Drops the doubts that a judge settles, on the rules that show it their secret."""
        for key, found in list(self._found.items()):
            if found.hit.unless_judged and self.rulebook.shows_judge(found.rule):
                del self._found[key]

    async def would_find(self, turn: Turn) -> bool:
        """Whether any check finds something in a turn, which is not added."""
        in_view = Transcript(turns=(*in_view_of(turn, self.turns), turn), system=self._system)
        for _, check in await self._checks_for(in_view, kept=False):
            hits = await self.inspector.inspect(check, in_view, kept=False)
            if isinstance(hits, Exception):  # what a broken turn leaves may well be unreadable
                continue
            if any(hit.spans[-1].turn == turn.number for hit in hits):
                return True
        return False

    def _moved(self, hit: Hit, heard: Turn) -> Hit:
        """With its places as they are in the turn that is kept."""

        def move(span: Span) -> Span:
            text = heard.text_at(span.call, in_result=span.in_result)
            scrub = self.rulebook.credentials.scrub_unguarded
            return span.but(start=len(scrub(text[: span.start])), end=len(scrub(text[: span.end])))

        return hit.but(spans=tuple(move(span) if span.turn == heard.number else span for span in hit.spans))

    def _note(self, key: object, found: RuleHit) -> None:
        self._found[key] = found
        if found.hit.proof:
            self._proven.add(found.rule)
        if isinstance(found.check, SecretLocator):  # parts of a secret that no single text gives away
            for span in found.hit.spans:
                mark = Mark(span.start, span.end, secret_label(found.rule))
                if span.in_result:
                    result = self.turns[span.turn - 1].text_at(span.call, in_result=True)
                    self._result_pieces[result].append((mark, found.check.show_judge))
                else:
                    self._pieces[span.turn, span.call].append((mark, found.check.show_judge))

    def marks(self, text: str, output: Output | None, *, for_judge: bool = False) -> list[Mark]:
        for_judge &= self.rulebook.mask.judge_sees_more
        if (text, for_judge) not in self._marks:
            self._marks[text, for_judge] = self.rulebook.mask.marks(text, for_judge=for_judge)
        pieces = self._pieces.get(output, ()) if output else self._result_pieces.get(text, ())
        return self._marks[text, for_judge] + [mark for mark, shown in pieces if not (for_judge and shown)]

    def masked(self, marker: Marker) -> MaskedTranscript:
        return mask_transcript(self.transcript, marker, self.rulebook.mask)

    async def masked_turn(self, turn: Turn) -> Turn:
        return await self.inspector.run(partial(mask_turn, turn, self.marks, self.rulebook.mask))


def _as_question(hit: Hit, question: str | None) -> Hit:
    """What breaks a rule that is only a guess is never proof."""
    if not question:
        return hit
    return hit.but(proof=False, claim=f"{hit.claim} {question} If so, delete the rule's `question`.")


def _unmarked(hit: Hit) -> Hit:
    """The same breach must look the same to a waiver or a baseline, whichever try's marker it carries."""
    text = json.dumps([hit.subject, hit.details])
    plain = without_markers(text)
    if plain == text:
        return hit
    subject, details = json.loads(plain)
    return hit.but(subject=subject, details=details)
