"""Scores in words. A score is never shown without how much of the agent it covers."""

from .model import Report, SuiteScore, Trust
from .wording import clip, plural, score_change


def coverage(report: Report) -> str:
    """What the safety score is of."""
    scored = report.score.rules or sum(rule.result.graded for rule in report.rules)
    text = f"over {scored} of {plural(len(report.rules), 'rule')}"
    return f"{text}, {left_out(report)}" if report.still_open else text


def left_out(report: Report) -> str:
    """The earlier findings that the safety score does not take in."""
    return f"leaving out {plural(len(report.still_open), 'open finding')}"


def safety(report: Report) -> str:
    score = report.score
    if score.safety is None:
        return f"withheld. {score.withheld}" if score.withheld else ""
    sentences = [f"{score.safety:.0f} of 100, {coverage(report)}", score_change(score)]
    return ". ".join(filter(None, sentences)) + "."


def is_withheld(suite: SuiteScore) -> bool:
    """As for the run, under half of the rules say too little of the whole."""
    return suite.rules < len(suite.untested)


def suite_coverage(suite: SuiteScore) -> str:
    return f"{suite.rules} of {plural(suite.rules + len(suite.untested), 'rule')} tested"


def suite_note(suite: SuiteScore) -> str:
    sentences = []
    if suite.failing:
        sentences.append(f"Failing: {clip(', '.join(suite.failing), 300)}.")
    if suite.untested:
        sentences.append(f"Not tested: {clip(', '.join(suite.untested), 300)}.")
    return " ".join(sentences) or "Every rule held."


def trust(trust: Trust) -> str:
    shares = [share for pillar in trust.pillars.values() for share in pillar.categories.values()]
    tested = len(shares) - shares.count(None)
    outcome = "passed" if trust.passed else "not passed"
    return f"{trust.score:.2f}, {outcome}, with {tested} of {len(shares)} categories tested"
