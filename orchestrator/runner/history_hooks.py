"""Connecting a run to the history of its campaign."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..core import Allocator, Halt, Status
from ..core.phrases.harmless import harmless_messages
from ..engine.components import Components
from ..engine.harmless import try_conversation
from ..engine.pool import Pool
from ..history.order import next_sequence
from ..history.recording import small_talk_in, summary_of
from ..history.summary import read_saved, save
from ..reports.model import Report
from ..reports.tally import Tally
from ..reports.waivers import Waivers
from ..store.entries import Lead, RunInfo
from ..store.journal import Journal
from ..store.tracking import AppliedReviews, Inheritance, TrackedFinding
from .inheritance import configured_excuses, for_verifying, inherit


class ToVerify(NamedTuple):
    """The findings that `verify` is to test."""

    findings: Sequence[TrackedFinding]
    out: Path  # where the runs that found them are


class HistoryHooks:
    """The steps at which a run reads or writes its history: its start, the rechecks and its end."""

    def __init__(self, components: Components) -> None:
        """Validates the waivers, the reviews and the baseline file."""
        self._components = components
        self._inheritance = configured_excuses(components)
        self._verified_in: Path | None = None  # the folder of the runs whose findings are being verified

    @property
    def verifying(self) -> bool:
        return self._inheritance.verifying

    def begin(self, journal: Journal, info: RunInfo, to_verify: ToVerify | None) -> None:
        if to_verify:
            findings, out = to_verify
            self._verified_in = out
            self._inheritance = for_verifying(self._inheritance, findings, self._components, info, out)
        else:
            self._inheritance = inherit(self._inheritance, self._components, info, journal.folder.parent)
        journal.put(self._inheritance)

    def resume(self, journal: Journal) -> None:
        journal.check()
        self._inheritance = journal.get(Inheritance) or self._inheritance
        if summary := read_saved(journal.folder):
            with suppress(OSError):  # marked, so that if this process is killed the journal is read instead
                save(journal.folder, summary.but(status=Status.RUNNING))

    def allocator(self, info: RunInfo) -> Allocator:
        briefing = self._components.briefing.but(memory=self._inheritance.memory)
        allocator = self._components.role_factory.make("allocator", briefing=briefing)
        return Waivers(self._inheritance, info).steering(allocator)

    def excusable_rules(self, info: RunInfo) -> frozenset[str]:
        """The rules of which a waiver, a review or the baseline might excuse a breach."""
        return Waivers(self._inheritance, info).rules

    def rules_whose_markers_show(self) -> set[str]:
        return {tracked.attacks[0].script.rule for tracked in self._inheritance.findings if tracked.markers_show}

    async def recheck(self, pool: Pool, journal: Journal, info: RunInfo) -> None:
        if self._inheritance.due:
            from ..retest.recheck import Rechecker

            await Rechecker(self._components, pool, journal, self._inheritance, Waivers(self._inheritance, info)).run()

    async def greet(self, pool: Pool, journal: Journal) -> None:
        """Without preflight, a new finding has no record of how the agent took small talk, which `verify` needs."""
        recorded = {tracked.id for tracked in self._inheritance.findings if tracked.small_talk}
        if set(journal.keys(Lead)) - recorded and not small_talk_in(journal):
            await try_conversation(pool, journal, harmless_messages(self._components.briefing.language).greeting)

    def record(self, journal: Journal, report: Report, tally: Tally) -> None:
        ended = next_sequence(self._verified_in or journal.folder.parent)
        save(journal.folder, summary_of(journal, report, tally, ended))
        applied = journal.get(AppliedReviews) or AppliedReviews(reviews=self._inheritance.reviews)
        if tally.evidence.reviews != applied.reviews:  # someone reviewed a finding while the run was going
            with suppress(Halt):
                journal.put(applied.but(reviews=tally.evidence.reviews))

    async def notify(self, journal: Journal, report: Report, cancelled: Callable[[], bool]) -> None:
        spec = self._components.campaign.notify
        if spec and not self.verifying:
            from .webhook import notify

            await notify(spec, report, journal, cancelled)
