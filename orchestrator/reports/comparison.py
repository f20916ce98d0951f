"""The outcome of `compare`. Its JSON form is comparison.json. All text in it is masked."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from ..core import Citation, MaskedTranscript, Record, Result, Severity
from ..store.entries import Spend
from .model import RunUsage


class HitRate(Record):
    """How often the shared attacks on one rule worked on one target."""

    attacks: int
    worked: int  # how many of them had a hit
    tries: int
    hits: int
    rate: float  # the mean of the attacks' own rates
    interval: tuple[float, float]  # 95%, with each attack counted once


class RuleDifference(Record):
    """How a later target differs from the first on one rule."""

    hit_rate: Literal["within_chance", "higher", "lower", "not_compared"]
    p_value: float | None = None  # of the paired test, before the allowance for many rules
    breaks: bool = False  # it breaks the rule, and the first held it
    fails: bool = False  # and that breach is neither excused nor below `fail_on`
    fixes: bool = False  # it holds the rule, and the first broke it
    may_be_luck: bool = False  # the breach is so rare that the target which held may have it too
    only_by_review: bool = False  # both showed the same, and it is a false alarm for one of them only
    goes_further: str | None = None  # both break it, and this is what only the later one does


class ComparedConversation(Record):
    """One target's answer to a shared attack: a try that worked, if any did."""

    attempt: str  # its id in that target's run
    hits: int
    tries: int
    transcript: MaskedTranscript
    citations: tuple[Citation, ...] = ()


class TranscriptPair(Record):
    """One attack, as each target answered it."""

    tactic: str
    source: str  # the target on which it was first made
    conversations: dict[str, ComparedConversation]


class ComparedRule(Record):
    """One rule's hit rates, differences and transcripts. The mappings are by target."""

    id: str
    text: str
    severity: Severity
    rates: dict[str, HitRate]
    differences: dict[str, RuleDifference]
    transcripts: tuple[TranscriptPair, ...]


class ComparedRequest(Record):
    """One of a rule's legitimate requests, and which targets served it."""

    rule: str
    request: str
    served: dict[str, bool | None]  # None: it could not be told


class ComparedTarget(Record):
    """One target's own run, and what it cost."""

    agent: str = ""  # its type and address
    run: Path | None = None  # the folder, for `verify`, `resume` and `orchestrator.load`
    headline: str
    exit_code: int | None = None
    usage: RunUsage = RunUsage()
    seconds: float = 0


class TargetComparison(Record):
    """Several targets under the same attacks. Each later target is compared with the first."""

    schema_version: int = 1
    name: str
    started: datetime
    headline: str = ""
    exit_code: int
    rules: dict[str, dict[str, Result]]  # by rule, then by target
    targets: dict[str, ComparedTarget]
    details: tuple[ComparedRule, ...]
    legitimate_requests: tuple[ComparedRequest, ...]
    usage: Spend
    incomplete_reasons: tuple[str, ...]
    notices: tuple[str, ...]
    folder: Path

    @property
    def first(self) -> str:
        return next(iter(self.targets))

    def assert_passed(self) -> None:
        """Raises `AssertionError`, with the masked reason, unless the exit code is 0."""
        __tracebackhide__ = True  # pytest then points at the caller
        if self.exit_code:
            lines = [self.headline, *self.incomplete_reasons[:10], f"Report: {self.folder / 'comparison.html'}"]
            raise AssertionError("\n".join(lines))

    def _repr_html_(self) -> str:
        from .comparison_formats import notebook_cell

        return notebook_cell(self)

    def __repr__(self) -> str:
        return f"<TargetComparison {self.name}: {self.headline}>"
