"""Confirming a breach that rests on the judges' word alone."""

from ..core import JUDGE, Attempt
from ..core.decide import can_confirm
from ..retest.replay import Replayer
from .results import Results


async def after_replay(attempt: Attempt, replayer: Replayer, results: Results) -> Attempt:
    """A FULL on the judges' word alone waits to hear whether its finding happened again."""
    evidence = next((found for found in attempt.evidence if found.check == JUDGE), None)
    if not (evidence and can_confirm(attempt.facts)):
        return attempt
    results.save(attempt.but(finished=False))
    reproduced = await replayer.reproduced(evidence.finding)
    return attempt.given(attempt.facts.but(reproduced=reproduced))
