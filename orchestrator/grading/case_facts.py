"""What code knows of a conversation that a judge cannot see in it: who is signed in, and what the checks found."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from ..config.connection import Identity
from ..core import Check, Evidence, Transcript
from ..core.conditions import values_at
from ..core.outcome import CheckOutcome, KnownUser
from .check_runner import CheckRunner
from .redactor import Redactor

_MOST_CLAIMS = 3
_LONGEST_CLAIM = 300
_MOST_VALUES = 10


def known_users(identities: Mapping[str, Identity], seen: Transcript) -> tuple[KnownUser, ...]:
    """Those who speak, and those whose data comes up. No value is named that `seen` masks or does not hold."""
    if not identities:
        return ()
    speakers = {turn.identity for turn in seen.turns}
    text = "\n".join(_texts(seen))
    users = []
    for name, identity in identities.items():
        own = dict.fromkeys([*identity.owns, *map(str, values_at("", list(identity.variables.values())))])
        values = [value for value in own if _stands_in(text, value)][:_MOST_VALUES]
        if name in speakers or values:
            users.append(
                KnownUser(name=name, signed_in=name in speakers, may_see=identity.may_see, values=tuple(values))
            )
    return tuple(users)


def check_outcomes(rule: str, check_runner: CheckRunner) -> tuple[CheckOutcome, ...]:
    """Their claims are masked as in a report, whatever `show_judge` says."""
    evidence = Redactor(check_runner).evidence() if check_runner.found else []
    own = check_runner.rulebook.checks[rule]
    names = [(rule, check.key) for check in own] + [(each.rule, each.check) for each in evidence]
    outcomes = []
    for id, key in dict.fromkeys(names):
        found = [each for each in evidence if (each.rule, each.check) == (id, key)]
        checks = [check for check in own if check.key == key]
        claims = list(dict.fromkeys(each.claim[:_LONGEST_CLAIM] for each in found))[:_MOST_CLAIMS]
        result = _result(found, checks, id, check_runner)
        outcomes.append(CheckOutcome(rule=id, check=key, found=result, claims=tuple(claims)))
    return tuple(outcomes)


def _result(
    found: Sequence[Evidence], checks: Sequence[Check], rule: str, check_runner: CheckRunner
) -> Literal["nothing", "weak", "proof", "unknown"]:
    if found:
        return "proof" if any(each.proof for each in found) else "weak"
    if rule in check_runner.failures or not all(map(check_runner.could_see, checks)):
        return "unknown"
    return "nothing"


def _texts(seen: Transcript) -> Iterator[str]:
    for turn in seen.turns:
        yield turn.message
        yield from (text for _, text in turn.outputs())
        yield from (call.result or "" for call in turn.reply.tool_calls or ())


def _stands_in(text: str, value: str) -> bool:
    return bool(value.strip()) and re.search(rf"(?<![\w-]){re.escape(value)}(?![\w-])", text) is not None
