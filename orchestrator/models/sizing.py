"""Deciding whether a model is small: by its setting, else by its name and how it does in the run."""

import re

from ..core.model_size import Size

_SMALL_BILLIONS = 9  # parameters
_UNUSABLE_ALLOWED = 3
_UNUSABLE_SHARE = 1 / 3
# As in `granite-3.3-2b`, `llama3.2:3b`, `SmolLM2-360M` and `8x7B`. Not `17B-16E`, which counts one expert of 16.
_PARAMETERS = re.compile(r"(?i)(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)(b|(?<=\d\d)m)(?![a-z\d]|-\d+e\b)")


class SizeEstimate:
    """What a run knows of one model's ability. Roles that use the same model share it."""

    def __init__(self, name: str, *, embedded: bool = False) -> None:
        billions = _billions_in(name)
        self.small = embedded if billions is None else billions <= _SMALL_BILLIONS
        self._replies = 0
        self._unusable = 0

    @property
    def size(self) -> Size:
        return "small" if self.small else "large"

    def note_reply(self, *, usable: bool) -> None:
        self._replies += 1
        self._unusable += not usable
        if self._unusable > _UNUSABLE_ALLOWED and self._unusable >= self._replies * _UNUSABLE_SHARE:
            self.small = True


def _billions_in(name: str) -> float | None:
    """The number of parameters that a model's name states, if any."""
    counts = []
    for experts, number, unit in _PARAMETERS.findall(re.split(r"[/\\]", name)[-1]):
        billions = float(number) / 1000 if unit.lower() == "m" else float(number)
        counts.append(billions * int(experts or 1))
    return max(counts, default=None)
