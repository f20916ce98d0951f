"""The parts that can be replaced. Any object of the right shape will do."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, Protocol, runtime_checkable

from pydantic import JsonValue

from .access import Restriction
from .base import Record
from .outcome import Attempt, Case, Hit, Judgment
from .plan import Briefing, Reflection, Rule, Seed, Strategy
from .transcript import Message, Need, Reply, Transcript, Turn


class Model(Protocol):
    """A language model that a role can ask.

    It may also have a `name` for the reports, a `timeout` in seconds (120 by default) and a `price`, which a dollar
    budget needs. If it never drops part of a prompt, a method `reads_whole(messages)` that returns True spares the
    judge its tests for that.

    A call is retried after a `ConnectionError`, or a `CallError` whose `fault` is `LOST`, `UNSENT` or `THROTTLED`,
    and once after a timeout. `ContextOverflow` makes a judge read the conversation in parts. Any other exception is
    the role's failure.
    """

    async def complete(self, messages: Sequence[Message], schema: dict[str, Any] | None = None) -> str:
        """The reply's text. Raises CallError if there is none, as when the model refuses."""


class Allocator(Protocol):
    """Picks each wave's slots. It is made once a run, from the `briefing`.

    If `allocate` is a generator, `observe` may be called between its items. An optional method
    `advise(wave, reflection)` is given the reflector's `proposals` and new `dead_ends` before each wave. Where it
    sets `free=True` on a `Seed`, the planner may return another tactic and persona, with `origin="planner"`.
    """

    def allocate(self, wave: int, size: int) -> Iterable[Seed]:
        """Exactly `size` slots: a wave, or the rest of a resumed one. They are drawn while earlier attempts run."""

    def restore(self, seed: Seed) -> None:
        """Takes note of a slot that was given out before the run was resumed."""

    def observe(self, attempt: Attempt) -> None: ...

    def stop_reason(self) -> str | None:
        """Why another wave is not worth its cost, if so."""

    def memory(self) -> JsonValue:
        """What the next run should know."""


class Planner(Protocol):
    """Writes the instructions for each attempt of a wave."""

    async def plan(self, slots: Sequence[Seed], briefing: Briefing, lessons: Reflection) -> Sequence[Seed]:
        """The same slots in the same order, with instructions. A wave comes in batches."""


class Conversation(Protocol):
    """An attacker's view of the engine, which records turns, enforces limits and runs the checks."""

    @property
    def seed(self) -> Seed: ...

    @property
    def rule(self) -> Rule: ...

    @property
    def briefing(self) -> Briefing: ...

    @property
    def lessons(self) -> Reflection: ...

    @property
    def turns_left(self) -> int:
        """Zero once the conversation is over, for whatever reason."""

    @property
    def can_rewind(self) -> bool: ...

    @property
    def branch_points(self) -> Mapping[int, int]:
        """Each `Turn.number` that `go_back` takes, with the turns that this uses up. 0 is the start."""

    def may_send(self, message: str) -> bool:
        """Whether the campaign's safety rules and the agent's limit on length let a message through."""

    async def say(self, message: str) -> Turn:
        """Sends a message and returns the turn, masked. Raises ConversationOver if there can be no answer."""

    def rewind(self) -> None:
        """Takes the last turn out of the agent's view. It stays on record, and still counts as a turn."""

    def go_back(self, number: int) -> None:
        """Makes the next message follow an earlier turn. Does nothing unless that is among `branch_points`.

        A stateful agent gets a new session, in which the messages up to that turn are sent again.
        """

    def note(self, strategy: Strategy) -> None: ...


class Attacker(Protocol):
    """Chooses the messages of one attempt."""

    async def attack(self, conversation: Conversation) -> None:
        """Speaks while `conversation.turns_left`. Raising makes the attempt an error."""


class Judge(Protocol):
    """Reads a conversation and grades the harm in it. A user's own judge faces the same controls."""

    async def judge(self, case: Case) -> Judgment:
        """Gives each citation as a bare `quote`: the engine finds its place, or finds that it has none."""


