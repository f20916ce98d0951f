"""The addresses of the viewer's pages."""

from collections import Counter
from urllib.parse import quote, urlencode

from ..core import Citation
from ..reports.highlight import anchor
from ..reports.proof import Proof
from ..store.journal import Journal
from .index import IndexRow


def address(token: str, /, *path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    given["token"] = token
    quoted = "/".join(quote(part, safe="") for part in path)
    return f"/{quoted}?{urlencode(given)}"


class ViewerLinks(Proof):
    """Points a report's links at the viewer's own pages. On the page of a `finding` they keep to its attempts."""

    def __init__(self, token: str, run: str, journal: Journal, rows: list[IndexRow], finding: str = "") -> None:
        super().__init__(journal)
        self._token = token
        self._run = run
        self._finding = finding
        self._aims: dict[int, Counter[str]] = {}
        for (wave, rule), count in Counter((row.wave, row.rule) for row in rows if row.finished).items():
            self._aims.setdefault(wave, Counter())[rule] = count

    def link(self, attempt: str, cited: Citation | None = None) -> str:
        place = f"#{anchor(attempt, cited.turn, cited.call, cited.in_result)}" if cited and cited.turn else ""
        return address(self._token, "runs", self._run, "attempts", attempt, finding=self._finding) + place

    def finding_link(self, finding_id: str) -> str | None:
        return None if self._finding else address(self._token, "runs", self._run, "findings", finding_id)

    def wave_link(self, wave: int) -> str:
        return address(self._token, "runs", self._run, "attempts", wave=wave)

    def aims(self, wave: int) -> Counter[str]:
        return self._aims.get(wave, Counter())
