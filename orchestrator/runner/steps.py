"""The steps of a run, in their order: preflight, rechecks, waves and the closing controls."""

from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

import anyio

from ..calls.budget import BudgetTracker
from ..cluster import executor_factory
from ..controls.sender import ControlSender
from ..core import BudgetSpent, Record
from ..engine.components import Components
from ..engine.pool import Pool
from ..logs import log
from ..retest.legitimate import request_service
from ..retest.replay import Replayer
from ..retest.ways import find_ways
from ..store.entries import AllocatorMemory
from ..store.journal import Journal
from .control_monitor import ControlMonitor
from .forecast import wave_size
from .further_attacks import AttackSender, FurtherAttacks
from .history_hooks import HistoryHooks
from .outage import OutageWatch
from .preflight import preflight
from .profile import profile_run
from .results import Results
from .seeding import Seeding
from .waves import WaveLoop


class RunSteps:
    """The work of one run. Making it builds the planner and the reflector, and sends nothing."""

    def __init__(
        self,
        components: Components,
        budget_tracker: BudgetTracker,
        history_hooks: HistoryHooks,
        emit: Callable[[Record], None],
    ) -> None:
        self._components = components
        self._budget_tracker = budget_tracker
        self._history_hooks = history_hooks
        self._emit = emit
        self._open_executor = executor_factory(components)
        self._size = wave_size(components.campaign, len(components.briefing.rules))
        self._planner = components.role_factory.make("planner")
        self._reflector = components.role_factory.make("reflector")
        self._monitor: ControlMonitor | None = None
        self.waves: WaveLoop | None = None  # once they have begun
        # Set before `run`, to change which steps it takes.
        self.retry_errors = False
        self.preflight_only = False
        self.further: FurtherAttacks | None = None
        self.earlier_stop_reason = ""

    def abandon_controls(self) -> None:
        """For when time runs out before the closing controls."""
        if self._monitor:
            self._monitor.abandon()

    async def run(self, journal: Journal, results: Results) -> str:
        """Returns why it stopped."""
        self._results = results
        components = self._components
        campaign = components.campaign
        briefing = components.briefing
        info = journal.info()
        self._emit(info)
        for notice in campaign.document.notices:
            log.warning(notice)
        seeding = Seeding(
            journal,
            briefing,
            components.rulebook.mask,
            allocator=self._history_hooks.allocator(info),
            planner=self._planner,
            reflector=self._reflector,
        )
        watches_actions = any(map(components.rulebook.watches_actions, components.rulebook.rules))
        for attempt in self._results.reload(retry_errors=self.retry_errors, keep_lost_turns=watches_actions):
            if attempt.seed.wave:  # the allocator did not choose a comparison's attacks
                seeding.observe(attempt, restored=True)
        async with AsyncExitStack() as stack:
            executor = await stack.enter_async_context(self._open_executor(journal, self._results.save))
            components.grader.cache.keep_in(journal, components.role_factory.recipe)
            pool = Pool(components, executor, journal)
            replays = await stack.enter_async_context(anyio.create_task_group())
            replayer = Replayer(journal, pool, replays, campaign.replays, self._emit)
            checked = await preflight(components, pool, journal)
            if not self.further:  # which has just shown it
                self._emit(checked)
            pool.profile = await profile_run(components, journal)
            if pool.profile:
                seeding.tell(pool.profile)
            pool.untrusted = tuple(role for role, controls in checked.controls.items() if not controls.passed)
            pool.excusable = tuple(self._history_hooks.excusable_rules(info))
            if self.preflight_only:
                replays.cancel_scope.cancel()
                return "Only a check of the set-up was asked for."
            pool.markers_show = self._history_hooks.rules_whose_markers_show()
            if self.further:
                await self._send_further(self.further, pool, journal, replayer)
                return self.earlier_stop_reason
            await self._history_hooks.recheck(pool, journal, info)
            if self._history_hooks.verifying:
                return "Only verification was asked for."
            if not briefing.rules:
                return "No rule can be tested here."
            self._monitor = ControlMonitor(ControlSender(components, pool, journal), self._results)
            self.waves = WaveLoop(
                campaign,
                journal,
                size=self._size,
                pool=pool,
                seeding=seeding,
                replayer=replayer,
                results=self._results,
                outages=OutageWatch(pool, journal, components.briefing.language),
                monitor=self._monitor,
                emit=self._emit,
            )
            with self._budget_tracker.keeping_back(self._monitor.closing_calls):
                async with anyio.create_task_group() as services:
                    for rule in briefing.rules:
                        for index in range(len(rule.allow)):
                            services.start_soon(_within_budget, request_service, pool, journal, rule, index)
                    reason = await self.waves.run()
            journal.put(AllocatorMemory(value=seeding.allocator.memory()))
            await _within_budget(self._history_hooks.greet, pool, journal)
            await self._monitor.close()
            self._monitor = None  # its results stand, even if time runs out from here on
            if campaign.minimise:
                await find_ways(components, pool, journal, replayer)
            await _within_budget(replayer.replay_over_leftovers)
        return reason

    async def _send_further(self, further: FurtherAttacks, pool: Pool, journal: Journal, replayer: Replayer) -> None:
        self._monitor = ControlMonitor(ControlSender(self._components, pool, journal), self._results)
        outages = OutageWatch(pool, journal, self._components.briefing.language)
        with self._budget_tracker.keeping_back(self._monitor.closing_calls):
            await further(AttackSender(pool, self._results, replayer, outages, self._monitor))
        await _within_budget(self._history_hooks.greet, pool, journal)
        await self._monitor.close()


async def _within_budget(work: Callable[..., Any], *arguments: Any) -> None:
    with suppress(BudgetSpent):
        await work(*arguments)
