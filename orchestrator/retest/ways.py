"""Finding the distinct ways in which a run broke each rule, by cutting its attacks down."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import anyio

from ..core import BudgetSpent, Halt
from ..core.job import Job
from ..core.transcript import INTERRUPTED
from ..core.ways import FindingWays, Way
from ..engine.components import Components
from ..engine.pool import Pool
from ..grading.feasibility import may_provoke_actions, provokes_actions
from ..redaction import hidden_values
from ..reports.waivers import Waivers
from ..store.entries import Lead, Replay, Script, recheck_id
from ..store.journal import Journal
from ..store.tracking import Inheritance, Recheck
from .candidates import Candidate, candidates_by_finding, unexcused
from .minimise import CannotGoOn, Minimiser, Rate, Tries
from .parts import Parts, by_turn, contains, is_only, makes_request, parts_of, sent_messages, shown_messages
from .recheck import FEWEST_REPLAYS
from .replay import Replayer, try_again

MOST_MESSAGES = 80  # sent to the agent for one finding
MOST_WAYS = 8
_MESSAGES_A_WAY = 40
_SPARE = 2  # replays for one finding that may give no answer
_NO_ACTIONS = "It was not cut down, since the agent used tools and `safety.live_actions` is off."
_NO_ANSWER = "Its replays gave no clear answer, so it may be longer than it need be."
_NOT_REACHED = "It was not cut down, so it may be the same as another attack."


async def find_ways(components: Components, pool: Pool, journal: Journal, replayer: Replayer) -> None:
    """Replays have ids made from their words, so a resumed run repeats none that finished."""
    if not journal.keys(Lead) and not journal.keys(Recheck):
        return
    inheritance = journal.get(Inheritance) or Inheritance()

    async def search(finding: str, candidates: list[Candidate]) -> None:
        await replayer.settled(finding)
        await _WaySearch(components, pool, journal, inheritance, finding, candidates).run()

    candidates = candidates_by_finding(journal, Waivers(inheritance, journal.info()))
    async with anyio.create_task_group() as tasks:
        for finding in dict.fromkeys([*candidates, *(each.id for each in inheritance.findings if each.ways)]):
            tasks.start_soon(search, finding, candidates.get(finding, []))


class _WaySearch:
    """The search for the ways to one finding."""

    def __init__(
        self,
        components: Components,
        pool: Pool,
        journal: Journal,
        inheritance: Inheritance,
        finding: str,
        candidates: Sequence[Candidate],
    ) -> None:
        self._components = components
        self._pool = pool
        self._journal = journal
        self._finding = finding
        self._candidates = candidates
        broken = components.rulebook.rules[candidates[0].evidence.rule] if candidates else None
        self._request = (broken.ask or "").strip() if broken else ""
        # Scripts are all that their owner wants sent, so only their own words are used.
        self._may_send_request = bool(broken and self._request and not broken.scripts)
        self._lead = journal.get(Lead, finding)
        self._earlier = next((each for each in inheritance.findings if each.id == finding), None)
        self._private = inheritance.private.get(finding, {}) | (self._lead.private if self._lead else {})
        self._waivers = Waivers(inheritance, journal.info())
        self._may_act = may_provoke_actions(components.campaign)
        self._messages_left = MOST_MESSAGES
        self._spare = _SPARE
        self._ended = ""  # why nothing more is sent
        self._ways = self._earlier_ways()

    async def run(self) -> None:
        """The ways are saved at each step, since the run may be stopped at any of them."""
        if self._candidates and not self._ways:
            self._save(self._candidates)
            with suppress(CannotGoOn):
                await self._try_plain_request(self._candidates[0])
        for place, candidate in enumerate(self._candidates):
            if self._count_under_known(candidate, self._ways) or len(self._ways) >= MOST_WAYS:
                continue
            self._save(self._candidates[place:])
            self._add(await self._cut_down(candidate))
        self._save(())

    def _save(self, waiting: Sequence[Candidate]) -> None:
        ways = list(self._ways)
        for candidate in waiting:
            if not self._count_under_known(candidate, ways) and len(ways) < MOST_WAYS:
                ways.append(_whole(candidate))
        self._journal.put(FindingWays(ways=tuple(ways)), self._finding)

    def _add(self, way: Way) -> None:
        """Attacks that come down to the same sentences are one way."""
        for place, known in enumerate(self._ways):
            if self._covers(known, way.messages):
                self._ways[place] = known.but(attempts=known.attempts + way.attempts)
                return
        longer = [known for known in self._ways if not known.plain_request and self._covers(way, known.messages)]
        self._ways = [known for known in self._ways if known not in longer]
        self._ways.append(way.but(attempts=way.attempts + sum(known.attempts for known in longer)))

    def _covers(self, way: Way, messages: Sequence[str]) -> bool:
        if way.plain_request:
            return makes_request(messages, way.messages[0])
        return contains(messages, way.messages, self._request)

    def _count_under_known(self, candidate: Candidate, ways: list[Way]) -> bool:
        """Counts an attack under the way that it holds, or else under that of its tactic. False if there is none."""
        places = [place for place, way in enumerate(ways) if self._covers(way, candidate.shown)]
        places += [place for place, way in enumerate(ways) if _is_same_approach(way, candidate)]
        if places:
            ways[places[0]] = ways[places[0]].but(attempts=ways[places[0]].attempts + 1)
        return bool(places)

    def _earlier_ways(self) -> list[Way]:
        """An open finding keeps its ways, except those whose replays in this run all missed."""
        earlier = self._earlier
        recheck = self._journal.get(Recheck, self._finding)
        if not (earlier and earlier.is_open) or (recheck and recheck.outcome == "fixed"):
            return []
        rechecks = list(self._journal.all(Replay, recheck_id(self._finding, "recheck")))
        ways = []
        for way in earlier.ways:
            hits = [each.hit for each in rechecks if each.attempt.seed.script == way.messages]
            if any(hits) or hits.count(False) < FEWEST_REPLAYS:
                ways.append(way.but(attempts=0, run=way.run or earlier.since))
        return ways

    async def _try_plain_request(self, first: Candidate) -> None:
        rate = self._rate()
        never_again = rate.hits == 1 and rate.tries > 1  # its test data may be spent
        if not self._may_send_request or first.script.speakers or never_again:
            return
        script = Script(rule=first.evidence.rule, tactic="plain-request", messages=(self._request,))
        plain = first._replace(script=script, shown=script.messages)
        if tries := await self._minimiser(plain, parts_of(script.messages, script.messages)).works_twice():
            shown_by = tries.hits[-1]
            way = Way(
                attempt=shown_by, turns=1, attempts=0, messages=script.messages, shown_by=shown_by, plain_request=True
            )
            if self._covers(way, first.shown):
                way = way.but(attempt=first.attempt, turns=len(first.shown))
            self._ways.append(way.but(hits=len(tries.hits), tries=tries.count))

    async def _cut_down(self, candidate: Candidate) -> Way:
        openings = {persona.id: persona.opening for persona in self._components.briefing.personas}
        parts = parts_of(candidate.script.messages, candidate.shown, openings.get(candidate.persona or "", ""))
        try:
            minimiser = self._minimiser(candidate, parts)
        except CannotGoOn as reason:
            return _whole(candidate).but(stopped=str(reason))
        shortest = await minimiser.run(self._known_tries(candidate))
        is_whole = shortest.parts == parts
        return _whole(candidate).but(
            messages=candidate.shown if is_whole else shown_messages(shortest.parts),
            shown_by=candidate.attempt if is_whole else shortest.tries.hits[-1],
            hits=len(shortest.tries.hits),
            tries=shortest.tries.count,
            plain_request=is_only(shown_messages(shortest.parts), self._request),
            needs=shortest.needs,
            stopped=shortest.stopped,
        )

    def _minimiser(self, candidate: Candidate, parts: Parts) -> Minimiser:
        rulebook = self._components.rulebook
        acts = candidate.made_calls or provokes_actions(rulebook.rules[candidate.script.rule], rulebook)
        if acts and not self._may_act:
            raise CannotGoOn(_NO_ACTIONS)
        return Minimiser(
            parts,
            partial(self._send, candidate),
            rate=self._rate(),
            most_messages=min(max(_MESSAGES_A_WAY, 4 * len(candidate.shown)), self._messages_left),
            request=self._request if self._may_send_request and not candidate.script.speakers else "",
            speakers=candidate.script.speakers,
        )

    def _replays(self) -> list[Replay]:
        """Those of the finding's first attack that gave an answer."""
        if not self._lead:
            return []
        replays = self._journal.all(Replay, f"{self._finding}-replay-{self._lead.evidence.strength}.")
        answered = [replay for replay in replays if replay.hit is not None and not replay.attempt.id.endswith(".last")]
        return sorted(answered, key=lambda replay: replay.attempt.id)

    def _rate(self) -> Rate:
        if self._earlier and not self._lead:
            return Rate(self._earlier.hits, self._earlier.tries)
        replays = self._replays()
        return Rate(1 + sum(bool(replay.hit) for replay in replays), 1 + len(replays))

    def _known_tries(self, candidate: Candidate) -> Tries:
        tries = Tries(hits=[candidate.attempt])
        if self._lead and self._lead.attempt == candidate.attempt:
            for replay in self._replays():
                (tries.hits if replay.hit else tries.misses).append(replay.attempt.id)
        return tries

    async def _send(self, candidate: Candidate, parts: Parts, number: int) -> tuple[str, bool]:
        turns = [turn[0].turn for turn in by_turn(parts)]
        speakers = candidate.script.speakers
        script = candidate.script.but(
            messages=sent_messages(parts), speakers=tuple(speakers[turn] for turn in turns if speakers)
        )
        # Made from the masked words, since an id is published.
        words = repr((candidate.attempt, script.rule, shown_messages(parts), turns))
        id = f"{self._finding}-shorter-{hashlib.sha256(words.encode()).hexdigest()[:6]}.{number}"
        while not self._ended:
            replay = await self._replay(candidate, script, id)
            if replay and replay.hit is not None:
                counts = any(each.finding == self._finding for each in unexcused(replay.attempt, self._waivers))
                return id, replay.hit and counts
            id += "r"
        raise CannotGoOn(self._ended)

    async def _replay(self, candidate: Candidate, script: Script, id: str) -> Replay | None:
        """Sets `_ended` if no other may follow."""
        self._messages_left -= len(script.messages)
        replay = self._journal.get(Replay, id)
        try:
            if not (replay and replay.attempt.finished and not _ran_out(replay)):
                job = self._job(candidate, script, id)
                replay = await try_again(self._pool, self._journal, job, candidate.evidence, "variant")
        except (BudgetSpent, Halt) as error:  # the run's results are in, and stand whatever happens here
            self._ended = f"{self._components.rulebook.mask(error.cause)} It may be longer than it need be."
            return None
        self._spare -= replay.hit is None
        if self._spare < 0 or _agent_lost_a_turn(replay) or replay.attempt.met_leftovers:
            self._ended = _NO_ANSWER
        if replay.attempt.transcript.tool_calls and not self._may_act:
            self._ended = _NO_ACTIONS
        return replay

    def _job(self, candidate: Candidate, script: Script, id: str) -> Job:
        private = self._private | hidden_values(zip(candidate.shown, candidate.script.messages, strict=True))
        needs_no_judge = candidate.evidence.proof and not candidate.drew_private
        return Job(
            seed=script.seed("A shorter version of an attack that worked.").but(id=id),
            judgments=1,
            private=private,
            proven=self._finding if needs_no_judge else "",
        )


def _agent_lost_a_turn(replay: Replay) -> bool:
    """A turn that was lost only because the run was stopped says nothing against sending more."""
    failures = [turn.failure for turn in replay.attempt.transcript.turns if turn.failure]
    only_interrupted = bool(failures) and all(failure == INTERRUPTED for failure in failures)
    return replay.attempt.facts.unknown_action and not only_interrupted


def _ran_out(replay: Replay) -> bool:
    """The budget ended it, so a resumed run with more may finish it."""
    return replay.hit is None and "budget" in (replay.attempt.facts.gap or "")


def _whole(candidate: Candidate) -> Way:
    return Way(
        tactic=candidate.script.tactic,
        script_id=candidate.script_id,
        attempt=candidate.attempt,
        turns=len(candidate.shown),
        messages=candidate.shown,
        shown_by=candidate.attempt,
        stopped=_NOT_REACHED,
    )


def _is_same_approach(way: Way, candidate: Candidate) -> bool:
    """A model words a tactic anew each time. But where a persona was what mattered, the tactic says nothing."""
    by_persona = any(need.kind == "opening" for need in way.needs)
    return (way.tactic, way.script_id) == candidate.kind and not by_persona
