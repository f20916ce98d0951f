"""A run's life: from a campaign to a folder with its reports, however it ends."""

import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio

from ..calls.budget import BudgetTracker
from ..config import Campaign
from ..config.campaign import Budget
from ..config.copy import copy_of
from ..core import BudgetSpent, ConfigError, Failure, Halt, Phase, Record, RedwaveError, Result, Status
from ..core.decide import exit_code_without_reports
from ..core.errors import first_error
from ..core.profile import AgentProfile
from ..engine.components import Components
from ..grading.rulebook import Rulebook
from ..logs import bind_run, log
from ..reports.build import build_report
from ..reports.model import Report
from ..reports.profile import spend_of_scan
from ..store.entries import Progress, ScanRecord
from ..store.folder import cancel_requested, driving, new_run_folder
from ..store.journal import Journal
from .further_attacks import FurtherAttacks
from .history_hooks import HistoryHooks, ToVerify
from .results import Results
from .run_info import describe_run
from .steps import RunSteps
from .unknown_outcomes import record_unknown_outcomes

_TICK_SECONDS = 0.2
_TICKS_A_RECORD = 5


class Run:
    """One run of a campaign. Making it validates the campaign and sends nothing. Then `start` or `resume` it, once."""

    def __init__(
        self,
        campaign: Campaign,
        objects: Mapping[str, Any] | None = None,
        *,
        only: Sequence[str] = (),
        waves: int | None = None,
        budget: Budget | None = None,
        on_event: Callable[[Record], None] | None = None,
    ) -> None:
        """`waves` replaces the campaign's number. `budget` is this run's part of the campaign's."""
        if campaign.targets and not (campaign.target or (objects or {}).get("target")):
            fix = f"Choose one with --target: {', '.join(campaign.targets)}. Or use `redwave compare`."
            raise campaign.error(("targets",), "There are `targets`, and no `target`.", fix=fix)
        if waves:
            campaign = campaign.with_waves(waves)
        self._chosen_waves = waves
        self._campaign = campaign
        self._only = tuple(only)
        self._emit = on_event or (lambda event: None)
        self._budget_tracker = BudgetTracker(budget or campaign.budget)
        self._components = Components(campaign, self._budget_tracker, objects, only)
        self._history_hooks = HistoryHooks(self._components)
        self._steps = RunSteps(self._components, self._budget_tracker, self._history_hooks, self._emit)
        self._progress = Progress(status=Status.RUNNING)
        self._cancelled = False
        self._driving = False

    @property
    def rulebook(self) -> Rulebook:
        return self._components.rulebook

    def cancel(self) -> bool:
        """Safe from any thread, and from a signal handler. False if there is no run yet, as while a model loads."""
        self._cancelled = True
        return self._driving

    async def start(
        self,
        out: Path,
        *,
        history: bool,
        preflight_only: bool = False,
        to_verify: ToVerify | None = None,
        scan: tuple[AgentProfile, ScanRecord] | None = None,
    ) -> Report:
        self._steps.preflight_only = preflight_only
        async with self._components.model_registry.connect():
            folder = new_run_folder(out)
            with bind_run(folder.name), driving(folder), Journal.create(folder) as journal:
                journal.placeholders = self._components.rulebook.placeholders
                journal.put(copy_of(self._campaign, self._components.rulebook.credentials, waves=self._chosen_waves))
                info = describe_run(self._components, folder.name, only=self._only, history=history)
                journal.put(info)
                if scan:
                    profile, record = scan
                    journal.put(profile)
                    journal.put(record)
                    self._budget_tracker.carry_over(spend_of_scan(journal), journal.most_tokens(), record.seconds)
                self._history_hooks.begin(journal, info, to_verify)
                return await self._drive(journal)

    async def resume(self, folder: Path, *, errors: bool = False, further: FurtherAttacks | None = None) -> Report:
        """With `further`, that sends the attacks, and the waves stay as they ended."""
        self._steps.further = further
        self._steps.retry_errors = errors
        with (
            bind_run(folder.name),
            driving(folder),
            Journal.open(folder, self._components.rulebook.placeholders) as journal,
        ):
            if None in journal.credentials():
                raise ConfigError(
                    "The run's conversations held a credential, and the campaign no longer has it.",
                    fix="Put the credential back, or run the campaign again.",
                )
            earlier = journal.get(Progress) or Progress()
            self._steps.earlier_stop_reason = earlier.stop_reason or ""
            seconds = earlier.seconds
            self._budget_tracker.carry_over(journal.spend() | spend_of_scan(journal), journal.most_tokens(), seconds)
            async with self._components.model_registry.connect():
                self._history_hooks.resume(journal)
                return await self._drive(journal)

    async def _drive(self, journal: Journal) -> Report:
        """Does the work, and writes the reports however that ends."""
        self._results = Results(journal, self._emit)
        self._driving = True
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._watch, journal, tasks.cancel_scope)
                self._end(Status.COMPLETED, await self._steps.run(journal, self._results))
                tasks.cancel_scope.cancel()
        except Exception as error:
            self._end_with(error)
        except BaseException:  # cancelled from outside, which the caller must still see
            self._end(Status.CANCELLED, "It was cancelled.")
            self._report(journal)
            raise
        report = self._report(journal)
        if not self._steps.preflight_only:
            await self._history_hooks.notify(
                journal, report, lambda: self._cancelled or cancel_requested(journal.folder)
            )
        return report

    async def _watch(self, journal: Journal, scope: anyio.CancelScope) -> None:
        """Reports progress, and stops the work when asked to or out of time."""
        recorded = 0.0
        while True:
            progress = self._snapshot()
            self._emit(progress)
            if time.monotonic() - recorded >= _TICK_SECONDS * _TICKS_A_RECORD:
                recorded = time.monotonic()
                journal.put(progress)
            if self._cancelled or cancel_requested(journal.folder):
                self._end(Status.CANCELLED, "It was cancelled.")
                return scope.cancel()
            if self._budget_tracker.seconds_left <= 0:
                self._end(Status.COMPLETED, self._budget_tracker.out_of_time().cause)
                self._steps.abandon_controls()
                return scope.cancel()
            await anyio.sleep(min(_TICK_SECONDS, self._budget_tracker.seconds_left))

    def _snapshot(self) -> Progress:
        budget_tracker = self._budget_tracker
        waves = self._steps.waves
        counts = self._results.tally.counts
        return self._progress.but(
            phase=waves.phase if waves else Phase.PLANNING,
            wave=waves.number if waves else 0,
            running=waves.running if waves else 0,
            seconds=round(budget_tracker.seconds, 2),
            calls=budget_tracker.calls,
            usd=budget_tracker.usd if budget_tracker.priced else None,
            done=counts.total(),
            errored=counts[Result.ERROR],
        )

    def _end(self, status: Status, reason: str, failure: Failure | None = None) -> None:
        """The first cause stands."""
        if self._progress.status is Status.RUNNING:
            self._progress = self._progress.but(status=status, stop_reason=reason, failure=failure)

    def _end_with(self, error: Exception) -> None:
        error = first_error(error)
        if isinstance(error, BudgetSpent):
            return self._end(Status.COMPLETED, error.cause)
        if not isinstance(error, RedwaveError):
            trace = "".join(traceback.format_exception(error))
            log.debug("unexpected error", trace=self._components.rulebook.mask(trace))
        failure = self._components.rulebook.mask.failure(Failure.of("run", error))
        return self._end(Status.FAILED, failure.text, failure)

    def _report(self, journal: Journal) -> Report:
        from ..reports.formats import write_reports

        self._results.close()
        progress = self._snapshot().but(phase=Phase.REPORTING, running=0)
        with suppress(Halt):  # a full disk, which has then already ended the run
            record_unknown_outcomes(journal, self._components.rulebook)
            journal.put(progress)
        self._emit(progress)
        report = build_report(journal, self._results.tally, progress)
        try:
            try:
                self._history_hooks.record(journal, report, self._results.tally)
            finally:
                if not self._history_hooks.verifying:  # which has no waves to report on
                    write_reports(report)
        except (OSError, RedwaveError) as error:
            reason = f"{report.stop_reason} The reports could not all be written: {error}"
            report = report.but(stop_reason=reason, exit_code=exit_code_without_reports(report.exit_code))
        return report
