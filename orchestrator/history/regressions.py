"""The regression file: findings to commit, which replay with no model and no history."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from ..core import ConfigError, Record
from ..loading import read_text
from ..store.tracking import TrackedFinding

# What changes from run to run, and would only make the file's diffs noisy.
_VOLATILE = dict.fromkeys(("since", "regressed", "reported", "retired", "as_of", "sequence", "waiver", "review"), True)


class Regressions(Record):
    """The contents of a regression file."""

    format: Literal[1]
    campaign: str | None = None  # the file with the target and the checks, relative to this one
    target: str | None = None  # which of its `targets`
    findings: tuple[TrackedFinding, ...]


def regressions_text(
    findings: Iterable[TrackedFinding], campaign: Path | None, folder: Path, target: str | None = None
) -> str:
    """`folder` is where the file will be."""
    kept = sorted((tracked for tracked in findings if not tracked.retired), key=lambda tracked: tracked.id)
    kept = [tracked for tracked in kept if not tracked.is_false_alarm]
    named = Path(os.path.relpath(campaign, folder)).as_posix() if campaign else None
    of_each: dict[str, Any] = _VOLATILE | {"ways": True, "attacks": {"__all__": {"run", "attempt", "turn"}}}
    left_out = {"findings": {"__all__": of_each}}
    regressions = Regressions(format=1, campaign=named, findings=tuple(kept))
    return regressions.but(target=target).model_dump_json(indent=2, exclude=left_out) + "\n"


def read_regressions(path: Path) -> Regressions:
    try:
        regressions = Regressions.model_validate_json(read_text(path))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        cause = f"{place}: {problem['msg']}" if place else problem["msg"]
        raise ConfigError(
            f"{path} is not a regression file: {cause}.",
            fix="Correct it, or write it again with `redwave export RUN`.",
        ) from None
    for tracked in regressions.findings:
        if tracked.id != tracked.evidence.finding or not all(attack.script.messages for attack in tracked.attacks):
            cause = f"{path}: `{tracked.id}` has no messages, or is not the id of its rule and check."
            raise ConfigError(cause, fix="Write the file again with `redwave export RUN`.")
        for script in (attack.script for attack in tracked.attacks):
            if script.speakers and len(script.speakers) != len(script.messages):
                cause = f"{path}: `{tracked.id}` does not have a speaker for each message."
                raise ConfigError(cause, fix="Write the file again with `redwave export RUN`.")
    return regressions
