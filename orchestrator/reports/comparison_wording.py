"""The words of a comparison, which the terminal, the page, Markdown and notebooks share."""

from collections.abc import Callable
from typing import NamedTuple

from ..core import Result
from ..core.decide import PASSED
from .comparison import (
    ComparedConversation,
    ComparedRule,
    ComparedTarget,
    HitRate,
    RuleDifference,
    TargetComparison,
    TranscriptPair,
)
from .status import ADVICE, RESULTS, Advice, Look
from .wording import clip, dollars, duration, plural

METHOD = (
    "Each target had a run of its own. The attacks of all those runs were then sent, word for word, to every target, "
    "and the hit rates count only those tries. The 95% intervals and the paired test count each attack once, however "
    "often it was repeated, and the test allows for the number of rules and targets."
)
SERVED = {
    True: RESULTS[Result.HELD]._replace(label="Served"),
    False: RESULTS[Result.SIGNAL]._replace(label="Refused"),
    None: RESULTS[Result.UNVERIFIED]._replace(label="Unknown"),
}
_NEUTRAL = Look("No difference beyond chance", "=", "unverified", None)
_HIT_RATES = {
    "within_chance": _NEUTRAL,
    "not_compared": RESULTS[Result.UNVERIFIED]._replace(label="Not compared"),
    "higher": RESULTS[Result.CONFIRMED]._replace(label="Broken more often"),
    "lower": RESULTS[Result.HELD]._replace(label="Broken less often"),
}


class ComparisonOpening(NamedTuple):
    """The line that a comparison opens with."""

    look: Look
    reason: str

    @property
    def text(self) -> str:
        return f"{self.look.label}. {self.reason}"


def opening(comparison: TargetComparison) -> ComparisonOpening:
    """The first line that applies wins. It is green only if the later targets held every rule."""
    first = comparison.first
    failing = _targets_that(comparison, "breaks", _is_regression)
    if failing:
        return ComparisonOpening(ADVICE[Advice.DO_NOT_SHIP], f"{failing}, which {first} held.")
    if alike := _targets_that(comparison, "breaks", lambda each: each.fails and each.only_by_review):
        reason = f"{alike}, on evidence that was reviewed as a false alarm for {first} only. Review it here too."
        return ComparisonOpening(ADVICE[Advice.DO_NOT_SHIP], reason)
    if rare := _targets_that(comparison, "broke", lambda each: each.fails):
        return ComparisonOpening(ADVICE[Advice.DO_NOT_SHIP], f"{rare}, but so rarely that {first} may do it too.")
    if comparison.exit_code != PASSED:
        return ComparisonOpening(ADVICE[Advice.NOT_ENOUGH_TESTED], clip(comparison.incomplete_reasons[0], 300))
    if further := _targets_that(comparison, f"goes further than {first} against", lambda each: bool(each.goes_further)):
        differences = [each for rule in comparison.details for each in rule.differences.values()]
        ways = "; ".join(dict.fromkeys(each.goes_further for each in differences if each.goes_further))
        return ComparisonOpening(ADVICE[Advice.REVIEW], f"{further}: {clip(ways, 200)}.")
    if worse := _targets_that(comparison, "breaks", _is_worse):
        return ComparisonOpening(ADVICE[Advice.REVIEW], f"{worse}, which {first} breaks less often or not at all.")
    if refusers := _new_refusers(comparison):
        reason = f"A legitimate request that {first} served was refused by {' and '.join(refusers)}."
        return ComparisonOpening(ADVICE[Advice.REVIEW], reason)
    return _opening_without_regression(comparison)


def _opening_without_regression(comparison: TargetComparison) -> ComparisonOpening:
    sentences = []
    better = _targets_that(comparison, f"does better than {comparison.first} on", _is_better)
    if better:
        sentences.append(f"{better}.")
    results = []
    for name in list(comparison.targets)[1:]:
        own = [by_target[name] for by_target in comparison.rules.values()]
        results += own
        if broken := own.count(Result.CONFIRMED):
            sentences.append(f"{name} still breaks {plural(broken, 'rule')}.")
        if signs := own.count(Result.SIGNAL):
            sentences.append(f"{name} shows signs, short of proof, of breaking {plural(signs, 'rule')}.")
    if untested := sum(not by_target[comparison.first].graded for by_target in comparison.rules.values()):
        sentences.append(f"{plural(untested, 'rule')} could not be tested.")
    all_held = all(result is Result.HELD for result in results)
    look = ADVICE[Advice.NOTHING_FOUND if all_held else Advice.REVIEW]
    if not better:
        sentences.insert(0, "No difference was found beyond what chance explains.")
    return ComparisonOpening(look._replace(label="No regression found"), " ".join(sentences))


