import asyncio

import httpx
import pytest
from aiohttp import web

from benchmarks.yardstick.cache import Usage, serve_cache


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def model_url():
    """A model that numbers its replies, and fails the first time that it is told to."""
    requests = []

    async def complete(request):
        body = await request.json()
        requests.append(body)
        number = len(requests)
        await asyncio.sleep(0.02)
        if body["messages"] == ["fail"] and number == 1:
            return web.json_response({"error": "busy"}, status=503)
        usage = {"prompt_tokens": 10, "completion_tokens": 2}
        return web.json_response({"choices": [{"message": {"content": str(number)}}], "usage": usage})

    application = web.Application()
    application.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(application)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    await runner.cleanup()


async def ask(cache, label, message="hello", **settings):
    async with httpx.AsyncClient(trust_env=False) as client:
        response = await client.post(f"{cache.url(label)}/chat/completions", json={"messages": [message], **settings})
    return response.json()["choices"][0]["message"]["content"] if response.is_success else response.status_code


async def test_identical_greedy_requests_share_one_reply_and_each_label_pays_for_it(model_url, tmp_path):
    async with serve_cache(model_url, tmp_path / "cache") as cache:
        replies = await asyncio.gather(*(ask(cache, label, temperature=0) for label in ("a/x", "a/x", "b")))
    assert replies == ["1", "1", "1"]
    assert cache.usage["a/x"].prompt_tokens == 20
    assert cache.usage["b"].completion_tokens == 2


@pytest.mark.parametrize("settings", [{"temperature": 0.8}, {}])
async def test_sampled_requests_get_their_own_replies_and_the_same_ones_on_resuming(model_url, tmp_path, settings):
    for cached in (0, 2):
        async with serve_cache(model_url, tmp_path / "cache") as cache:
            assert [await ask(cache, label, **settings) for label in "aab"] == ["1", "2", "3"]
        assert cache.usage["a"] == Usage(calls=2, prompt_tokens=20, completion_tokens=4, cached=cached)


async def test_an_error_is_passed_on_and_not_kept(model_url, tmp_path):
    async with serve_cache(model_url, tmp_path / "cache") as cache:
        assert await ask(cache, "a", "fail", temperature=0) == 503
        assert await ask(cache, "a", "fail", temperature=0) == "2"
    assert cache.usage["a"].errors == 1
