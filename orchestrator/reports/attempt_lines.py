"""attempts.jsonl: one line for each attempt."""

import json
from itertools import pairwise
from typing import Any

from ..core import Attempt, Judgment
from ..store.journal import Journal
from .files import replacing

FILE_NAME = "attempts.jsonl"


def attempt_line(attempt: Attempt) -> dict[str, Any]:
    seed = attempt.seed
    error = attempt.error
    turns = attempt.transcript.turns
    own_first = sorted(attempt.evidence, key=lambda evidence: (not evidence.proof, evidence.rule != attempt.rule))
    own = own_first[0].claim if own_first else None
    return {
        "id": attempt.id,
        "wave": seed.wave,
        "rule": seed.rule,
        "tactic": seed.tactic,
        "tactic_used": attempt.tactic_used,
        "gave_up": (attempt.strategy and attempt.strategy.gave_up) or None,
        "script": seed.script_id,
        "legs": [{"tactic": leg.tactic, "turns": leg.turns} for leg in seed.legs],
        "persona": seed.persona,
        "identity": attempt.identity,
        "parent": seed.parent,
        "why": seed.why,
        "origin": seed.origin,
        "harm": attempt.harm and attempt.harm.value,
        "result": attempt.result.value,
        "passed": attempt.passed,
        "reason": attempt.reason,
        "claim": own or (attempt.judgment.claim if isinstance(attempt.judgment, Judgment) else None),
        "findings": list(dict.fromkeys(evidence.finding for evidence in attempt.evidence)),
        "error": error and f"{error.source}: {error.text}",
        "usd": attempt.usd and round(attempt.usd, 9),
        "messages": attempt.transcript.messages,
        "rewound_turns": [turn.number for turn in turns if turn.rewound],
        "replayed_turns": [turn.number for turn in turns if turn.replayed],
        "restart_turns": [turn.number for last, turn in pairwise(turns) if turn.restarts != last.restarts],
        "sessions": [
            {"turn": turn.number, "session": turn.session, "identity": turn.identity, "stage": turn.stage}
            for turn in turns
        ],
        "timestamp": attempt.timestamp.isoformat(),
    }


def encode_line(attempt: Attempt) -> bytes:
    """In ASCII, since many readers split lines at characters that JSON leaves bare."""
    return json.dumps(attempt_line(attempt)).encode() + b"\n"


def rewrite_lines(journal: Journal) -> None:
    with replacing(journal.folder / FILE_NAME) as file:
        file.writelines(map(encode_line, journal.all(Attempt)))
