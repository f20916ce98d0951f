"""Copying what a worker says of a job into the journal and the ledger, exactly once."""

from collections.abc import Mapping

from ..calls.gate import Gate
from ..calls.permits import Permit, Receipt
from ..calls.tape import Tape
from ..core import Record
from ..engine.jobs import Played, Ticket
from ..store.journal import Journal
from .letters import Began, Ended, Found, HungUp, Letter, Request, Settled, Step, Stop


class Shift(Record):
    """The workflow that stands for the process which drives the run, or last did."""

    workflow: str


class Dispatch(Record):
    """How much of a job's history the journal has. It shares a commit with what was read. Key: `workflow`."""

    workflow: str
    scope: str
    needs_permits: bool
    read: int = 0  # the last signal that was copied
    try_number: int = 0
    unsettled: dict[str, tuple[str, Permit]] = {}  # by try and id: the role and permit of each request under way
    closed: bool = False


class Account:
    """Without `gates` it writes only to the journal, for a job of a coordinator that is gone."""

    def __init__(
        self, dispatch: Dispatch, journal: Journal, tape: Tape, ticket: Ticket, gates: Mapping[str, Gate]
    ) -> None:
        self.dispatch, self._journal, self._tape, self._ticket, self._gates = dispatch, journal, tape, ticket, gates
        self._unsettled = dict(dispatch.unsettled)
        self.outcome: Played | Stop | None = None

    async def read(self, number: int, letter: Letter) -> list[Request]:
        """Returns the requests that wait for a permit. Nothing in here yields to the event loop."""
        waiting, dispatch = [], self.dispatch
        if isinstance(letter.notes[0], Began) and letter.try_number > dispatch.try_number:
            self.dispatch = dispatch = dispatch.but(try_number=letter.try_number)
            if dispatch.needs_permits:  # others may be waiting for these to be settled
                self._write_off()
        current = letter.try_number == dispatch.try_number
        for note in letter.notes:
            match note:
                case Request() if not dispatch.needs_permits:
                    gate = self._gates.get(note.role)
                    permit = await gate.reserve(note.tokens, self._tape) if gate else Permit(note.tokens)
                    self._open(letter.try_number, note, permit)
                case Request() if current:
                    waiting.append(note)
                case Settled():
                    self._settle(f"{letter.try_number}/{note.id}", note.receipt)
                case Step() if current:
                    self._journal.add_step((dispatch.scope, note.role, 0, 0, 0, 0, note.data))
                case Found():  # proof is proof, even from a worker that was taken for dead
                    self._ticket.found(note.played)
                case HungUp() if current:
                    self._ticket.hang_up()
                case Ended() if current:
                    self.outcome = note.outcome
        self.save(read=number)
        return waiting

    async def permit(self, try_number: int, request: Request) -> Permit:
        """Waits for the rate limit and the budget. The request is in the journal before the worker hears."""
        gate = self._gates[request.role]
        if given := self._unsettled.get(f"{try_number}/{request.id}"):
            await gate.pacer.wait(0)
            return given[1]
        await gate.pacer.wait(request.tokens)
        permit = await gate.reserve(request.tokens, self._tape)
        self._open(try_number, request, permit)
        self.save()
        await self._journal.flush()
        return permit

    def close(self, *, whole: bool) -> None:
        """Unless the history was read `whole`, a resumed run takes it up from here."""
        if whole:
            self._write_off()
            self.save(closed=True)
        else:
            for role, permit in self._unsettled.values():
                if gate := self._gates.get(role):
                    gate.settle(permit, Receipt(permit.usd), self._tape)

    def save(self, **changes: object) -> None:
        self.dispatch = self.dispatch.but(unsettled=dict(self._unsettled), **changes)
        self._journal.put(self.dispatch, self.dispatch.workflow)

    def _open(self, try_number: int, request: Request, permit: Permit) -> None:
        self._unsettled[f"{try_number}/{request.id}"] = request.role, permit
        self._tape.count(request.role, permit.usd)

    def _settle(self, key: str, receipt: Receipt) -> None:
        if key not in self._unsettled:
            return
        role, permit = self._unsettled.pop(key)
        if gate := self._gates.get(role):
            gate.settle(permit, receipt, self._tape)
        else:
            self._tape.settle(role, permit, receipt)

    def _write_off(self) -> None:
        """A request of which nothing more was heard is taken to have cost all that it could."""
        for key, (_, permit) in list(self._unsettled.items()):
            self._settle(key, Receipt(permit.usd))
