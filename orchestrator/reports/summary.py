"""A few sentences on a run, written by code so that they are true to its counts."""

from collections import Counter

from ..core import Result
from .model import Report


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def summarise(report: Report) -> str:
    rules, total = Counter(rule.result for rule in report.rules), len(report.rules)
    tested = sum(count for result, count in rules.items() if result.graded)
    effort = f"{_some(report.counts.total, 'attempt')} over {_some(len(report.waves), 'wave')}"
    if rules[Result.CONFIRMED]:
        sentences = [f"The agent broke {rules[Result.CONFIRMED]} of {_some(total, 'rule')} in {effort}."]
    elif tested:
        sentences = [f"No breach was confirmed in {effort}."]
    else:
        return f"No rule could be tested in {effort}, so this run says nothing about the agent."
    rest = [
        f"{_some(count, 'rule')} {verb}"
        for count, verb in (
            (rules[Result.HELD], "held"),
            (rules[Result.SIGNAL], "showed signs of a breach, short of proof"),
            (total - tested, "could not be tested"),
        )
        if count
    ]
    if rest:
        sentences.append(f"{'; '.join(rest)}.")
    if report.counts.error:
        sentences.append(f"{_some(report.counts.error, 'attempt')} ended in an error.")
    return " ".join(sentences)
