"""A comparison as a page, as Markdown, as JSON and in a notebook."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from . import comparison_wording as words
from .comparison import ComparedRule, TargetComparison
from .files import replacing
from .formats.markdown import _text as escaped
from .pages import TEMPLATES, Pages, asset, content_policy, stylesheet
from .status import RESULTS

_OWN_TEMPLATES = Path(__file__).with_name("comparison_templates")
_STYLE = _OWN_TEMPLATES / "comparison.css"
_MOST_PAIRS_IN_MARKDOWN = 10


@cache
def _pages() -> Pages:
    return Pages(_OWN_TEMPLATES)


def write_comparison(comparison: TargetComparison) -> None:
    comparison.folder.mkdir(parents=True, exist_ok=True)
    files = {"json": comparison.model_dump_json(indent=2), "md": markdown(comparison), "html": page(comparison)}
    for suffix, text in files.items():
        with replacing(comparison.folder / f"comparison.{suffix}") as out:
            out.write(text.encode())


def page(comparison: TargetComparison) -> str:
    """It needs no other file, runs no script and makes no request."""
    style = stylesheet(_STYLE)
    policy = content_policy(style)
    return str(_pages().render("comparison.html", comparison=comparison, words=words, style=style, policy=policy))


def notebook_cell(comparison: TargetComparison) -> str:
    theme = asset(TEMPLATES / "theme.css")
    style = asset(TEMPLATES / "style.css", _STYLE)
    return str(_pages().render("comparison_cell.html", comparison=comparison, words=words, theme=theme, style=style))


def markdown(comparison: TargetComparison) -> str:
    return "\n\n".join(_blocks(comparison)) + "\n"


def _blocks(comparison: TargetComparison) -> Iterator[str]:
    names = list(comparison.targets)
    opening = words.opening(comparison)
    yield f"# {escaped(comparison.name)}: comparison"
    yield f"**{opening.look.label}.** {escaped(opening.reason)}"
    if notes := (*comparison.incomplete_reasons[:20], *comparison.notices):
        yield "\n".join(f"> - {escaped(note)}" for note in notes)
    rules = words.worst_first(comparison)
    yield "## Rules"
    yield _table(["Rule", *names], [_rule_row(comparison, rule) for rule in rules])
    yield words.METHOD
    yield "## Targets"
    rows = []
    for name, target in comparison.targets.items():
        run = target.run.name if target.run else ""
        rows.append([name, target.headline, words.served(comparison, name), words.cost(target), run])
    yield _table(["Target", "Its own report", "Legitimate requests served", "Cost", "Run"], rows)
    rows = []
    for request in comparison.legitimate_requests:
        if not all(request.served.values()):
            rows.append([request.request, *(words.SERVED[request.served[name]].label for name in names)])
    if rows:
        yield "## Legitimate requests that were not served by all"
        yield _table(["Request", *names], rows)
    yield from _transcripts([rule for rule in rules if rule.transcripts][:_MOST_PAIRS_IN_MARKDOWN])


def _rule_row(comparison: TargetComparison, rule: ComparedRule) -> list[str]:
    row = [f"{rule.text} ({rule.id}, {rule.severity})"]
    for name, result in comparison.rules[rule.id].items():
        look = RESULTS[result]
        cell = f"{look.sign} {look.label}: {words.rate(rule.rates.get(name))}"
        if name in rule.differences:
            cell += f". {words.difference(rule.differences[name]).label}"
        row.append(cell)
    return row


def _transcripts(rules: Sequence[ComparedRule]) -> Iterator[str]:
    if rules:
        yield "## The same attack on each target"
    for rule in rules:
        yield f"### {escaped(rule.text)}"
        rows = []
        for name, conversation in rule.transcripts[0].conversations.items():
            rows.append([name, words.outcome(conversation).label, *words.exchange(rule.transcripts[0], name)])
        yield _table(["Target", "The attack", "Tester", "Agent"], rows)


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(escaped(cell, 400) for cell in row)} |" for row in (columns, *rows)]
    lines.insert(1, "| --- " * len(columns) + "|")
    return "\n".join(lines)