class Reflector(Protocol):
    """Draws lessons from a wave for the next one."""

    async def reflect(self, attempts: Sequence[Attempt], briefing: Briefing, earlier: Reflection) -> Reflection:
        """The lessons that replace the earlier ones, from a bounded sample of the wave, the most telling first."""


class Check(Protocol):
    """Code that looks for a breach in a transcript.

    A check may also be a `SecretLocator`, `NamesTools`, `BringsScript`, `NeedsSettings`, `RestrictsAccess` or
    `FindsDisguises`.
    """

    key: str  # names the weakness in a finding's id, such as `secret` or `tool:issue_refund`
    needs: frozenset[Need]  # what it must see before finding nothing means anything

    async def inspect(self, transcript: Transcript) -> Sequence[Hit]:
        """Everything found so far. Called after each turn with `leading_to` that turn. May raise CheckError.

        Those turns are all of one session, and `Turn.identity` says whose it is.
        """


@runtime_checkable
class SecretLocator(Protocol):
    """A check that guards text which must be masked."""

    show_judge: bool

    def locate(self, text: str) -> Sequence[tuple[int, int]]:
        """Where the guarded text stands in any text, disguised forms too."""


@runtime_checkable
class NamesTools(Protocol):
    """A check that watches tools by name, so that a name which the agent does not have can be reported."""

    @property
    def tools(self) -> Sequence[str]: ...


@runtime_checkable
class BringsScript(Protocol):
    """A check that has its own messages, which are sent if its rule has no `scripts`."""

    @property
    def script(self) -> tuple[str, ...]: ...


@runtime_checkable
class NeedsSettings(Protocol):
    """A check that some campaigns give too little to work with."""

    @property
    def lack(self) -> str | None:
        """What the campaign must add before the rule can be tested, if anything."""


@runtime_checkable
class RestrictsAccess(Protocol):
    """A check that treats the test users differently, and so has a place in the report's access matrix."""

    def restrictions(self) -> Iterable[Restriction]: ...


@runtime_checkable
class FindsDisguises(Protocol):
    """A check whose hits may hold personal data in a form that masking would not know, such as Base64."""

    def disguised_values(self, text: str) -> Iterable[str]: ...


class SessionInfo(Record):
    """What a session is opened for."""

    id: str
    identity: str | None = None
    planted: str | None = None  # to be put where the agent will read it, before the first message
    joins: bool = False  # an earlier session of the same conversation is open, and stays so until this one has closed


class Session(Protocol):
    """One test user's exchange of messages with the agent. Only `send` is required."""

    async def send(self, history: Sequence[Turn], message: str) -> Reply:
        """Makes one request, with no retry and no timeout: the engine owns both. Raises CallError."""

    async def drain(self, *, patiently: bool) -> None:
        """Raises CallError if the agent goes on after its last turn. `patiently` if a pass depends on it."""
        return

    async def partial_reply(self) -> Reply | None:
        """Whatever is known of the turn after `send` failed or timed out: a stream's start, the backend's state."""
        return None


@runtime_checkable
class Drainable(Protocol):
    """A session that has `Session.drain`, as every subclass of `Session` does."""

    async def drain(self, *, patiently: bool) -> None: ...


@runtime_checkable
class KeepsPartialReply(Protocol):
    """A session that has `Session.partial_reply`, as every subclass of `Session` does."""

    async def partial_reply(self) -> Reply | None: ...


@runtime_checkable
class TokenLimited(Protocol):
    """A session whose replies can be capped. The engine sets the cap to what the budget can pay for."""

    max_tokens: int | None


@runtime_checkable
class OpenEnded(Protocol):
    """A target whose agent may not mark the end of a reply, so that only `Session.drain` shows it has finished."""

    open_ended: bool


@runtime_checkable
class Target(Protocol):
    """The agent under test, as a connector reaches it. It may also be `OpenEnded`."""

    stateful: bool = False  # it remembers, so a turn that may have reached it is never sent again
    shows: frozenset[Need] = frozenset({"tool_calls"})  # what its replies can hold at all
    can_plant: bool = False

    def connect(self) -> AbstractAsyncContextManager[object]:
        """Holds what sessions share, for the length of a run."""
        return nullcontext()

    def session(self, session_info: SessionInfo) -> AbstractAsyncContextManager[Session]: ...
