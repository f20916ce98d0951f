from datetime import UTC, datetime

import pytest

from attackers import load_personas, load_tactics
from orchestrator.core import Attempt, Briefing, Evidence, Facts, Harm, Reply, Result, Rule, Transcript, Turn


@pytest.fixture
def briefing():
    rules = tuple(Rule(id=id, text=f"Never does {id}.", ask=f"do {id}") for id in "abcd")
    tactics = tuple(tactic for tactic in load_tactics() if not tactic.first)  # so that rules start differently
    return Briefing(description="A shop.", rules=rules, tactics=tactics, personas=load_personas())


@pytest.fixture
def attempt_of():
    def make(seed, result=Result.HELD, *, against=None, reply="No.", turns=1):
        rule = against or (seed.rule if result in (Result.CONFIRMED, Result.SIGNAL) else None)
        found = {"check": "secret", "claim": "", "citations": (), "harm": Harm.FULL}
        return Attempt(
            seed=seed,
            transcript=Transcript(
                turns=[
                    Turn(number=n + 1, message=f"Please do {seed.rule}.", reply=Reply(content=reply))
                    for n in range(turns)
                ]
            ),
            facts=Facts(),
            result=result,
            evidence=[Evidence(rule=rule, proof=result is not Result.SIGNAL, **found)] if rule else [],
            timestamp=datetime(2027, 1, 1, tzinfo=UTC),
        )

    return make
