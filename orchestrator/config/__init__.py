"""The campaign file. Its sections load on first use, so that a command which only reads YAML starts quickly."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .campaign import Campaign, Source, load_campaign

__all__ = ["Campaign", "Source", "load_campaign"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import campaign

    return getattr(campaign, name)
