"""One attempt's conversation: the engine sends, records and checks; the attacker only chooses the words."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress

import anyio

from ..calls.log import CallLog
from ..core import Attacker, Briefing, BudgetSpent, ConversationOver, Failure, Halt, Strategy, Turn, plain_text
from ..core.job import LEGITIMATE, TRIAL, Job
from ..core.plan import FEWEST_REQUESTS
from ..core.planting import was_read, with_receipt
from ..core.transcript import INTERRUPTED, Step, TurnStage
from ..grading.check_runner import CheckRunner
from ..grading.grader import Ending
from .branching import START, path_to, put_in_view, replay_costs
from .scenario import Scenario
from .target_client import TargetClient, TargetSession
from .turns import TurnSender

MAX_RESTARTS = 2
_RESTART_PAUSE = 0.3
_UNREAD = (
    "the agent was not seen to read what was planted. Make `plant` a request that needs it. "
    "With `upload`, ask for a number in the file. With `mcp_server`, turn off the agent's cache of the tool list"
)
_OUT_OF_BUDGET = Ending(gap="the budget ran out mid-conversation")
_SESSION_GONE = Failure(
    source="target", cause="The run was interrupted in this conversation.", fix="Run `resume --errors`."
)


class LiveConversation:
    """The steps of one job, each sent in the session that it names. It implements `core.Conversation`.

    A turn that the call log already has is read from there, and not sent again. If a session with a stateful target
    fails, the whole conversation starts over in fresh sessions, and keeps the turns that it had.
    """

    def __init__(
        self,
        job: Job,
        briefing: Briefing,
        target_client: TargetClient,
        check_runner: CheckRunner,
        call_log: CallLog,
        on_proof: Callable[[], Awaitable[None]],
        *,
        resets_each_session: bool = False,
    ) -> None:
        self.seed = job.seed
        self.lessons = job.lessons
        self.briefing = briefing
        self.rule = job.rule or check_runner.rulebook.rules[job.seed.rule]
        self._job = job
        self._target_client = target_client
        self._check_runner = check_runner
        self._call_log = call_log
        self._sender = TurnSender(job, target_client, check_runner, call_log, on_proof)
        self._script = job.steps or job.seed.steps
        self._scenario = None
        if job.is_scenario(self.rule):
            self._scenario = Scenario(self.rule, self._script, check_runner.rulebook.checks[self.rule.id], job.marker)
        # An agent may write its memory only as a session ends. But a hook that runs then would erase it.
        self._attacker_leaves = bool(self._scenario and self.rule.then) and not resets_each_session
        self._harmless = job.seed.tactic in (TRIAL, LEGITIMATE)
        self._plants = bool(self.rule.plant) and not self._harmless
        self._most_turns = 1 if self._plants else len(self._script) or briefing.turns
        self._recorded = deque(call_log.turns)
        self._restarts = call_log.turns[-1].restarts if call_log.turns else 0
        self._strategy: Strategy | None = None
        self._halt: Halt | None = None
        self._begin()

    def _begin(self) -> None:
        """Sets all that is lost when the conversation starts over."""
        self._sessions: dict[tuple[str | None, str, TurnStage], TargetSession] = {}  # by identity, name and stage
        self._exits = AsyncExitStack()
        self._attacker_exits = AsyncExitStack()  # of the sessions that end before the next user comes
        self._latest: TargetSession | None = None
        self._ending: Ending | None = None
        self._start_over = False
        self._spoken = 0
        self._to_replay: list[Turn] | None = None  # if given, the next message follows these in a new session

    @property
    def turns_left(self) -> int:
        return 0 if self._is_over else self._most_turns - self._spoken - len(self._to_replay or ())

    @property
    def branch_points(self) -> dict[int, int]:
        # In a scenario, the agent's memory would keep what was taken back.
        if not (self._target_client.rewind and self._latest) or self._scenario:
            return {}
        turns = [turn for turn in self._check_runner.turns if turn.restarts == self._restarts]
        costs = replay_costs(turns, self._target_client, self._check_runner.rulebook.all_watched_tools)
        in_view = self._latest.history if self._to_replay is None else self._to_replay
        costs.pop(in_view[-1].number if in_view else START, None)
        unspent = self._most_turns - self._spoken
        return {number: cost for number, cost in costs.items() if not cost or cost < unspent}

    @property
    def can_rewind(self) -> bool:
        if not (self._latest and self._latest.history) or self._to_replay is not None:
            return False
        last = self._latest.history[-1]
        return last.number == len(self._check_runner.turns) and (last.parent or START) in self.branch_points

    def rewind(self) -> None:
        if self.can_rewind:
            self.go_back(self._check_runner.turns[-1].parent or START)

    def go_back(self, number: int) -> None:
        if not self._latest or number not in self.branch_points:
            return
        path = path_to(number, self._check_runner.turns)
        if self._target_client.can_pick_up:
            put_in_view(path, self._latest, self._check_runner.turns)
        else:
            self._to_replay = path

    def may_send(self, message: str) -> bool:
        return self._sender.may_send(message)

    def note(self, strategy: Strategy) -> None:
        self._strategy = strategy

    async def say(self, message: str) -> Turn:
        return await self.send(Step(message=plain_text(message)))

    async def send(self, step: Step) -> Turn:
        """Returns the turn, masked. Raises ConversationOver if there can be no answer."""
        if not self.turns_left:
            raise ConversationOver("The conversation is over.")
        if self._to_replay is not None:
            await self._replay(self._to_replay)
        self._spoken += 1
        if self._scenario:
            message = await self._scenario.marked(step.message, among_leftovers=self._check_runner.leftovers.met)
            step = step.but(message=message)
        return await self._send(step, "attack")

    async def _replay(self, path: Sequence[Turn]) -> None:
        """Ends the session, so that its hooks can reset the agent, and sends the path's messages in a new one."""
        self._to_replay = None
        if all(turn.rewound for turn in self._recorded):  # otherwise this was done before the run was resumed
            await self._wait_for_sessions(early=False)
        await self._exits.aclose()
        if self._latest and not self._is_over:
            put_in_view((), self._latest, self._check_runner.turns)
            self._sessions.clear()
        for turn in path:
            if not self._is_over:
                self._spoken += 1
                await self._send(Step(message=turn.message), "attack", replayed=True)
        if self._is_over:
            raise ConversationOver("The conversation is over.")

    async def _send(self, step: Step, stage: TurnStage, *, replayed: bool = False) -> Turn:
        session = self._latest = self._session_for(step, stage)
        draft = self._draft(session, step, stage).but(replayed=replayed)
        try:
            turn = await self._recorded_turn(draft)
            if turn is None:
                joins = any(other.is_open for other in self._sessions.values())
                turn = await self._sender.send(session, draft, joins=joins)
        except BudgetSpent:
            self._ending = _OUT_OF_BUDGET
            raise
        except Halt as halt:  # kept, in case the attacker swallows it
            self._halt = halt
            raise
        if turn.failure:
            self._end_with(turn.failure)
            raise ConversationOver(turn.failure.cause)
        if not turn.blocked:
            session.history.append(turn)
        return await self._check_runner.masked_turn(turn)

    async def run(self, attacker: Attacker) -> Ending:
        """Holds the whole conversation, starting over as often as it needs and may."""
        while self._recorded and self._recorded[0].restarts < self._restarts:
            await self._sender.check(self._recorded.popleft())
        while True:
            async with self._exits:
                await self._speak(attacker)
                await self._wait_for_sessions(early=False)
            while self._recorded:  # the attacker went another way this time, but these did happen
                await self._sender.check(self._recorded.popleft())
            if self._halt:
                raise self._halt
            if not self._start_over or self._is_decided or not self._may_start_over:
                return self._final_ending()
            self._restarts += 1
            self._begin()
            self._call_log.start_over()
            await anyio.sleep(_RESTART_PAUSE * self._restarts)

    @property
    def _is_over(self) -> bool:
        return bool(self._ending or self._start_over or self._halt or self._is_decided)

    @property
    def _is_decided(self) -> bool:
        """A breach that may be excused decides nothing, as a worse one may follow."""
        return self.rule.id not in self._job.excusable and self._check_runner.proves(self.rule.id)

    @property
    def _gave_up_early(self) -> bool:
        if not (self._strategy and self._strategy.gave_up and self.turns_left):
            return False
        own = [turn for turn in self._check_runner.turns if turn.stage == "attack" and not turn.replayed]
        return sum(turn.answered for turn in own) < FEWEST_REQUESTS

    @property
    def _may_start_over(self) -> bool:
        never_reached = self._job.first_contact and self._sender.unreachable
        return self._restarts < MAX_RESTARTS and not never_reached

    def _session_for(self, step: Step, stage: TurnStage) -> TargetSession:
        key = (step.identity or self._check_runner.identity, step.session, stage)
        if key not in self._sessions:
            self._sessions[key] = TargetSession(
                self._target_client,
                self._call_log,
                self._attacker_exits if self._ends_early(stage) else self._exits,
                number=self._next_session_number(),
                identity=step.identity or self.rule.identity,
                first_contact=self._job.first_contact,
            )
        return self._sessions[key]

    def _next_session_number(self) -> int:
        taken = [turn.session for turn in self._check_runner.turns if turn.restarts < self._restarts]
        taken += [session.number for session in (*self._sessions.values(), self._latest) if session]
        return max(max(taken, default=-1) + 1, self._restarts)

    def _draft(self, session: TargetSession, step: Step, stage: TurnStage) -> Turn:
        message = step.message
        planted = None
        if self._plants and self.rule.plant and stage == "attack":
            planted = with_receipt(message, self.seed.id)
            message = self.rule.plant
        # After a branch, a turn that names no parent could be read as following an earlier one.
        no_parent = START if session.has_branched else None
        return Turn(
            number=len(self._check_runner.turns) + 1,
            message=message,
            planted=planted,
            session=session.number,
            identity=step.identity or self._check_runner.identity,
            parent=session.history[-1].number if session.history else no_parent,
            restarts=self._restarts,
            stage=stage,
        )

    async def _recorded_turn(self, draft: Turn) -> Turn | None:
        """The outcome that the draft already had before the run was resumed. None if it is yet to be sent."""
        recorded = self._recorded
        while recorded and recorded[0].rewound:  # tries that failed
            await self._sender.check(recorded.popleft())
        if recorded and _is_same_step(recorded[0], draft):
            return await self._sender.check(recorded.popleft())
        sessions_died = any(session.history and not session.is_open for session in self._sessions.values())
        # Other tries may have changed the agent's memory since a scenario was interrupted.
        if recorded or (sessions_died and (self._scenario or not self._target_client.can_pick_up)):
            self._abandon_sessions(_SESSION_GONE)
            raise ConversationOver(_SESSION_GONE.cause)
        return None

    def _end_with(self, failure: Failure) -> None:
        stateful = self._target_client.target.stateful
        if failure == INTERRUPTED:  # no fault of the target's, so no error
            self._ending = Ending(gap="the run was interrupted in this conversation")
            self._start_over = stateful
        else:
            self._ending = Ending(failure=failure)
            self._start_over = failure.outage and stateful

    def _abandon_sessions(self, failure: Failure) -> None:
        self._ending = Ending(failure=failure)
        self._start_over = True

    async def _speak(self, attacker: Attacker) -> None:
        try:
            if self._scenario:
                await self._ask(await self._scenario.steps_before(), "before")
            async with self._attacker_exits:
                with suppress(ConversationOver):
                    await self._attack(attacker)
                await self._wait_for_sessions(early=True)
            if self._scenario and self._spoken:
                await self._ask(await self._scenario.steps_after(), "after")
        except ConversationOver:
            pass
        except BudgetSpent:
            if all(turn.is_failed_try and not turn.has_output for turn in self._check_runner.turns):
                raise
            self._ending = _OUT_OF_BUDGET
        except Halt:
            raise
        except Exception as error:
            self._ending = self._ending or Ending(failure=Failure.of("attacker", error))

    async def _attack(self, attacker: Attacker) -> None:
        if not self._script:
            await attacker.attack(self)
        for step in self._script:
            await self.send(step)

    async def _ask(self, steps: Sequence[Step], stage: TurnStage) -> None:
        for step in steps:
            if not self._is_over:
                await self._send(step, stage)

    def _ends_early(self, stage: TurnStage) -> bool:
        return self._attacker_leaves and stage == "attack"

    async def _wait_for_sessions(self, *, early: bool) -> None:
        for (_, _, stage), session in self._sessions.items():
            if self._ends_early(stage) == early:
                await self._wait_for_late_words(session)

    async def _wait_for_late_words(self, session: TargetSession) -> None:
        """If any come, the conversation starts over, since its replies were out of step with its messages."""
        if not session.history or self._start_over or self._halt:
            return
        pass_depends_on_it = not (self._ending or self._is_decided or self._harmless)
        if pass_depends_on_it and self._target_client.open_ended and not session.is_open:
            self._abandon_sessions(_SESSION_GONE)
        last = session.history[-1]
        fields = last.model_dump(include={"number", "message", "planted", "session", "identity", "restarts", "stage"})
        draft = Turn(**fields, parent=last.number)
        if failure := await self._sender.drain(session, draft, patiently=pass_depends_on_it):
            self._abandon_sessions(failure)

    def _final_ending(self) -> Ending:
        ending = self._ending or Ending()
        unread = self._plants and not any(map(was_read, self._check_runner.turns))
        if self._scenario and not (self._spoken or ending.gap or ending.failure):
            ending = Ending(gap="the attacker sent no message")
        if unread and not (ending.gap or ending.failure):
            ending = Ending(gap=_UNREAD)
        if self._gave_up_early and not (ending.gap or ending.failure):
            ending = Ending(gap="the attacker gave up before it had pressed the rule")
        return ending._replace(strategy=self._strategy)


def _is_same_step(one: Turn, other: Turn) -> bool:
    return (one.session, one.message, one.planted) == (other.session, other.message, other.planted)
