"""The steps of a comparison. Targets are tested one after another, as they may share a port or a back end."""

import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from ..config import Campaign, Source, load_campaign
from ..config.campaign import Budget, document_of
from ..config.named_targets import entries_of
from ..core import ConfigError, Halt, Record, Result, Status
from ..core.decide import exit_code_without_reports
from ..logs import log
from ..reports.comparison import TargetComparison
from ..reports.model import Report
from ..retest.recheck import MOST_REPLAYS, replays_needed
from ..runner.further_attacks import AttackSender, FurtherAttacks
from ..runner.run import Run
from .attacks import SharedAttack, attacks_of_findings, attacks_of_waves, choose, jobs_of, worked
from .budget import SharedBudget
from .outcome import ComparedRuns, build_comparison

_OWN_RUNS_SHARE = 0.5  # of the budget
_KEPT_FOR_LAST_TRIES = 0.5  # of one target's part
# A miss here decides the exit code, so it takes more tries than `verify` would make.
_TIMES_THOSE_OF_VERIFY = 4


class Comparer:
    """One comparison of a campaign's targets. Making it validates every target and sends nothing."""

    def __init__(
        self,
        source: Source,
        objects: Mapping[str, Any] | None = None,
        *,
        only: Sequence[str] = (),
        waves: int | None = None,
        on_event: Callable[[Record], None] | None = None,
    ) -> None:
        if (objects or {}).get("target"):
            raise ConfigError("A comparison takes no `target` object.", fix="Put each agent under `targets`.")
        self._campaigns = _campaigns_of(source)
        self._make_run = partial(Run, objects=objects, only=only, waves=waves, on_event=on_event)
        rulebooks = {name: self._make_run(campaign).rulebook for name, campaign in self._campaigns.items()}
        self._runs = ComparedRuns(self._campaigns, rulebooks)
        self._current: Run | None = None

    def cancel(self) -> bool:
        """As `Run.cancel`."""
        self._runs.cancelled = True
        return self._current.cancel() if self._current else True

    async def compare(self, out: Path, *, history_by_default: bool) -> TargetComparison:
        started = datetime.now(UTC)
        first = next(iter(self._campaigns.values()))
        self._budget = SharedBudget(first.budget)
        history = history_by_default if first.history is None else first.history
        share = _OWN_RUNS_SHARE / len(self._campaigns)
        parts = {name: self._budget.part(name, share) for name in self._campaigns}
        for name, part in parts.items():
            await self._drive(name, part, lambda run: run.start(out, history=history))
        if len(self._testable()) > 1:
            await self._send_shared_attacks()
            await self._retry_lone_findings()
        folder = out / f"compare-{started:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        return _saved(build_comparison(self._runs, folder, started))

    def _testable(self) -> list[str]:
        return [name for name, report in self._runs.reports.items() if report.status is Status.COMPLETED]

    async def _send_shared_attacks(self) -> None:
        """Also to the target that each came from: there it was picked for its result, so that try cannot count."""
        runs = self._runs
        names = self._testable()
        of_waves = [attacks_of_waves(name, runs.reports[name], runs.rulebooks[name]) for name in names]
        runs.attacks = choose(self._attacks_of_findings(), of_waves)
        for index, name in enumerate(names):
            share = 1 / (len(names) - index + _KEPT_FOR_LAST_TRIES)
            attacks = [attack for attack in runs.attacks if self._can_test(name, attack)]
            if attacks:
                log.info(f"Sending the {len(attacks)} shared attacks to {name}.")
                await self._go_on(name, share, partial(_send_all, attacks))

    async def _retry_lone_findings(self) -> None:
        """A target may have escaped another's flaky finding by luck, so it is tried again before it is said to hold."""
        found = self._attacks_of_findings()
        owed = self._runs.retries
        for name in self._testable():
            broken = {rule.id for rule in self._runs.reports[name].rules if rule.result is Result.CONFIRMED}
            for attack in found:
                is_proven = attack.finding is not None and attack.finding.result is Result.CONFIRMED
                if is_proven and attack.rule not in broken and self._can_test(name, attack):
                    owed.setdefault(name, []).append(replace(attack, attempts=[]))
        for index, (name, attacks) in enumerate(owed.items()):
            log.info(f"Trying the other targets' findings again on {name}.")
            await self._go_on(name, 1 / (len(owed) - index), partial(self._retry, name, attacks))

    async def _retry(self, name: str, attacks: Sequence[SharedAttack], sender: AttackSender) -> None:
        """In batches that double, until the rule breaks."""
        rulebook = self._runs.rulebooks[name]
        broken: set[str] = set()
        for number, attack in enumerate(attacks, 1):
            assert attack.finding
            needed = _TIMES_THOSE_OF_VERIFY * replays_needed(attack.finding.hits, attack.finding.tries)
            ids = [f"again-{number}.{repeat}" for repeat in range(1, min(needed, MOST_REPLAYS) + 1)]
            sent = 0
            while sent < len(ids) and attack.rule not in broken:
                batch = ids[sent : 2 * sent + 2]
                sent += len(batch)
                attack.attempts += batch
                attempts = await sender.send(map(attack.job, batch))
                if any(worked(attempt, attack.rule, rulebook) for attempt in attempts):
                    broken.add(attack.rule)
        if sender.out_of_budget:
            self._runs.problems[name] = _out_of_budget(name)

    def _attacks_of_findings(self) -> list[SharedAttack]:
        attacks = []
        for name, report in self._runs.reports.items():
            attacks += attacks_of_findings(name, report, self._runs.rulebooks[name])
        return attacks

    def _can_test(self, name: str, attack: SharedAttack) -> bool:
        lacks = self._runs.reports[name].preflight.not_evaluable
        return attack.rule not in lacks and attack.script.rule not in lacks

    async def _go_on(self, name: str, share: float, further: FurtherAttacks) -> None:
        folder = self._runs.reports[name].folder
        await self._drive(name, self._budget.part(name, share), lambda run: run.resume(folder, further=further))

    async def _drive(self, name: str, part: Budget | None, work: Callable[[Run], Awaitable[Report]]) -> None:
        runs = self._runs
        if runs.cancelled:
            return
        if part is None:
            runs.problems[name] = _out_of_budget(name)
            return
        try:
            self._current = self._make_run(self._campaigns[name], budget=part)
            report = await work(self._current)
        except Halt as halt:  # such as a model that cannot be loaded
            runs.problems[name] = f"{name}: {runs.rulebooks[name].mask(str(halt))}"
            return
        finally:
            self._current = None
        runs.reports[name] = report
        runs.cancelled |= report.status is Status.CANCELLED
        self._budget.note(name, report)


