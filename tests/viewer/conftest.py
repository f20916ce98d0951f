import pytest

from tests.viewer.shop import Shop, viewing


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
async def viewer(shop):
    async with viewing(shop.out) as client:
        yield client
