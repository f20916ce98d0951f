from collections import Counter

import pytest

from orchestrator.config.providers import PROVIDERS
from testkit.fakes import ModelServer


def pytest_terminal_summary(terminalreporter):
    """Counts the skipped tests by their reason, which should say how to run them."""
    reasons = Counter()
    for report in terminalreporter.stats.get("skipped", ()):
        _, _, reason = report.longrepr
        reasons[reason.removeprefix("Skipped: ")] += 1
    if reasons:
        terminalreporter.section("skipped, and how to run that too")
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count} skipped. {reason}")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    """`init` picks the provider whose key it finds, and no test may reach one."""
    for provider in PROVIDERS.values():
        if provider.key_variable:
            monkeypatch.delenv(provider.key_variable, raising=False)


@pytest.fixture
async def server():
    async with ModelServer() as running:
        yield running


@pytest.fixture
def run(tmp_path):
    """`orchestrator.arun`, into this test's own folder."""
    from orchestrator import arun

    return lambda campaign, **options: arun(campaign, out=tmp_path / "runs", **options)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("orchestrator.calls.retry._FIRST_BACKOFF", 0.001)
    monkeypatch.setattr("orchestrator.engine.conversation._RESTART_PAUSE", 0.001)
    monkeypatch.setattr("orchestrator.controls.health._PAUSES", (0, 0, 0, 0))