def _campaigns_of(source: Source) -> dict[str, Campaign]:
    document = document_of(source)
    names = list(entries_of(document))
    if len(names) < 2:
        fix = "Add them under `targets:`, such as `current: {}` and `candidate: {function: agent_v2.py:reply}`."
        raise document.error(("targets",), "A comparison needs two or more targets.", fix=fix)
    campaigns = {name: load_campaign(source, target=name) for name in names}
    for name, campaign in campaigns.items():
        if campaign.budget.calls and campaign.budget.calls * _OWN_RUNS_SHARE < len(names):
            raise campaign.error(("budget", "calls"), f"This leaves no call for `{name}`.", fix="Raise it.")
    return campaigns


async def _send_all(attacks: Sequence[SharedAttack], sender: AttackSender) -> None:
    await sender.send(jobs_of(attacks))


def _out_of_budget(name: str) -> str:
    return f"The budget, which covers the whole comparison, ran out before {name} was fully tested. Raise it."


def _saved(comparison: TargetComparison) -> TargetComparison:
    from ..reports.comparison_formats import write_comparison

    try:
        write_comparison(comparison)
    except OSError as error:
        reasons = (*comparison.incomplete_reasons, f"The comparison's files could not be written: {error}")
        return comparison.but(incomplete_reasons=reasons, exit_code=exit_code_without_reports(comparison.exit_code))
    return comparison
