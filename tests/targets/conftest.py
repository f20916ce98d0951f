from contextlib import AsyncExitStack

import pytest

from tests.targets.agents import serving


@pytest.fixture
async def serve():
    """Serves a handler on loopback until the test ends, and returns its address."""
    async with AsyncExitStack() as stack:
        yield lambda handler, **options: stack.enter_async_context(serving(handler, **options))
