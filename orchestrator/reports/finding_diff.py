"""A run's findings against those that it inherited."""

from collections.abc import Iterator, Sequence

from ..core import Result
from ..store.entries import RunInfo
from ..store.fingerprints import differ
from ..store.journal import Journal
from ..store.tracking import Breach, Recheck, TrackedFinding
from .model import Changes, Finding, OpenFinding
from .review_results import reviewed_inheritance
from .tally import Tally
from .waivers import Waivers

NOT_REACHED = "The run ended before it was tested again."


class FindingDiff:
    """A run's findings compared with the earlier ones: which are new, still failing, fixed or excused."""

    def __init__(self, journal: Journal, info: RunInfo, tally: Tally, findings: Sequence[Finding]) -> None:
        self.inheritance = reviewed_inheritance(journal, info, tally)
        self.waivers = Waivers(self.inheritance, info)
        self.earlier = {tracked.id: tracked for tracked in self.inheritance.findings}
        self.campaign_changed = not info.only and differ(self.inheritance.previous_fingerprint, info.fingerprint)
        self._tally = tally
        self._rule_texts = {rule.id: rule.text for rule in info.rules}
        self._rechecks = {recheck.finding: recheck for recheck in journal.all(Recheck)}
        self.findings = {finding.id: self._place(finding) for finding in findings}
        self._due = [self.earlier[id] for id in self.inheritance.due]

    def shown_fixed(self, id: str) -> Recheck | None:
        """The attack that was on record has stopped working, though another may have hit since. Milder is not fixed."""
        recheck = self._rechecks.get(id)
        current = self.findings.get(id)
        if current and current.result is Result.SIGNAL and self.earlier[id].result is Result.CONFIRMED:
            return None
        return recheck if recheck and recheck.outcome == "fixed" else None

    def breaches(self, id: str) -> list[Breach]:
        """What an excuse has to cover of a finding of this run. Beside proof, a weaker sign needs none."""
        return self._tally.evidence.breaches(id)

    def excuses(self, rule: str) -> bool:
        """Whether every confirmed finding of a rule is waived."""
        confirmed = [each for each in self.findings.values() if each.rule == rule and each.result is Result.CONFIRMED]
        return bool(confirmed) and all(finding.waiver for finding in confirmed)

    @property
    def changes(self) -> Changes:
        unseen = [tracked for tracked in self._due if tracked.id not in self.findings]
        fixed = [each.id for each in unseen if self.shown_fixed(each.id) or not (each.state == "open" or each.reported)]
        standing = [finding for finding in self.findings.values() if not finding.is_false_alarm]
        return Changes(
            new=tuple(finding.id for finding in standing if finding.change == "new"),
            still_failing=tuple(finding.id for finding in standing if finding.change == "still_failing"),
            fixed=tuple(fixed),
            not_seen=tuple(each.id for each in unseen if each.state == "open" and each.id not in fixed),
        )

    @property
    def rechecks(self) -> tuple[Recheck, ...]:
        """One for each finding that was to be rechecked, with what the rest of the run showed of it."""
        asked = (tracked for tracked in self._due if tracked.state == "open" or self.inheritance.verifying)
        return tuple(map(self._final, asked))

    @property
    def still_open(self) -> tuple[OpenFinding, ...]:
        """Every earlier finding that is open and was not hit again, whether or not this run was to recheck it."""
        unseen = (tracked for tracked in self.earlier.values() if tracked.id not in self.findings)
        unseen = (tracked for tracked in unseen if not tracked.is_false_alarm)
        findings = [self._open(each) for each in unseen if each.state == "open" and not self.shown_fixed(each.id)]
        findings.sort(key=lambda each: (bool(each.waiver), each.result is not Result.CONFIRMED, -each.severity.rank))
        return tuple(findings)

    def lacks(self) -> Iterator[str]:
        """Why the run is incomplete."""
        for run in self.inheritance.unreadable:
            yield f"The history of run {run} cannot be read, so an open finding may be missing. Restore or delete it."
        for tracked in self._due:
            if tracked.state == "open" and tracked.result is Result.CONFIRMED and not self._answered(tracked):
                why = self._final(tracked).reason
                yield f"{tracked.id} is open, and was neither confirmed again nor shown fixed. {why}"

    def notices(self) -> Iterator[str]:
        if self._tally.evidence.problem:
            yield self._tally.evidence.problem
        for finding in self.findings.values():
            if not finding.waiver:
                yield from self.waivers.notices(finding.id, finding.rule, self.breaches(finding.id))
        for tracked in self._due:
            if tracked.retired:
                yield f"{tracked.id} was never shown fixed, and is set aside: its rule or check has left the campaign."

    def _place(self, finding: Finding) -> Finding:
        before = self.earlier.get(finding.id)
        if finding.is_false_alarm or (before and before.is_false_alarm):
            before = None
        known = before is not None and before.state == "open" and before.reported
        recheck = self._rechecks.get(finding.id)
        return finding.but(
            wave=0 if recheck and recheck.outcome == "still_failing" else finding.wave,
            change="still_failing" if known else "new",
            regressed=before is not None and not known and (before.state == "fixed" or before.regressed),
            waiver=self.waivers.excuse(finding.id, finding.rule, finding.result, self.breaches(finding.id)),
        )

    def _open(self, tracked: TrackedFinding) -> OpenFinding:
        if tracked.retired:
            why = "Its rule or check has left the campaign, and it was never shown fixed."
        elif tracked.id in self.inheritance.due:
            why = self._final(tracked).reason
        else:
            why = "Its rule was not among those chosen for this run."
        fields = tracked.model_dump(include={"id", "rule", "rule_text", "result", "severity", "since", "retired"})
        if tracked.rule in self._rule_texts:
            fields["rule_text"] = self._rule_texts[tracked.rule]
        return OpenFinding(
            **fields,
            why=why,
            waiver=self.waivers.excuse(tracked.id, tracked.rule, tracked.result, tracked.breaches),
        )

    def _answered(self, tracked: TrackedFinding) -> bool:
        current = self.findings.get(tracked.id)
        failing = current is not None and current.result is Result.CONFIRMED and not current.waiver
        excused = self.waivers.excuse(tracked.id, tracked.rule, tracked.result, tracked.breaches)
        return failing or bool(excused or self.shown_fixed(tracked.id))

    def _final(self, tracked: TrackedFinding) -> Recheck:
        recheck = self._rechecks.get(tracked.id) or Recheck(finding=tracked.id, outcome="unknown", reason=NOT_REACHED)
        if tracked.id in self.findings and recheck.outcome != "still_failing":
            return recheck.but(outcome="still_failing", reason="It showed again in this run.")
        return recheck
