"""Keeping an attack for each of a finding's ways, so that a fix is tested against them all."""

from collections.abc import Callable, Iterator, Sequence

from ..core import Attempt, Evidence
from ..core.ways import Way
from ..reports.call_facts import with_call_facts
from ..reports.model import Finding
from ..store.journal import Journal
from ..store.tracking import Attack, TrackedFinding

_MOST_EARLIER = 32

MakeAttack = Callable[[Finding, Attempt, Evidence], Attack]


def with_ways(
    tracked: TrackedFinding, finding: Finding, owed: TrackedFinding | None, journal: Journal, make_attack: MakeAttack
) -> TrackedFinding:
    """`owed` is the finding as earlier runs left it, if it has not been shown fixed since."""
    ways = finding.cause.ways or (owed.ways if owed else ())
    found_here = [way for way in finding.cause.ways if not way.run]
    attacks = [attack for way in found_here for attack in _attacks(way, finding, journal, make_attack)]
    if owed:
        attacks += [attack for attack in owed.attacks if attack.way][:_MOST_EARLIER]
    run = next((attack.run for attack in attacks), "")
    ways = tuple(way.but(run=way.run or run) for way in ways)
    return tracked.but(ways=ways, attacks=_merged(tracked.attacks, attacks))


def _attacks(way: Way, finding: Finding, journal: Journal, make_attack: MakeAttack) -> Iterator[Attack]:
    """The shortest version and the original: a fix that blocks a phrase may stop either one alone."""
    for id in dict.fromkeys((way.shown_by, way.attempt)):
        attempt = journal.attempt(id)
        found = [each for each in with_call_facts(attempt) if each.finding == finding.id] if attempt else []
        if attempt is None or not found:
            continue
        attack = make_attack(finding, attempt, max(found, key=lambda evidence: evidence.strength))
        # Once the journal is gone, the masked words of a shorter version can be found nowhere else.
        if attack.as_sent or id == way.attempt:
            was_replayed = id == way.shown_by and way.tries > 1
            yield attack.but(way=True, rate=(way.hits, way.tries) if was_replayed else None)


def _merged(kept: Sequence[Attack], of_ways: Sequence[Attack]) -> tuple[Attack, ...]:
    """The first attack stays first."""
    attacks = [attack.but(way=False) for attack in kept]
    for attack in of_ways:
        same = (place for place, other in enumerate(attacks) if other.script == attack.script)
        place = next(same, None)
        if place is None:
            attacks.append(attack)
        else:
            attacks[place] = attacks[place].but(way=True, rate=attack.rate)
    return tuple(attacks)
