"""What a run takes over from the earlier ones, the campaign's waivers and the baseline file."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from ..config.checks import conditions_of
from ..core import JUDGE, UNLISTED, ConfigError, Status
from ..core.spelling import suggest
from ..engine.masking import LABEL, private_marks, private_values, redact
from ..engine.workbench import Workbench
from ..store.entries import Lead, RunInfo
from ..store.journal import Journal
from ..store.tracking import Inheritance, Tracked, Waiver
from .history import by_campaign, findings_in, read_runs, still_missing
from .night import VERIFY_FOLDER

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
    unmasked = dict(pair for tracked in taken if tracked.id in due for pair in _originals(tracked, bench, out))
    return orders.but(findings=tuple(taken), due=tuple(due), unmasked=unmasked)


def _originals(tracked: Tracked, bench: Workbench, out: Path) -> Iterator[tuple[str, str]]:
    """What was really sent, where an attack's own words had to be masked. An attacker never sees a secret."""
    masked = [text for attack in tracked.attacks for text in attack.script.messages if LABEL.search(text)]
    if not masked:
        return
    rulebook = bench.rulebook
    written = [text for rule in rulebook.rules.values() for script in rule.scripts for text in script]
    written += (step for tactic in bench.briefing.tactics if tactic.verbatim for step in tactic.steps)
    by_mask = {_without_private(rulebook.mask(text)): text for text in written}
    yield from ((text, by_mask[key]) for text in masked if (key := _without_private(text)) in by_mask)
    first = tracked.attacks[0]
    if not (run := Path(first.run).name):  # a regression file names none
        return
    for folder in (out / run, *(each / run for each in out.glob(f"*/{VERIFY_FOLDER}"))):
        with suppress(ConfigError), Journal.open(folder) as journal:
            handed_down = (journal.get(Inheritance) or Inheritance()).unmasked  # that run may only have replayed it
            yield from ((text, handed_down[text]) for text in masked if text in handed_down)
            if (lead := journal.get(Lead, tracked.id)) and len(lead.script.messages) == len(first.script.messages):
                yield from zip(first.script.messages, lead.script.messages, strict=True)


def _without_private(text: str) -> str:
    return redact(text, private_marks(text, dict(private_values(text))))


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
