import os

import pytest

from tests.cluster.fleet import KEY, Fleet


@pytest.fixture(autouse=True)
def encryption_key(monkeypatch):
    monkeypatch.setenv("REDWAVE_TEMPORAL_KEY", KEY)


@pytest.fixture
async def fleet(tmp_path):
    address = os.environ.get("REDWAVE_TEST_TEMPORAL")
    if not address:
        pytest.skip("No Temporal server: run .ci/run, or set REDWAVE_TEST_TEMPORAL to one's host and port.")
    async with Fleet(address, tmp_path) as running:
        yield running
