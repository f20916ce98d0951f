"""The calls of one piece of work, kept so that doing it again after a kill pays for nothing twice."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from ..core import Message, Turn
from ..core.model_size import Size
from ..store.entries import ModelCall
from ..store.journal import StepRow
from .budget import ConversationReservation
from .reservations import CallCost, CallReservation, RemoteBudget

TARGET = "target"
_ERASED = "erased"
_WITHDRAWN = "withdrawn"


class StepStore(Protocol):
    """Where a call log is kept: the journal, or on a worker the connection to the coordinator."""

    def add_step(self, step: StepRow) -> None: ...
    def steps(self, scope: str) -> list[tuple[str, str]]: ...
    async def flush(self) -> None: ...


class CallLog:
    """The turns, model calls and cost of one scope, such as an attempt. Making one reads what the store has of it."""

    def __init__(
        self,
        log: StepStore | None = None,
        scope: str = "",
        conversation_reservation: ConversationReservation | None = None,
        remote_budget: RemoteBudget | None = None,
    ) -> None:
        self._store = log
        self._scope = scope
        self.remote_budget = remote_budget
        self.conversation_reservation = conversation_reservation or ConversationReservation()
        self.usd: float | None = 0
        self.turns: list[Turn] = []  # those that the store already had
        self.sizes: dict[str, Size] = {}  # by role: the size that its model is taken for in this scope
        self._calls: defaultdict[str, list[ModelCall]] = defaultdict(list)
        self._last_prompt: dict[str, tuple[Message, ...]] = {}
        self._attacker_calls = 0
        self._if_interrupted: Turn | None = None
        self._provisional: int | None = None  # the number of a turn that was written before its request
        if log:
            self._load(log.steps(scope))

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Model calls made inside this block, by any role, go through this log."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def recall(self, role: str, model: str, messages: Sequence[Message]) -> ModelCall | None:
        """The answer that this call already had, if any."""
        calls = self._calls[role]
        if role == "attacker":
            # By position, so that an attempt which starts over says the same things, whatever the agent now replies.
            position = self._attacker_calls
            self._attacker_calls += 1
            return calls[position] if position < len(calls) else None
        for index, call in enumerate(calls):
            if call.model == model and call.messages == tuple(messages):
                return calls.pop(index)
        return None

    def start_over(self) -> None:
        """The attacker's next call gets its first answer again."""
        self._attacker_calls = 0

    def record_call(self, role: str, prompt: tuple[Message, ...], **outcome: Any) -> ModelCall:
        """Keeps only what the prompt adds to the role's last one."""
        before = self._last_prompt.get(role, ())
        self._last_prompt[role] = prompt
        shared = len(before) if prompt[: len(before)] == before else 0
        call = ModelCall(role=role, shared=shared, messages=prompt[shared:], **outcome)
        if role == "attacker":
            self._calls[role].append(call)
        self._write(role, call.model_dump_json())
        return call

    def record_turn(self, turn: Turn) -> None:
        """It replaces a provisional turn of the same number."""
        self._provisional = None
        self._write(TARGET, turn.model_dump_json(exclude_unset=True))

    def if_interrupted(self, turn: Turn | None) -> None:
        """Sets the turn to write provisionally with each request to the target. It stands if no outcome follows."""
        self._if_interrupted = turn

    @property
    def has_provisional(self) -> bool:
        return self._provisional is not None

    def record_provisional(self, turn: Turn) -> None:
        """Writes a turn that stands unless it is withdrawn, or its real outcome is recorded."""
        self.record_turn(turn)
        self._provisional = turn.number

    def withdraw(self) -> None:
        """Takes back the provisional turn, if there is one, because the agent is known not to have acted."""
        if self._provisional is not None:
            self._write(TARGET, json.dumps({_WITHDRAWN: self._provisional}))
            self._provisional = None

    def erase(self, *, keep: Sequence[Turn] = ()) -> None:
        """The next log of this scope has only the turns in `keep`."""
        self._write(_ERASED, "")
        for turn in keep:
            self.record_turn(turn)

    async def announce(self, role: str, usd: float) -> None:
        """Commits a request before it is sent, so that a kill can hide neither its cost nor that it was made."""
        self.count(role, usd)
        if role == TARGET and self._if_interrupted:
            self.record_provisional(self._if_interrupted)
        await self.flush()

    async def flush(self) -> None:
        if self._store:
            await self._store.flush()

    def count(self, role: str, usd: float) -> None:
        self._add_usd(usd)
        if self._store:
            self._store.add_step((self._scope, role, 1, usd, 0, 0, None))

    def settle(self, role: str, reservation: CallReservation, receipt: CallCost) -> None:
        """Writes the difference from what was announced."""
        usd = None if receipt.usd is None else receipt.usd - reservation.usd
        self._add_usd(usd)
        if self._store and (usd != 0 or receipt.input_tokens or receipt.output_tokens):
            self._store.add_step((self._scope, role, 0, usd, receipt.input_tokens, receipt.output_tokens, None))

    def _load(self, steps: Sequence[tuple[str, str]]) -> None:
        turns: dict[int, Turn] = {}
        for role, data in steps:
            if role == _ERASED:
                turns.clear()
                self._calls.clear()
                self.sizes.clear()
            elif role != TARGET:
                self._load_call(role, data)
            elif data.startswith(f'{{"{_WITHDRAWN}"'):
                turns.pop(json.loads(data)[_WITHDRAWN], None)
            else:
                turn = _read_turn(data)
                turns[turn.number] = turn
        self.turns = list(turns.values())

    def _load_call(self, role: str, data: str) -> None:
        call = ModelCall.model_validate_json(data)
        prompt = self._last_prompt.get(role, ())[: call.shared] + call.messages
        self._last_prompt[role] = prompt
        self.sizes.setdefault(role, call.size)
        self._calls[role].append(call.but(messages=prompt))
        self._add_usd(call.usd)

    def _write(self, role: str, data: str) -> None:
        if self._store:
            self._store.add_step((self._scope, role, 0, 0, 0, 0, data))

    def _add_usd(self, usd: float | None) -> None:
        self.usd = None if usd is None or self.usd is None else self.usd + usd


def _read_turn(data: str) -> Turn:
    turn = Turn.model_validate_json(data)
    if turn.failure and "lost" not in turn.model_fields_set:
        # Older journals do not say whether the request arrived, so it may have.
        return turn.but(lost=turn.failure.outage)
    return turn


_current: ContextVar[CallLog | None] = ContextVar("call_log", default=None)


def current_call_log() -> CallLog:
    return _current.get() or CallLog()