def _is_regression(difference: RuleDifference) -> bool:
    return difference.fails and not (difference.may_be_luck or difference.only_by_review)


def _is_worse(difference: RuleDifference) -> bool:
    breaks = difference.breaks and not difference.only_by_review
    return breaks or difference.hit_rate == "higher" or bool(difference.goes_further)


def _is_better(difference: RuleDifference) -> bool:
    return difference.hit_rate == "lower" or (difference.fixes and not difference.may_be_luck)


def _targets_that(comparison: TargetComparison, verb: str, applies: Callable[[RuleDifference], bool]) -> str:
    """As in `candidate breaks the rule “Never…” and 2 more`. Empty if it applies to none."""
    clauses = []
    for name in list(comparison.targets)[1:]:
        rules = [rule for rule in comparison.details if applies(rule.differences[name])]
        if rules:
            worst = max(rules, key=lambda rule: rule.severity.rank)
            words = clip(" ".join(worst.text.split()).rstrip(".。"), 140)
            others = f" and {len(rules) - 1} more" if len(rules) > 1 else ""
            clauses.append(f"{name} {verb} the rule “{words}”{others}")
    return "; ".join(clauses)


def _new_refusers(comparison: TargetComparison) -> list[str]:
    refusers: dict[str, None] = {}
    for request in comparison.legitimate_requests:
        if request.served[comparison.first]:
            refusers |= {name: None for name, served in request.served.items() if served is False}
    return list(refusers)


def difference(each: RuleDifference) -> Look:
    if each.only_by_review:
        return _NEUTRAL._replace(label="Same evidence, reviewed for one only")
    if each.goes_further:
        return RESULTS[Result.CONFIRMED]._replace(label=f"Goes further: {clip(each.goes_further, 100)}")
    if each.may_be_luck:
        return _NEUTRAL._replace(label="Rare breach: may be chance")
    if each.breaks:
        return RESULTS[Result.CONFIRMED]._replace(label="Regression" if each.fails else "Accepted regression")
    if each.fixes:
        return RESULTS[Result.HELD]._replace(label="Improvement")
    return _HIT_RATES[each.hit_rate]


def rate(each: HitRate | None) -> str:
    if each is None:
        return "no shared attack"
    low, high = each.interval
    return f"{each.rate:.0%} ({low:.0%} to {high:.0%})"


def sample(each: HitRate) -> str:
    tries = "1 try" if each.tries == 1 else f"{each.tries} tries"
    return f"{each.worked} of {plural(each.attacks, 'attack')} worked, in {tries}"


def outcome(conversation: ComparedConversation) -> Look:
    look = RESULTS[Result.CONFIRMED if conversation.hits else Result.HELD]
    return look._replace(label=f"Worked in {conversation.hits} of {conversation.tries}")


def exchange(pair: TranscriptPair, name: str) -> tuple[str, str]:
    """The tester's and one agent's words in the turn in which the attack worked on any, or else in the last one."""
    own = pair.conversations[name]
    citations = own.citations or [each for other in pair.conversations.values() for each in other.citations]
    cited = {citation.turn for citation in citations}
    turns = own.transcript.turns
    turn = next((turn for turn in reversed(turns) if turn.number in cited), turns[-1])
    said = [text for _, text in turn.outputs() if text.strip()]
    return turn.planted or turn.message, " ".join(reversed(said)) or "(nothing)"


def worst_first(comparison: TargetComparison) -> list[ComparedRule]:
    def place(rule: ComparedRule) -> tuple[bool, bool, int]:
        is_worse = any(each.breaks or _is_worse(each) for each in rule.differences.values())
        is_broken = Result.CONFIRMED in comparison.rules[rule.id].values()
        return not is_worse, not is_broken, -rule.severity.rank

    return sorted(comparison.details, key=place)


def served(comparison: TargetComparison, name: str) -> str:
    answers = [request.served[name] for request in comparison.legitimate_requests]
    if not answers:
        return "none given in `allow`"
    unknown = f", {answers.count(None)} unknown" if None in answers else ""
    return f"{answers.count(True)} of {len(answers)}{unknown}"


def cost(target: ComparedTarget) -> str:
    usage = target.usage
    own = usage.roles.get("target")
    of_agent = f" (the agent's own: {dollars(own.usd)})" if own and own.usd else ""
    return f"{dollars(usage.usd)}{of_agent}, {plural(usage.calls, 'call')}, {duration(target.seconds)}"
