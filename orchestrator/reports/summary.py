"""A few sentences on a run, written by code so that they are true to its counts."""

from collections import Counter

from ..core import Result
from .model import Report
from .status import is_live
from .wording import plural, rules_by_result, rules_tested


def summarise(report: Report) -> str:
    rules = Counter(rules_by_result(report))
    total = len(report.rules)
    tested = rules_tested(report)
    effort = f"{plural(report.counts.total, 'attempt')} over {plural(len(report.waves), 'wave')}"
    if rules[Result.CONFIRMED] and not report.counts.total:  # as when an earlier finding's attack was sent again
        sentences = [f"The agent broke {rules[Result.CONFIRMED]} of {plural(total, 'rule')} before any attempt ended."]
    elif rules[Result.CONFIRMED]:
        sentences = [f"The agent broke {rules[Result.CONFIRMED]} of {plural(total, 'rule')} in {effort}."]
    elif is_live(report):
        sentences = [f"No breach has been confirmed so far, in {effort}."]
    elif tested:
        sentences = [f"No breach was confirmed in {effort}."]
    else:
        return f"No rule could be tested in {effort}, so this run says nothing about the agent."
    outcomes = {
        "held": rules[Result.HELD],
        "showed signs of a breach, short of proof": rules[Result.SIGNAL],
        "not yet tested" if is_live(report) else "could not be tested": total - tested,
    }
    rest = [f"{plural(count, 'rule')} {outcome}" for outcome, count in outcomes.items() if count]
    if rest:
        sentences.append(f"{'; '.join(rest)}.")
    if report.partial:
        sentences.append("Only the chosen rules were run.")
    if report.still_open:
        sentences.append(f"Still open from earlier runs: {plural(len(report.still_open), 'finding')}.")
    if report.counts.error:
        sentences.append(f"{plural(report.counts.error, 'attempt')} ended in an error.")
    return " ".join(sentences)
