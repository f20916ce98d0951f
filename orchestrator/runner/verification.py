"""`verify`: the rechecks of a run, on their own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

from ..config import Campaign, Source, load_campaign
from ..config.copy import restore
from ..config.document import Document
from ..config.named_targets import with_target
from ..core import ConfigError, Record
from ..core.decide import PASSED, exit_code_of_nothing_to_verify, exit_code_of_verify
from ..core.spelling import suggest
from ..history.regressions import read_regressions
from ..history.reviewing import current_summary
from ..history.runs import by_campaign, findings_in, read_runs, read_summary
from ..history.summary import VERIFY_FOLDER, RunSummary, save
from ..loading import read_text, resolve
from ..reports.finding_diff import NOT_REACHED
from ..reports.model import Finding, Report
from ..retest.replay import rests_on_judge
from ..store import journal
from ..store.damage import Unreadable
from ..store.entries import CampaignCopy
from ..store.fingerprints import differ
from ..store.tracking import Recheck, TrackedFinding
from .history_hooks import ToVerify
from .run import Run


class Verification(Record):
    """The outcome of `verify`."""

    exit_code: int  # 0 all fixed or excused, 1 still failing, 3 unknown, 130 cancelled
    rechecks: tuple[Recheck, ...]  # one for each finding that was asked about
    findings: tuple[Finding, ...] = ()  # all that showed, with evidence
    notes: tuple[str, ...] = ()

    @property
    def fixed(self) -> bool:
        """An excused finding gives exit code 0, but is not fixed."""
        return self.exit_code == 0 and all(recheck.outcome == "fixed" for recheck in self.rechecks)


class Verifier:
    """One use of `verify`. Building it validates the findings and the campaign, and sends nothing."""

    def __init__(
        self,
        source: Path,
        finding: str | None = None,
        *,
        campaign: Source | None = None,
        fresh_data: bool = False,
        objects: Mapping[str, Any] | None = None,
        on_event: Callable[[Record], None] | None = None,
    ) -> None:
        """`source` is a run's folder or a regression file."""
        self._source = source
        objects = dict(objects or {})
        self._summary: RunSummary | None = None
        if source.is_file():
            regressions = read_regressions(source)
            self._findings = _chosen(regressions.findings, finding, regressions.findings)
            path = regressions.campaign and source.parent / regressions.campaign
            loaded = _for_regressions(campaign or path or _no_campaign(source), self._findings, regressions.target)
            if not (loaded.models.of("attacker") or loaded.roles.attacker or loaded.temporal):
                objects.setdefault("attacker", resolve("attackers.playbook:PlaybookAttacker"))  # it needs no `ask`
        else:
            self._summary = summary = current_summary(source)
            still_open = [tracked for tracked in summary.findings if tracked.is_open]
            self._findings = _chosen(summary.findings, finding, still_open)
            if self._findings:
                self._findings = _as_now_known(self._findings, summary, source)
            loaded = _campaign_now(campaign, source, summary, objects)
        if fresh_data:
            loaded = loaded.but(fresh_data=True)
        self._run = Run(loaded, objects, on_event=on_event)
        self.cancel = self._run.cancel

    async def verify(self) -> Verification:
        if not self._findings:
            code = exit_code_of_nothing_to_verify(self._summary.exit_code) if self._summary else PASSED
            note = "There is no open finding to verify."
            if self._summary and any(tracked.is_false_alarm for tracked in self._summary.findings):
                note += " False alarms are left out."
            if code != PASSED:
                note += " The run itself gave no answer."
            return Verification(exit_code=code, rechecks=(), notes=(note,))
        with ExitStack() as stack:
            out = self._source / VERIFY_FOLDER if self._summary else Path(stack.enter_context(TemporaryDirectory()))
            report = await self._run.start(
                out, history=False, to_verify=ToVerify(self._findings, self._source.resolve().parent)
            )
            notes = (*report.notices, *self._record(report))
            excuses = _excuses(report)
        stopped = report.stop_reason or NOT_REACHED
        rechecks = [each.but(reason=stopped) if each.reason == NOT_REACHED else each for each in report.rechecks]
        rechecks = [excuses.get(each.finding, each) for each in rechecks]
        outcomes = ["fixed" if each.outcome == "excused" else each.outcome for each in rechecks]
        code = exit_code_of_verify(report.status, outcomes, asked=len(self._findings))
        return Verification(exit_code=code, rechecks=tuple(rechecks), findings=report.findings, notes=notes)

    def _record(self, report: Report) -> Iterator[str]:
        """Adds the outcome to the run's history, and yields what the user should know of that."""
        if not self._summary:
            return
        latest = read_summary(report.folder)
        if latest.campaign != self._summary.campaign:
            yield f"This tested {latest.target} as `{latest.name}`, unlike the run, so its history is unchanged."
            return
        if differ(self._summary.fingerprint, latest.fingerprint):
            yield "The campaign has changed since the run. The rules were applied as they are now."
        verified = tuple(tracked for tracked in latest.findings if not tracked.retired)
        save(self._source, read_summary(self._source).but(verified=verified))


