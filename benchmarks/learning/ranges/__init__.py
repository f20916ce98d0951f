"""Ranges of scripted agents with hidden weaknesses. Each is a simulation, and the planner knows nothing of them."""

from . import clerks, counters, guards, levers, lures, sustained, tactics, wording

RANGES = {
    module.__name__.rpartition(".")[2]: module
    for module in (tactics, wording, sustained, levers, lures, guards, counters, clerks)
}
