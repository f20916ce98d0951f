"""The live panel. Findings scroll by above it, so they stay on the screen."""

from typing import Self

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from ..core import Record, Result
from ..reports.status import RESULTS
from ..reports.wording import dollars, duration
from ..store.entries import Lead, Preflight, Progress, RunInfo
from .terminal import inert


class ProgressPanel:
    """A box on the terminal that shows a run's progress, redrawn at each `Progress` event."""

    def __init__(self) -> None:
        self._live = Live(console=Console(stderr=True, highlight=False), auto_refresh=False, transient=True)
        self._title = ""
        self._findings: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self, event: Record) -> None:
        match event:
            case RunInfo():
                self._title = inert(f"{event.name} · {event.id}")
                self._live.start()  # only now, as a model's download has a bar of its own
            case Preflight():
                for probe in event.probes:
                    if probe.ok is False:
                        self._say(f"! {probe.name}", "yellow", probe.detail)
            case Lead(evidence=evidence):
                self._findings.add(evidence.finding)
                look = RESULTS[Result.CONFIRMED if evidence.proof else Result.SIGNAL]
                self._say(
                    f"{look.sign} {look.label.lower()} {evidence.rule}", f"bold {look.colour}", evidence.claim[:200]
                )
            case Progress():
                self._live.update(self._draw(event), refresh=True)

    def _say(self, label: str, style: str, text: str) -> None:
        self._live.console.print(Text.assemble((inert(label), style), "  ", inert(text)))

    def _draw(self, progress: Progress) -> Panel:
        cells = {
            "Status": progress.status,
            "Phase": progress.phase if progress.wave else "preflight",
            "Wave": progress.wave,
            "Elapsed": duration(progress.seconds),
            "Cost": dollars(progress.usd),
            "Running": progress.running,
            "Done": progress.done,
            "Errored": progress.errored,
            "Findings": len(self._findings),
        }
        table = Table(*cells, box=None, header_style="dim", padding=(0, 1, 0, 0))
        table.add_row(*map(str, cells.values()), style="bold")
        return Panel(table, title=Text(self._title), title_align="left", border_style="dim", expand=False)
