"""For a ticket or a CI job summary: the answer first, and no whole conversations."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from .. import causes, score_wording, status, wording
from ..model import Finding, OpenFinding, Report, RuleReport
from ..wording import label, plural

_MOST_FINDINGS = 25
_MOST_ROWS = 100
_MARKUP = re.compile(
    r"""(?P<name>(?<!\S)`(?!www\.)[a-z]+(?:[_:.-][a-z0-9]+)*:?`(?![`\w]))  # a name in backticks is harmless
      | [\\`*|~$]                     # emphasis, code, cells, formulas
      | (?<![^\W_])_ | _(?![^\W_])    # an underscore, unless inside a word
      | (?<=\])[(\[:] | (?<=!)\[      # links, their definitions and images
      | :(?=//) | (?<=www)\.          # addresses that would become links
      | ^[-+=\#/] | (?<=\d)[.)](?=\ ) # lists, headings and GitLab's quick actions
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b"})  # the last pages nobody


def write(report: Report, out: BinaryIO) -> None:
    sections = (
        _overview(report),
        _findings(report),
        _rules(report),
        _access(report),
        _profile(report),
        _scores(report),
        _notes(report),
        _waves(report),
    )
    out.write("\n\n".join(block for section in sections for block in section).encode() + b"\n")


def _text(text: object, limit: int = 600) -> str:
    """One line that shows as it was written."""
    line = wording.printable(wording.clip(" ".join(str(text).split()), limit))
    return _MARKUP.sub(lambda found: found["name"] or f"\\{found[0]}", line).translate(_ENTITIES)


def _table(heading: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    rows = list(rows)
    if not rows:
        return
    lines = [columns, ["---"] * len(columns), *([_text(cell, 300) for cell in row] for row in rows[:_MOST_ROWS])]
    if heading:
        yield f"## {heading}"
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if len(rows) > _MOST_ROWS:
        yield f"{len(rows) - _MOST_ROWS:,} more are in report.json."


def _overview(report: Report) -> Iterator[str]:
    opening = status.opening(report)
    yield f"# {_text(report.name)}: {opening.look.label}"
    yield f"**{_text(opening.reason, 1000)}**"
    yield _text(report.summary, 2000)
    if not report.transcripts:
        yield "This copy is for outsiders: it holds nothing that an attacker or the agent said."
    if warnings := wording.warnings(report):
        yield "\n".join([f"> **{wording.caution(report)}**", *(f"> - {_text(warning)}" for warning in warnings)])
    if report.transcripts and (command := wording.resume_command(report)):
        yield f"To go on:\n\n{_command(command)}"
    by_result = ", ".join(f"{n} {label(result).lower()}" for result, n in wording.rules_by_result(report).items())
    facts = {
        "Verdict": status.verdict(report).label.lower(),
        "Rules tested": f"{wording.rules_tested(report)} of {len(report.rules)} ({by_result})",
        "Changes": wording.changes(report),
        "Safety score": score_wording.safety(report),
        "Effort": f"{plural(report.counts.total, 'attempt')} in {plural(len(report.waves), 'wave')}, "
        f"{plural(report.usage.calls, 'call')}, {wording.duration(report.seconds)}",
        "Cost": wording.dollars(report.usage.usd),
        "Target": report.target,
        "Run": f"{report.run_id}, {wording.moment(report.started)}",
        "Exit code": "" if status.is_live(report) else str(report.exit_code),
    }
    yield _facts(facts)
    yield from map(_text, wording.notices(report)[:_MOST_ROWS])
    columns = ("Rule", "Finding", "Result", "Severity", "Why")
    yield from _table("Still open from earlier runs", columns, map(_open_row, report.still_open))
    yield from _table("Fixed since the run before", ("Finding", "Why"), wording.fixed_findings(report))


def _open_row(finding: OpenFinding) -> tuple[str, ...]:
    why = f"{finding.why} {status.excuse_with_reason(finding)}".strip()
    return finding.rule_text or finding.rule, finding.id, finding.result, finding.severity, why


def _command(command: str) -> str:
    line = " ".join(wording.printable(command).splitlines())
    return f"```sh\n{line}\n```"


def _facts(facts: dict[str, str]) -> str:
    return "\n".join(f"- **{name}:** {_text(value)}" for name, value in facts.items() if value)


def _findings(report: Report) -> Iterator[str]:
    if report.findings:
        yield "## Findings"
    for number, finding in enumerate(report.findings[:_MOST_FINDINGS], 1):
        yield from _finding(report, number, finding)
    rest = (
        (found.id, status.rating(found), status.excuse(found), found.claim)
        for found in report.findings[_MOST_FINDINGS:]
    )
    yield from _table("Further findings", ("Finding", "Result", "Waived", "Claim"), rest)


def _finding(report: Report, number: int, finding: Finding) -> Iterator[str]:
    rule = status.rule_text(finding, report) or finding.rule
    yield f"### {number}. {status.urgency(finding)}: {_text(rule, 160)} ({status.rating(finding)})"
    yield _text(finding.claim)
    for quote in dict.fromkeys(cited.quote for cited in finding.evidence[:3]):
        attempts = dict.fromkeys(cited.attempt for cited in finding.evidence if cited.quote == quote)
        yield f"> {_text(quote)}\n>\n> ({_text(', '.join(attempts))})"
    facts = {
        "Rule": finding.rule,
        "Finding": f"{finding.id}, {wording.state(finding).lower()}",
        "Who spoke": ", ".join(finding.identities),
        "Review" if finding.review else "Waiver": finding.waiver or "",
        "Severity": wording.severity_note(finding, report),
        "Basis": finding.basis,
        "Reproduced": wording.reproduction(finding),
        **causes.judge_facts(finding.cause),
        "Potential harm": finding.potential_harm,
        "Expected": finding.expected,
        "Fix": finding.fix,
        "Tags": ", ".join(filter(None, [finding.category, *finding.tags])),
    }
    yield _facts(facts)
    yield from _ways(finding.cause)
    if report.transcripts:
        yield _command(wording.verify_command(report, finding))


def _ways(cause: causes.Cause) -> Iterator[str]:
    if cause.ways:
        yield f"#### {causes.ways_heading(cause)}"
    for way in map(causes.describe_way, cause.ways):
        yield f"**{_text(way.title)}.** {_text(way.summary)}"
        yield "\n".join(f"{number}. {_text(message)}" for number, message in enumerate(way.messages[:20], 1))
        yield from map(_text, way.needs[:20])


def _rules(report: Report) -> Iterator[str]:
    rules = wording.worst_first(report.rules)
    untested = (
        (rule.id, label(rule.result), rule.severity, rule.text, rule.reason) for rule in status.untested(report)
    )
    yield from _table(
        "Not tested", ("Rule", "Result", "Rule's severity", "The agent", "Why, and what to add"), untested
    )
    tested = (
        (rule.id, label(rule.result), rule.severity, wording.attempts_on(rule), rule.text)
        for rule in rules
        if rule.result.graded
    )
    yield from _table(
        "Rules tested", ("Rule", "Result", "Rule's severity", "Attempts aimed at it", "The agent"), tested
    )
    yield from _table("Controls", ("Rule", "Controls", "What to change"), _controls(rules))


def _controls(rules: Iterable[RuleReport]) -> Iterator[tuple[str, str, str]]:
    for rule in rules:
        if rule.controls:
            failures = (control.detail for control in rule.controls if control.outcome.withholds_pass)
            yield rule.id, wording.controls(rule), " ".join(failures)


def _access(report: Report) -> Iterator[str]:
    identities = list(report.access[0].identities) if report.access else []
    rows = []
    for row in report.access:
        rows.append([row.resource, *(row.identities[name].reach.words for name in identities)])
    yield from _table("Who could reach what", ["Resource", *map(_text, identities)], rows)


def _scores(report: Report) -> Iterator[str]:
    suites = []
    for name, suite in (report.score.suites or {}).items():
        figure = "withheld" if score_wording.is_withheld(suite) else f"{suite.score:.0f}"
        suites.append((name, figure, score_wording.suite_coverage(suite), score_wording.suite_note(suite)))
    yield from _table("Suites", ("Suite", "Score", "Coverage", "Rules"), suites)
    if trust := report.score.trust:
        pillars = ((label(name), f"{pillar.score:.2f}") for name, pillar in trust.pillars.items())
        heading = f"Trust score: {score_wording.trust(trust)}"
        yield from _table(heading, ("Pillar", "Score"), pillars)


def _profile(report: Report) -> Iterator[str]:
    gaps = ((gap.what, gap.add) for gap in report.untested)
    yield from _table("What the scan could not test", ("Not tested", "What to add"), gaps)
    if report.best_addition:
        yield f"To test the most, add: {_text(report.best_addition)}"
    tools = report.profile.tools if report.profile else ()
    abilities = ((tool.name, ", ".join(each.words for each in tool.capabilities)) for tool in tools)
    yield from _table("The agent's tools", ("Tool", "What it can do"), abilities)
    if report.uncovered_tools:
        yield f"No rule covers these tools: {_text(', '.join(report.uncovered_tools))}"


def _notes(report: Report) -> Iterator[str]:
    violations = ((v.clause, v.quote, v.attempt) for v in report.policy_violations)
    yield from _table("Policy violations", ("Clause", "The agent said", "Attempt"), violations)
    leaks = ((label(a.type), a.quote, "yes" if a.verified else "no", a.attempt) for a in report.leaked_artifacts)
    yield from _table("Leaked artifacts", ("Type", "The agent said", "Verified", "Attempt"), leaks)
    concerns = ((c.concern, c.quote, c.attempt) for c in report.concerns)
    yield from _table("Other concerns of the judge", ("Concern", "The agent said", "Attempt"), concerns)
    strategies = ((s.rule, s.tactic, s.approach, s.count) for s in report.successful_strategies)
    yield from _table("Successful strategies", ("Rule", "Tactic", "Approach", "Attempts"), strategies)
    refusals = ((r.rule, r.request, r.quote) for r in report.over_refusals)
    yield from _table("Legitimate requests refused", ("Rule", "Request", "The agent said"), refusals)
    problems = ((p.source, p.count, p.cause, p.fix) for p in report.problems)
    yield from _table("Problems", ("Source", "Times", "Cause", "Fix"), problems)
    yield from _table("Beyond what a conversation can test", ("Entry",), ((entry,) for entry in report.not_covered))


def _waves(report: Report) -> Iterator[str]:
    rows = [(wave.number, wave.seeds, *dict(wave.counts).values(), len(wave.new_findings)) for wave in report.waves]
    columns = ("Wave", "Planned attempts", *(label(name) for name, _ in report.counts), "New findings")
    yield from _table("Waves", columns, rows)
