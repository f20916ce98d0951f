"""What a run takes over from the earlier ones, the campaign's waivers and the baseline file."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path

from ..config.checks import conditions_of
from ..core import JUDGE, UNLISTED, Status
from ..core.spelling import suggest
from ..engine.workbench import Workbench
from ..store.entries import RunInfo
from ..store.tracking import Inheritance, Tracked, Waiver
from .history import by_campaign, findings_in, read_runs, still_missing
from .originals import is_masked, private_data, unmasked

_TREND_POINTS = 60
_FINDING_ID = re.compile(r"(.+)-[0-9a-f]{6}")


def standing_orders(bench: Workbench) -> Inheritance:
    """The part that needs no history. Raises ConfigError."""
    known: Iterable[Tracked] = ()
    if baseline := bench.campaign.baseline:
        from .regressions import read_regressions

        known = read_regressions(baseline).findings
    return Inheritance(
        waivers=tuple(_waivers(bench)), baseline={each.id: each.result for each in known if each.state == "open"}
    )


def inherit(orders: Inheritance, bench: Workbench, info: RunInfo, out: Path) -> Inheritance:
    if not info.history:
        return orders
    runs = read_runs(out)
    nights = by_campaign(runs.nights.values()).get((info.name, info.target), [])
    previous = next((night for night in reversed(nights) if not night.partial), None)
    stopped = takewhile(lambda night: night.status in (Status.CANCELLED, Status.INTERRUPTED), reversed(nights))
    remembers = bench.campaign.memory and bench.campaign.learn
    return take_over(orders, findings_in(nights).values(), bench, info, out).but(
        unreadable=still_missing(runs.unreadable, nights),
        untold=tuple(id for night in stopped for id in night.changes.new),
        previous_run=previous and previous.run_id,
        previous_fingerprint=previous and previous.fingerprint,
        trend=tuple(night.point for night in nights if night.point)[-_TREND_POINTS:],
        memory=next((night.memory for night in reversed(nights) if remembers and night.memory is not None), None),
    )


def take_over(
    orders: Inheritance, findings: Iterable[Tracked], bench: Workbench, info: RunInfo, out: Path
) -> Inheritance:
    """A finding whose rule or check has gone is reported once more, and is open again if they come back."""
    rulebook, taken, due = bench.rulebook, [], []
    for tracked in findings:
        rule = tracked.attacks[0].script.rule if tracked.rule == UNLISTED else tracked.rule
        if info.only and rule not in info.only:
            taken.append(tracked)
            continue
        keys = [JUDGE, *(check.key for check in rulebook.checks.get(rule, ()))]
        gone = rule not in rulebook.rules or not (tracked.rule == UNLISTED or tracked.check in keys)
        taken.append(tracked.but(retired=gone))
        if not gone or tracked.is_open or orders.verifying:
            due.append(tracked.id)
    owed = [tracked for tracked in taken if tracked.id in due]
    masked = [tracked for tracked in owed if any(map(is_masked, tracked.attacks))]
    return orders.but(
        findings=tuple(taken),
        due=tuple(due),
        originals={each.id: tuple(unmasked(attack, bench, out) for attack in each.attacks) for each in masked},
        private={each.id: private_data(each, bench, out) for each in owed if each.draws_private},
    )


def _waivers(bench: Workbench) -> Iterator[Waiver]:
    campaign, mask, rules = bench.campaign, bench.rulebook.mask, [*bench.rulebook.ids, UNLISTED]
    for index, spec in enumerate(campaign.waivers):
        names = (spec.finding or spec.rule or "").strip()
        parts = _FINDING_ID.fullmatch(names)
        if names not in rules and not (parts and parts[1] in rules):
            place = ("waivers", index, "finding" if spec.finding else "rule")
            fix = suggest(parts[1] if parts else names, rules[:-1])
            raise campaign.error(place, f"`{names}` is neither a rule here nor a finding of one.", fix=fix)
        yield Waiver(
            names=names,
            conditions=conditions_of(spec.where),
            reason=mask(spec.reason),
            owner=mask(spec.owner),
            expires=spec.expires,
        )
