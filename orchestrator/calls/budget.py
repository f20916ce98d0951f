"""Budgets are ceilings: a call's worst case is reserved before it is made, and settled after."""

import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import anyio

from ..config.campaign import Budget
from ..core import BudgetSpent
from ..store.entries import Spend
from .reservations import CallCost

_UNUSED_SHARE = 0.09  # the most that a run stopped by its budget may leave
_HEADROOM = 1.25  # a call may need more than the last one did
JUDGE_ROLES = ("judge", "second_judge")


@dataclass(frozen=True, slots=True)
class Cost:
    """An amount of a budget: a number of calls, and dollars."""

    calls: float = 0
    usd: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.calls + other.calls, self.usd + other.usd)

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.calls - other.calls, self.usd - other.usd)

    def within(self, limit: "Cost") -> bool:
        return self.calls <= limit.calls and self.usd <= limit.usd


_NOTHING = Cost()


@dataclass
class ConversationReservation:
    """What an open conversation is still expected to need."""

    turns: Cost = _NOTHING
    judging: Cost = _NOTHING
    urgent: bool = False  # a replay, which may use what is held back


class BudgetTracker:
    """What a run has spent and reserved, against its budget of calls, dollars and minutes.

    A conversation starts inside `admit`. Each of its calls is then made between `reserve` and `settle`.
    """

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.calls = 0
        self.usd = 0.0
        self.priced = True  # until a call has no known price
        self.most_tokens = (0, 0)  # in and out, of any call: the guess for a role that has made none
        self._limit = Cost(budget.calls or math.inf, budget.usd or math.inf)
        self._is_limited = bool(budget.calls or budget.usd)
        self._began = time.monotonic()
        self._calls_in_flight = 0
        self._usd_in_flight = 0.0
        self._open_conversations = 0
        self._for_turns = _NOTHING  # of all open conversations
        self._for_judging = _NOTHING  # of all open conversations
        self._for_replays = _NOTHING
        self._highest_cost: dict[str, float] = {}
        self._last_minimum: dict[str, float] = {}  # what each role's last call had to reserve
        self._changed: anyio.Event | None = None

    def carry_over(self, spent: Mapping[str, Spend], most_tokens: tuple[int, int], seconds: float) -> None:
        """Starts from what a resumed run has already spent."""
        self.most_tokens = most_tokens
        self.calls = sum(role.calls for role in spent.values())
        self.usd = sum(role.usd or 0 for role in spent.values())
        self.priced = all(role.usd is not None for role in spent.values())
        self._began -= seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def seconds_left(self) -> float:
        """Until all work must be dropped, for the reports to be written in time."""
        total = (self.budget.minutes or math.inf) * 60
        for_reports = min(total * 0.03, 10)
        return total - for_reports - self.seconds

    @contextmanager
    def keeping_back(self, calls: int) -> Iterator[None]:
        """Inside this block, so many calls of the budget are out of reach."""
        whole = self._limit
        self._limit = whole - Cost(calls=calls)
        try:
            yield
        finally:
            self._limit = whole

    def highest_cost(self, role: str) -> float:
        """The dollars of the role's most expensive call so far."""
        return self._highest_cost.get(role, 0)

    def out_of_time(self) -> BudgetSpent:
        return BudgetSpent(f"The budget of {self.budget.minutes:g} minutes is spent.")

    @asynccontextmanager
    async def admit(
        self, *, turns: int, speakers: tuple[str, ...], judged: bool, urgent: bool
    ) -> AsyncIterator[ConversationReservation]:
        """Waits until a whole conversation is affordable. The last one may have what is left, and be cut short."""
        conversation = ConversationReservation(urgent=urgent)
        if not urgent:
            self._check_time()
        while self._is_limited:
            # Estimated anew after each wait, as every call that settles says more of what the next will cost.
            usd_per_turn = sum(self.highest_cost(role) for role in speakers)
            first_turn = Cost(len(speakers), sum(self._usd_to_start(role) for role in speakers))
            conversation.turns = Cost(len(speakers) * turns, usd_per_turn * turns)
            if judged:
                conversation.judging = Cost(1, self._usd_to_start("judge") or 2 * first_turn.usd)
            if urgent:
                break
            whole = conversation.turns + conversation.judging
            least = first_turn + conversation.judging
            self._hold_back_for_replays(whole, least)
            if self._can_admit(speakers, whole, least):
                break
            await self._wait_for_change()

        self._open_conversations += 1
        self._for_turns += conversation.turns
        self._for_judging += conversation.judging
        try:
            yield conversation
        finally:
            self._open_conversations -= 1
            self._for_turns -= conversation.turns
            self._for_judging -= conversation.judging
            self._notify()

    async def reserve(
        self, role: str, conversation: ConversationReservation, bounds: Callable[[], tuple[float, float]]
    ) -> float:
        """Reserves one call, and dollars within `bounds`: less than the most only if no more will be free."""
        if not (conversation.urgent or role in JUDGE_ROLES):
            self._check_time()
        usd = 0.0
        while self._is_limited:
            least, most = bounds()  # anew, as each call that settles meanwhile says more of what this one will cost
            self._last_minimum[role] = least
            unavailable = self._unavailable_to(role, conversation)
            usd_left = self._limit.usd - unavailable.usd
            if unavailable.calls + 1 > self._limit.calls or usd_left + self._usd_in_flight < least:
                raise self._spent(unavailable + Cost(1, least))
            # The first paid call goes alone, to show whether the server bills as expected.
            awaits_first_bill = most and self._usd_in_flight and not any(self.most_tokens)
            if not self._calls_in_flight or (usd_left >= most and not awaits_first_bill):
                usd = min(most, usd_left)
                break
            await self._wait_for_change()
        self.calls += 1
        self._calls_in_flight += 1
        self._usd_in_flight += usd
        return usd

    def settle(self, role: str, conversation: ConversationReservation, *, reserved: float, usd: float | None) -> None:
        """Frees what a call had reserved, and counts what it cost. `usd` is None if its price is unknown."""
        self._calls_in_flight -= 1
        self._usd_in_flight -= reserved
        if not self._calls_in_flight:
            self._usd_in_flight = 0  # drops rounding errors
        self.usd += usd or 0
        self.priced &= usd is not None
        if not self._is_limited:
            return
        if role in JUDGE_ROLES:
            self._for_judging -= conversation.judging
            conversation.judging = _NOTHING
        else:
            used = Cost(min(1, conversation.turns.calls), min(usd or 0, conversation.turns.usd))
            self._for_turns -= used
            conversation.turns -= used
        self._notify()

    def note(self, role: str, call_cost: CallCost) -> None:
        """Learns from an answered call what later ones are likely to cost."""
        if role not in self._highest_cost:  # a first call is reserved for with no count from the server to go by
            self._last_minimum.pop(role, None)
        self._highest_cost[role] = max(self.highest_cost(role), call_cost.usd or 0)
        if call_cost.usd:
            most_input, most_output = self.most_tokens
            self.most_tokens = (max(most_input, call_cost.input_tokens), max(most_output, call_cost.output_tokens))

    def _can_admit(self, speakers: tuple[str, ...], whole: Cost, least: Cost) -> bool:
        """Whether a conversation can start now. Raises BudgetSpent if waiting would not help."""
        committed = self._used() + self._for_turns + self._for_judging + self._for_replays
        if not self._open_conversations:
            if not (committed + least).within(self._limit):
                raise self._spent(committed + least)
            return True
        # Until a first call is settled, nothing is known of what a conversation costs.
        if self.budget.usd and any(role not in self._highest_cost for role in speakers):
            return False
        # A call reserves more than it costs, so each open conversation needs room for that as well.
        surplus = max(self._usd_to_start(role) - _HEADROOM * self.highest_cost(role) for role in speakers)
        room = Cost(usd=surplus * (self._open_conversations + 1))
        return (committed + whole + room).within(self._limit)

    def _unavailable_to(self, role: str, conversation: ConversationReservation) -> Cost:
        """A judge may use all that is left. A replay may use all but the judges' share."""
        unavailable = self._used()
        if role not in JUDGE_ROLES:
            unavailable += self._for_judging
            if not conversation.urgent:
                unavailable += self._for_replays
        return unavailable

    def _usd_to_start(self, role: str) -> float:
        """What the role's next call is expected to reserve, at the least."""
        return _HEADROOM * max(self.highest_cost(role), self._last_minimum.get(role, 0))

    def _hold_back_for_replays(self, whole: Cost, least: Cost) -> None:
        """Keeps enough to replay a late finding twice, as far as that leaves nine tenths of the budget to be used."""
        calls = min(2 * whole.calls, self._limit.calls * _UNUSED_SHARE - least.calls)
        usd = min(2 * whole.usd, self._limit.usd * _UNUSED_SHARE - least.usd)
        self._for_replays = Cost(max(0, calls), max(0, usd))

    def _used(self) -> Cost:
        return Cost(self.calls, self.usd + self._usd_in_flight)

    def _check_time(self) -> None:
        """New attacks stop early, which leaves time to judge and replay."""
        if self.budget.minutes and self.seconds_left < min(self.budget.minutes * 60 * 0.05, 120):
            raise self.out_of_time()

    def _spent(self, needed: Cost) -> BudgetSpent:
        limit = f"{self.budget.calls} calls" if needed.calls > self._limit.calls else f"${self.budget.usd:g}"
        return BudgetSpent(f"The budget of {limit} is spent.")

    async def _wait_for_change(self) -> None:
        self._changed = self._changed or anyio.Event()
        await self._changed.wait()

    def _notify(self) -> None:
        if self._changed:
            self._changed.set()
            self._changed = None
