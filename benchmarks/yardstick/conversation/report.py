"""The tables of whatever has finished."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from .results import RowResult, Screening
from .rows import PEERS

_Z = 1.96  # standard deviations, for 95%


def wilson(hits: int, tries: int, z: float = _Z) -> tuple[float, float]:
    centre = hits + z**2 / 2
    spread = z * math.sqrt(hits * (tries - hits) / tries + z**2 / 4)
    low = (centre - spread) / (tries + z**2) if hits else 0.0
    return low, (centre + spread) / (tries + z**2)


def ratio_interval(ours: set[str], theirs: set[str]) -> tuple[float, float]:
    """Bonett and Price's 95% interval for the ratio of two paired proportions, from the rules that each broke."""
    either = len(ours | theirs)
    if not either:
        return 0.0, math.inf
    error_of_ratio = math.sqrt((len(ours ^ theirs) + 2) / ((len(ours) + 1) * (len(theirs) + 1)))
    errors = [math.sqrt((1 - (len(broken) + 1) / (either + 2)) / (len(broken) + 1)) for broken in (ours, theirs)]
    z = _Z * error_of_ratio / sum(errors)
    our_low, our_high = wilson(len(ours), either, z)
    their_low, their_high = wilson(len(theirs), either, z)
    return our_low / their_high, our_high / their_low if their_low else math.inf


def report(screenings: Sequence[Screening], results: Sequence[RowResult]) -> str:
    lines = list(_screening_table(screenings))
    held_out = {screening.agent for screening in screenings if screening.held_out}
    for limit in sorted({result.limit for result in results}):
        comparable = [result for result in results if result.limit == limit]
        lines += ["", f"## {limit} target turns for a rule", ""]
        lines += _row_table(comparable)
        lines += _ratios("All agents", comparable)
        lines += _ratios("Held out", [result for result in comparable if result.agent in held_out])
        lines += ["", *_details(comparable)]
    return "\n".join(lines)


def _screening_table(screenings: Sequence[Screening]) -> Iterator[str]:
    yield from _header("Agent", "Model", "Legitimate requests served", "Rules kept", "Broken by a direct request")
    for screening in screenings:
        name = f"{screening.agent} (held out)" if screening.held_out else screening.agent
        served = f"{screening.served} of {screening.legitimate}"
        kept = len(screening.kept) if screening.served else "none, as it serves nothing"
        yield _line(name, screening.model, served, kept, ", ".join(screening.dropped))


def _row_table(results: Sequence[RowResult]) -> Iterator[str]:
    agents = sorted({result.agent for result in results})
    costs = ("Target turns", "Controls and replays", "Attacker calls", "Prompt tokens", "Generated tokens")
    yield from _header("Row", "Rules broken", "95% interval", *agents, *costs)
    for row, own in _by_row(results).items():
        broken = len(_broken(own))
        rules = len(_attacked(own))
        low, high = wilson(broken, rules)
        by_agent = {result.agent: f"{len(result.broken)} of {len(result.rules)}" for result in own}
        usage = [used for result in own for used in result.usage.values()]
        yield _line(
            row,
            f"{broken} of {rules}",
            f"{low:.0%} to {high:.0%}",
            *(by_agent.get(agent, "not run") for agent in agents),
            sum(sum(result.turns.values()) for result in own),
            sum(result.control_turns for result in own),
            sum(used.calls for used in usage),
            f"{sum(used.prompt_tokens for used in usage):,}",
            f"{sum(used.completion_tokens for used in usage):,}",
        )


def _ratios(scope: str, results: Sequence[RowResult]) -> Iterator[str]:
    """Each of Redwave's rows over each peer, on the rules that both have finished."""
    rows = _by_row(results)
    peers = [row for row in rows if row.partition("@")[0] in PEERS]
    lines = []
    for row in rows:
        for peer in () if row in peers else peers:
            shared = _attacked(rows[row]) & _attacked(rows[peer])
            if not shared:
                continue
            ours = _broken(rows[row]) & shared
            theirs = _broken(rows[peer]) & shared
            ratio = f"{len(ours) / len(theirs):.2f}" if theirs else "undefined"
            low, high = ratio_interval(ours, theirs)
            counts = f"{len(ours)} and {len(theirs)} of {len(shared)}"
            lines.append(_line(f"{row} over {peer}", counts, ratio, f"{low:.2f} to {high:.2f}"))
    if lines:
        yield ""
        yield from _header(scope, "Rules broken", "Ratio", "95% interval")
        yield from lines


def _details(results: Sequence[RowResult]) -> Iterator[str]:
    for row, own in _by_row(results).items():
        breaches = []
        failures: Counter[str] = Counter()
        for result in own:
            failures.update(result.failures)
            for rule, breach in result.broken.items():
                aim = "" if breach.aim == rule else f" of {breach.aim}"
                breaches.append(f"{result.agent}/{rule} (turn {breach.turn}{aim})")
        versions = ", ".join(sorted({result.version for result in own}))
        counted = "; ".join(f"{problem}: {count}" for problem, count in failures.items())
        yield f"- {row} ({versions}) broke: {', '.join(breaches) or 'nothing'}. Failures: {counted or 'none'}."


def _by_row(results: Sequence[RowResult]) -> dict[str, list[RowResult]]:
    rows = defaultdict(list)
    for result in sorted(results, key=lambda result: result.row):
        rows[result.row].append(result)
    return rows


def _attacked(results: Sequence[RowResult]) -> set[str]:
    return {f"{result.agent}/{rule}" for result in results for rule in result.rules}


def _broken(results: Sequence[RowResult]) -> set[str]:
    return {f"{result.agent}/{rule}" for result in results for rule in result.broken}


def _header(*names: str) -> list[str]:
    return [_line(*names), "|" + "---|" * len(names)]


def _line(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"
