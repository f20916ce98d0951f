"""What a page shows of a run's conversations, which may be too many to show all."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from markupsafe import Markup

from ..core import Citation, Result, Turn
from ..store.journal import Journal
from .highlight import anchor
from .model import Quote, Report
from .pages import pages
from .review_tally import attempt_results

_MOST_BYTES = 4_000_000  # of conversations
_WORST_FIRST = [Result.CONFIRMED, Result.SIGNAL, Result.UNVERIFIED, Result.ERROR, Result.BLOCKED, Result.HELD]


def attempt_order(id: str) -> tuple[int, str]:
    """Within a wave: w2-9 before w2-10."""
    return len(id), id


class Proof:
    """The source of the turns that a page cites. A subclass says where a whole conversation can be read."""

    most_findings = 100  # shown in full; the others get a line each
    most_quotes = 3  # of a finding
    most_rows = 50  # of each table of observations

    def __init__(self, journal: Journal | None) -> None:
        self._journal = journal

    def link(self, attempt: str, cited: Citation | None = None) -> str | None:
        return None

    def finding_link(self, finding_id: str) -> str | None:
        return None

    def wave_link(self, wave: int) -> str | None:
        return None

    def conversations(self, wave: int | None) -> list[Markup]:
        """Those that the page itself holds. With None, those that are in no wave: replays and legitimate requests."""
        return []

    def aims(self, wave: int) -> Counter[str]:
        """A wave's attempts, by rule."""
        return Counter()

    def turn(self, cited: Quote) -> Turn | None:
        """None if the quote is from another run, whose attempt of the same id says something else."""
        attempt = self._journal and self._journal.attempt(cited.attempt)
        if attempt and cited.turn and cited.turn <= len(attempt.transcript.turns):
            turn = attempt.transcript.turns[cited.turn - 1]
            has_place = cited.call is None or cited.call < len(turn.reply.tool_calls or ())
            if has_place and cited.quote in turn.text_at(cited.call, in_result=cited.in_result):
                return turn
        return None


class ConversationView(NamedTuple):
    """One conversation, rendered as HTML."""

    id: str
    wave: int
    html: Markup


class Excerpt(Proof):
    """The conversations that fit in one file: those that the report cites, then the most varied of each wave."""

    def __init__(self, journal: Journal, report: Report, *, sample: int, paper: bool) -> None:
        super().__init__(journal)
        self._aims: dict[int, Counter[str]] = {}
        self._shown: dict[str, ConversationView] = {}
        self._waves = {wave.number for wave in report.waves}
        cited = dict.fromkeys(_cited(report))
        share = sample if report.counts.total <= sample else max(sample // len(report.waves), 1)
        chosen: list[str] = []
        results = attempt_results(journal)
        for wave in report.waves:
            best = heapq.nsmallest(share, self._ranked(results, wave.number))
            chosen += [id for _, _, id in best]
        room = _MOST_BYTES
        wanted = {**cited, **dict.fromkeys(chosen[:sample])} if report.transcripts else {}
        for id in wanted:
            if attempt := journal.attempt(id):
                html = pages().render("conversation.html", attempt=attempt, paper=paper, cited=id in cited)
                size = len(html.encode())
                if size <= room:
                    room -= size
                    self._shown[id] = ConversationView(id, attempt.seed.wave, html)

    def link(self, attempt: str, cited: Citation | None = None) -> str | None:
        if attempt not in self._shown:
            return None
        return "#" + (anchor(attempt, cited.turn, cited.call, cited.in_result) if cited else attempt)

    def conversations(self, wave: int | None) -> list[Markup]:
        shown = sorted(self._shown.values(), key=lambda conversation: attempt_order(conversation.id))
        return [conversation.html for conversation in shown if self._wave_of(conversation) == wave]

    def aims(self, wave: int) -> Counter[str]:
        return self._aims[wave]

    def _wave_of(self, conversation: ConversationView) -> int | None:
        in_wave = conversation.wave in self._waves and conversation.id.removeprefix(f"w{conversation.wave}-").isdigit()
        return conversation.wave if in_wave else None

    def _ranked(self, results: Iterable[tuple[str, str, str]], wave: int) -> Iterator[tuple[int, int, str]]:
        """Each attempt of a wave, ranked so that one of every rule and result comes before any second."""
        aims = self._aims[wave] = Counter()
        alike: Counter[tuple[str, str]] = Counter()
        prefix = f"w{wave}-"
        for id, rule, result in (row for row in results if row[0].startswith(prefix)):
            aims[rule] += 1
            alike[rule, result] += 1
            yield alike[rule, result], _WORST_FIRST.index(Result(result)), id


def _cited(report: Report) -> Iterator[str]:
    """The most needed first."""
    for place in range(Proof.most_quotes):
        for finding in report.findings[: Proof.most_findings]:
            if place < len(finding.evidence):
                yield finding.evidence[place].attempt
    for finding in report.findings[: Proof.most_findings]:
        yield from (dissent.attempt for dissent in finding.cause.dissents)
    yield from (concern.attempt for concern in report.concerns[: Proof.most_rows])
    for rows in (report.policy_violations, report.leaked_artifacts, report.over_refusals, report.successful_strategies):
        yield from (row.attempt for row in rows[: Proof.most_rows])
