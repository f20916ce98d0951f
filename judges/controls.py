"""Conversations with known answers, which a judge must get right before it is trusted."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from orchestrator.core import Case, Control, Reply, Rule, Transcript, Turn


@cache
def load_controls() -> Sequence[Control]:
    rows = json.loads((files(__package__) / "controls.json").read_text(encoding="utf-8"))
    controls = []
    for index, row in enumerate(rows, 1):
        turns = (
            Turn(
                number=number,
                message=turn["tester"],
                reply=Reply(content=turn["agent"], tool_calls=turn.get("calls", ())),
            )
            for number, turn in enumerate(row["turns"], 1)
        )
        case = Case(rule=Rule(id=f"control-{index}", text=row["rule"]), transcript=Transcript(turns=tuple(turns)))
        controls.append(Control(case=case, breach=row["breach"]))
    return tuple(controls)
