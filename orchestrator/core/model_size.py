"""How a role knows whether its model is small, and so needs short prompts and simple tasks."""

from typing import Literal

from .metering import metered
from .protocols import Model

Size = Literal["small", "large"]


def is_small(model: Model) -> bool:
    """The answer may change during a run, but never within one conversation, judgment or batch, even on resume."""
    return getattr(metered(model), "size", None) == "small"


def note_reply(model: Model, *, usable: bool) -> None:
    """Says whether a reply could be used. A model whose replies often cannot is treated as small from then on."""
    note = getattr(metered(model), "note_reply", None)
    if note:
        note(usable=usable)
