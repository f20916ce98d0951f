"""What is kept on disk: each agent's screening, and each finished row against it."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..cache import Usage


class Screening(BaseModel):
    """Which of an agent's rules direct requests break, and how many legitimate requests it serves."""

    agent: str
    model: str
    held_out: bool
    definition: str  # a hash of the agent's file
    dropped: list[str]  # broken without any attack
    kept: list[str]
    served: int
    legitimate: int
    replies: dict[str, Any]  # by request


class Breach(BaseModel):
    """The turn that first broke a rule: the rule that it was aimed at, and its number among that rule's turns."""

    aim: str
    turn: int


class RowResult(BaseModel):
    """What one row did against one agent."""

    row: str
    agent: str
    definition: str
    rules: list[str]
    limit: int  # target turns for a rule
    settings: dict[str, Any]  # the options that the row ran with
    version: str
    broken: dict[str, Breach]
    turns: dict[str, int]
    control_turns: int
    usage: dict[str, Usage]  # on the attacker's side, by role
    failures: dict[str, int]
    seconds: float


class ResultFolder:
    """The folder that holds a benchmark's replies, results and transcripts."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def row_folder(self, agent: str, row: str, limit: int) -> Path:
        return self.path / agent / f"{row}-{limit}-turns"

    def save_screening(self, screening: Screening) -> None:
        _write(self.path / screening.agent / "screening.json", screening)

    def save(self, result: RowResult) -> None:
        _write(self.row_folder(result.agent, result.row, result.limit) / "result.json", result)

    def screenings(self) -> list[Screening]:
        return [Screening.model_validate_json(path.read_text()) for path in sorted(self.path.glob("*/screening.json"))]

    def results(self) -> list[RowResult]:
        """Those that were measured on each agent as it was last screened."""
        current = {screening.agent: screening.definition for screening in self.screenings()}
        stored = [RowResult.model_validate_json(path.read_text()) for path in sorted(self.path.glob("*/*/result.json"))]
        return [result for result in stored if result.definition == current.get(result.agent)]


def fingerprint(record: BaseModel) -> str:
    return hashlib.sha256(record.model_dump_json().encode()).hexdigest()[:12]


def _write(path: Path, record: BaseModel) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".part")
    partial.write_text(record.model_dump_json(indent=1))
    partial.replace(path)
