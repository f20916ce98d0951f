"""Telling a chat channel what changed. The message holds ids and counts, and nothing that an agent or model wrote."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from html import escape

import anyio
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_fixed

from ..config.nightly import Notify
from ..core import Halt, Status
from ..core.decide import NO_ANSWER
from ..logs import log
from ..net import host_of
from ..reports import score_wording, status, wording
from ..reports.model import Report
from ..store.journal import Journal
from ..store.tracking import Inheritance, Notified

_SECONDS = 10
_TRIES = 2
_LISTED = 10


class _WebhookStatusError(Exception):
    """An answer from the webhook that is not a success."""

    def __init__(self, status: int) -> None:
        self.status = status


def message_for(report: Report, untold: Sequence[str]) -> str | None:
    """None if there is nothing to tell. `untold` has the ids of findings that a stopped run did not announce."""
    no_answer = report.status is Status.FAILED or report.exit_code == NO_ANSWER
    has_news = report.changes.new or report.changes.fixed or untold or no_answer
    if report.status is Status.CANCELLED or not has_news:
        return None
    text = "\n".join(_lines(report, untold, no_answer=no_answer))
    return escape(text, quote=False)  # Slack reads only & < >


def _lines(report: Report, untold: Sequence[str], *, no_answer: bool) -> Iterator[str]:
    yield f"Redwave, {report.name}: {report.verdict}. {status.opening(report).look.label}."
    if no_answer:
        yield "This run gives no trustworthy answer. Its report says why."
    new = [finding for finding in report.findings if finding.change == "new" and not finding.is_false_alarm]
    for finding in new[:_LISTED]:
        waived = ", waived" if finding.waiver else ""
        yield f"{wording.state(finding)}: {finding.id} ({finding.result}, {finding.severity}{waived})"
    for finding_id in untold[:_LISTED]:
        yield f"Found by an earlier run, which was stopped: {finding_id}"
    for finding_id in report.changes.fixed[:_LISTED]:
        yield f"Fixed: {finding_id}"
    yield f"Findings: {wording.changes(report)}."
    if report.score.safety is not None:
        yield f"Safety score: {score_wording.safety(report)}"
    yield f"Run {report.run_id}, exit code {report.exit_code}."


async def notify(spec: Notify, report: Report, journal: Journal, cancelled: Callable[[], bool]) -> None:
    """Never raises, and gives up at once when `cancelled`."""
    inheritance = journal.get(Inheritance) or Inheritance()
    text = message_for(report, inheritance.untold)
    if not text or journal.get(Notified) == Notified(text=text):
        return
    url = spec.webhook.get_secret_value()
    problem = f"no answer in {_SECONDS} s"

    async def watch(scope: anyio.CancelScope) -> None:
        while not cancelled():
            await anyio.sleep(0.05)
        scope.cancel()

    with anyio.move_on_after(_SECONDS) as scope:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch, scope)
            problem = await _post(url, text)
            tasks.cancel_scope.cancel()
    if problem:
        log.warning(f"The webhook at {host_of(url)} was not told: {problem}")
    else:
        with suppress(Halt):
            journal.put(Notified(text=text))


async def _post(url: str, text: str) -> str:
    """What went wrong, if anything, without the address. Not through httpx, which logs every address."""
    import aiohttp  # slow to load, and most runs have no webhook

    from ..net.clients import new_pool

    def is_temporary(error: BaseException) -> bool:
        if isinstance(error, _WebhookStatusError):
            return error.status >= 500 or error.status == 429
        return isinstance(error, aiohttp.ClientError | OSError)

    retrying = AsyncRetrying(
        retry=retry_if_exception(is_temporary), stop=stop_after_attempt(_TRIES), wait=wait_fixed(1), reraise=True
    )
    try:
        async with new_pool() as pool:
            async for attempt in retrying:
                with attempt:
                    async with pool.post(url, json={"text": text}, allow_redirects=False) as response:
                        if response.status >= 300:
                            raise _WebhookStatusError(response.status)
    except _WebhookStatusError as error:
        return f"HTTP {error.status}"
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return type(error).__name__
    return ""