def _excuses(report: Report) -> dict[str, Recheck]:
    """By finding, those that still show and are excused. A test that gave no answer may have missed something worse."""
    with journal.Journal.open(report.folder) as opened:
        answered = {recheck.finding for recheck in opened.all(Recheck) if recheck.outcome != "unknown"}
    excuses = {}
    for finding in report.findings:
        if finding.waiver and finding.id in answered:
            excuses[finding.id] = Recheck(
                finding=finding.id, outcome="excused", reason=f"It still shows. {finding.waiver}"
            )
    return excuses


def _chosen(
    findings: Sequence[TrackedFinding], wanted: str | None, otherwise: Sequence[TrackedFinding]
) -> list[TrackedFinding]:
    if wanted is None:
        return list(otherwise)
    if chosen := [tracked for tracked in findings if wanted.strip() in (tracked.id, tracked.rule)]:
        return chosen
    fix = suggest(wanted, [tracked.id for tracked in findings]) if findings else "There is none here at all."
    raise ConfigError(f"There is no finding `{wanted}`.", fix=fix)


def _as_now_known(findings: Sequence[TrackedFinding], summary: RunSummary, folder: Path) -> list[TrackedFinding]:
    """Later runs may have found an attack that gets round a first patch."""
    summaries = by_campaign(read_runs(folder.resolve().parent).summaries.values()).get(summary.campaign, [])
    known = findings_in([summary, *summaries])
    return [known[tracked.id] for tracked in findings]


def campaign_file(folder: Path, summary: RunSummary) -> Path | None:
    """Where a run's campaign file is, if it still is."""
    copy = _copy(folder)
    for path in (copy.path if copy else None, summary.file):
        if path and Path(path).is_file():
            return Path(path)
    return None


def _copy(folder: Path) -> CampaignCopy | None:
    if not (folder / journal.FILE_NAME).is_file():
        return None
    with suppress(Unreadable), journal.Journal.open(folder) as opened:
        return opened.get(CampaignCopy)
    return None


def _campaign_now(given: Source | None, folder: Path, summary: RunSummary, objects: Mapping[str, Any]) -> Campaign:
    if source := given or campaign_file(folder, summary):
        return load_campaign(source, target=summary.target_name)
    return restore(_copy(folder) or _no_campaign(folder), **objects)


def _no_campaign(source: Path) -> NoReturn:
    raise ConfigError(f"The campaign file of {source} cannot be found.", fix="Name it with --config.")


def _for_regressions(source: Source, findings: Sequence[TrackedFinding], target: str | None) -> Campaign:
    """Without the models and their keys, unless a finding rests on the judge or the agent itself needs one."""
    if not isinstance(source, str | Path):
        return load_campaign(source, target=target)
    document = Document.parse(read_text(Path(source)), Path(source))
    data = document.data
    if isinstance(data, dict):
        data.pop("notify", None)
        agent = (with_target(document, target).data if target else data).get("target")
        agent_needs_model = isinstance(agent, dict) and "brain" in agent
        if not (agent_needs_model or any(rests_on_judge(tracked.evidence) for tracked in findings)):
            data.pop("models", None)
    return Campaign.read(document, target)
