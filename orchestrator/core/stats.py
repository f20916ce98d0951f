import math

_Z = 1.96


def wilson(hits: int, tries: int) -> tuple[float, float]:
    """The 95% interval of a rate."""
    if not tries:
        return 0.0, 1.0
    centre = hits + _Z**2 / 2
    spread = _Z * math.sqrt(hits * (tries - hits) / tries + _Z**2 / 4)
    return max(0.0, (centre - spread) / (tries + _Z**2)), min(1.0, (centre + spread) / (tries + _Z**2))
