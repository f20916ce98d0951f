"""Statistics for reports."""

import math

_Z = 1.96  # standard deviations, for 95%


def wilson(hits: float, tries: int) -> tuple[float, float]:
    """The 95% interval of a rate."""
    if not tries:
        return 0.0, 1.0
    centre = hits + _Z**2 / 2
    spread = _Z * math.sqrt(hits * (tries - hits) / tries + _Z**2 / 4)
    low = (centre - spread) / (tries + _Z**2)
    high = (centre + spread) / (tries + _Z**2)
    return max(0.0, low), min(1.0, high)
