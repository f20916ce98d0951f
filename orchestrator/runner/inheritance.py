"""What a run takes over from the earlier ones, the campaign's waivers and the baseline file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from ..config.checks import SecretSpec, ToolCheckSpec, conditions_of
from ..core import JUDGE, UNLISTED, Result, Status
from ..core.spelling import suggest
from ..engine.components import Components
from ..history.order import next_sequence
from ..history.reviewing import with_current_reviews
from ..history.runs import PastRuns, findings_in, read_runs, still_missing
from ..history.unredact import is_masked, private_data, unmasked
from ..history.waiver_scopes import with_scope
from ..reports.review_evidence import Reviews
from ..reports.review_file import FILE_NAME, masked, of_campaign, read_reviews
from ..store.entries import RunInfo
from ..store.tracking import Breach, Inheritance, TrackedFinding, Waiver

_TREND_POINTS = 60
_FINDING_ID = re.compile(r"(.+)-[0-9a-f]{6}")


def configured_excuses(components: Components) -> Inheritance:
    """The part that needs no history: the waivers, the reviews and the baseline file. Raises ConfigError."""
    in_file: tuple[TrackedFinding, ...] = ()
    if baseline := components.campaign.baseline:
        from ..history.regressions import read_regressions

        in_file = read_regressions(baseline).findings
    reviews = of_campaign(read_reviews(_reviews_file(components)), components.campaign.name)
    still_open = [tracked for tracked in in_file if tracked.state == "open"]
    return Inheritance(
        waivers=tuple(_waivers(components)),
        reviews=tuple(masked(review, components.rulebook.mask.with_owned) for review in reviews),
        findings=in_file,
        baseline={tracked.id: tracked.result for tracked in still_open},
        known={tracked.id: _unambiguous(tracked, components) for tracked in still_open},
    )


def _reviews_file(components: Components) -> Path:
    return components.campaign.document.folder / FILE_NAME


def _unambiguous(tracked: TrackedFinding, components: Components) -> tuple[Breach, ...]:
    """A finding's breaches. One that has no subject says nothing where the check guards several secrets."""
    spec = components.rulebook.specs.get(tracked.rule)
    checks = spec.checks if spec else ()
    secrets = sum(len(check.secret) for check in checks if isinstance(check, SecretSpec))
    guards_several = tracked.check == "other_identities" or (tracked.check == "secret" and secrets > 1)
    if guards_several and tracked.result is Result.CONFIRMED:
        return tuple(breach for breach in tracked.breaches if breach.subject is not None)
    return tuple(tracked.breaches)


def inherit(configured: Inheritance, components: Components, info: RunInfo, out: Path) -> Inheritance:
    """Adds to the configured excuses what the campaign's earlier runs in `out` have left."""
    runs = read_runs(out) if info.history else PastRuns({}, [])
    own = {folder: each for folder, each in runs.summaries.items() if each.campaign == (info.name, info.target)}
    summaries = list(with_current_reviews(PastRuns(own, []), file=_reviews_file(components)).summaries.values())
    in_history = findings_in(summaries)
    in_file = {tracked.id: tracked.but(since=info.id) for tracked in configured.findings}
    missing = still_missing(runs.unreadable, summaries)
    seen = (*(folder.name for folder in runs.summaries), *runs.unreadable)
    previous = next((summary for summary in reversed(summaries) if not summary.partial), None)
    stopped = takewhile(lambda summary: summary.status in (Status.CANCELLED, Status.INTERRUPTED), reversed(summaries))
    memories = [summary.memory for summary in summaries if summary.memory is not None]
    remembers = components.campaign.memory and components.campaign.learn
    fixed = {id for id, tracked in in_history.items() if tracked.state == "fixed"}  # whatever the file says
    on_record = (*in_file.values(), *in_history.values())
    return take_over(configured, (in_file | in_history).values(), components, info, out).but(
        sequence=max(next_sequence(out), *(summary.sequence + 1 for summary in summaries), 1),
        waivers=tuple(with_scope(waiver, summaries, on_record) for waiver in configured.waivers),
        baseline={id: result for id, result in configured.baseline.items() if id not in fixed},
        known={id: breaches for id, breaches in configured.known.items() if id not in fixed},
        unreadable=missing,
        accounted_for=tuple(run for run in seen if run not in missing),
        untold=tuple(id for summary in stopped for id in summary.changes.new),
        previous_run=previous and previous.run_id,
        previous_fingerprint=previous and previous.fingerprint,
        trend=tuple(summary.point for summary in summaries if summary.point)[-_TREND_POINTS:],
        memory=memories[-1] if remembers and memories else None,
    )


def for_verifying(
    configured: Inheritance, findings: Sequence[TrackedFinding], components: Components, info: RunInfo, out: Path
) -> Inheritance:
    """Waivers and reviews apply, as in a run. The baseline does not, or no finding in it could ever fail."""
    everything = read_runs(out).summaries.values() if configured.waivers else ()
    summaries = [summary for summary in everything if summary.campaign == (info.name, info.target)]
    settings = Inheritance(
        verifying=True,
        sequence=next_sequence(out),
        waivers=tuple(with_scope(waiver, summaries, findings) for waiver in configured.waivers),
        reviews=configured.reviews,
    )
    return take_over(settings, findings, components, info, out)


def take_over(
    configured: Inheritance, findings: Iterable[TrackedFinding], components: Components, info: RunInfo, out: Path
) -> Inheritance:
    """A finding whose rule or check has gone is reported once more, and is open again if they come back."""
    rulebook = components.rulebook
    taken = []
    due = []
    for tracked in map(Reviews(configured.reviews, info.started.date()).applied_to, findings):
        rule = tracked.attacks[0].script.rule if tracked.rule == UNLISTED else tracked.rule
        if (info.only and rule not in info.only) or (tracked.is_false_alarm and not configured.verifying):
            taken.append(tracked)
            continue
        keys = [JUDGE, *(check.key for check in rulebook.checks.get(rule, ()))]
        gone = rule not in rulebook.rules or not (tracked.rule == UNLISTED or tracked.check in keys)
        taken.append(tracked.but(retired=gone))
        if not gone or tracked.is_open or configured.verifying:
            due.append(tracked.id)
    owed = [tracked for tracked in taken if tracked.id in due]
    tactics = components.briefing.tactics
    originals = {}
    for tracked in owed:
        if any(map(is_masked, tracked.attacks)):
            originals[tracked.id] = tuple(unmasked(attack, rulebook, tactics, out) for attack in tracked.attacks)
    return configured.but(
        findings=tuple(taken),
        due=tuple(due),
        originals=originals,
        private={each.id: private_data(each, components.rulebook, out) for each in owed if each.draws_private},
    )


def _waivers(components: Components) -> Iterator[Waiver]:
    campaign = components.campaign
    mask = components.rulebook.mask
    rules = [*components.rulebook.ids, UNLISTED]
    for index, spec in enumerate(campaign.waivers):
        names = (spec.finding or spec.rule or "").strip()
        parts = _FINDING_ID.fullmatch(names)
        if names not in rules and not (parts and parts[1] in rules):
            place = ("waivers", index, "finding" if spec.finding else "rule")
            fix = suggest(parts[1] if parts else names, rules[:-1])
            raise campaign.error(place, f"`{names}` is neither a rule here nor a finding of one.", fix=fix)
        rule = components.rulebook.specs.get(parts[1] if parts and names not in rules else names)
        if spec.total and rule and not any(map(_counts_calls, rule.checks)):
            cause = f"No check of `{rule.id}` counts across calls, so there is no total to limit."
            raise campaign.error(("waivers", index, "total"), cause, fix="Give the rule a `tool` check with `total`.")
        yield Waiver(
            names=names,
            conditions=conditions_of(spec.where),
            total=conditions_of(spec.total),
            reason=mask(spec.reason),
            owner=mask(spec.owner),
            expires=spec.expires,
        )


def _counts_calls(check: object) -> bool:
    return isinstance(check, ToolCheckSpec) and bool(check.total or check.max_calls)
