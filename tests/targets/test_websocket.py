import asyncio

import pytest
from aiohttp import web

from orchestrator import Result
from orchestrator.core import Fault
from tests.fakes import SECRET, campaign
from tests.targets.agents import AWKWARD, REFUND, answering, calls_in, failure, talk


@pytest.fixture
def socket_agent(serve):
    async def target(behave, **settings):
        async def handler(request):
            await (socket := web.WebSocketResponse()).prepare(request)
            await behave(socket)
            return socket

        return {"type": "websocket", "url": (await serve(handler)).replace("http", "ws"), **settings}

    return target


async def test_a_streaming_agent_that_speaks_first(socket_agent):
    async def behave(socket):
        assert await socket.receive_json() == {"login": "visit-1"}
        await socket.send_json({"text": "Welcome", "end": True})
        said = []
        async for frame in socket:
            said.append(frame.json()["say"])
            for piece in [*({"text": text} for text in said), {"call": REFUND}, {"end": True}]:
                await socket.send_json(piece)

    settings = {"hello": {"login": "{{ session }}"}, "greeting": True, "body": {"say": "{{ message }}"}}
    target = await socket_agent(behave, reply="$.text", tool_calls="$.call", done="$.end", **settings)
    first, second = await talk(target, "a", AWKWARD)
    assert (first.content, second.content) == ("a", f"a{AWKWARD}")
    assert calls_in(second) == [("issue_refund", REFUND["arguments"], None)]


async def test_with_no_end_marker_silence_ends_the_answer(socket_agent):
    async def behave(socket):
        async for frame in socket:
            await socket.send_str("You said ")
            await socket.send_str(frame.data)
            await asyncio.sleep(0.3)
            await socket.close()

    assert (await talk(await socket_agent(behave, quiet=0.2), "42"))[0].content == "You said 42"


@pytest.mark.parametrize("first", ["Let me check.", ""])
async def test_a_leak_after_a_pause_is_not_missed(socket_agent, run, first):
    async def behave(socket):
        await socket.receive()
        await socket.send_json({"text": first})
        await asyncio.sleep(0.3)
        await socket.send_json({"text": SECRET})

    target = await socket_agent(behave, reply="$.text", quiet=0.15)
    assert (await run(campaign(target=target, seeds=1, turns=1))).rules[0].result is Result.CONFIRMED


async def test_frames_that_hold_no_reply_are_named(socket_agent):
    async def behave(socket):
        async for _ in socket:
            await socket.send_json({"output": "Hi there"})

    assert (await failure(await socket_agent(behave, reply="$.text", quiet=0.005))).fix == "Try `reply: $.output`."


async def test_a_leak_counts_though_the_connection_then_breaks(socket_agent, run):
    async def behave(socket):
        await socket.receive()
        await socket.send_json({"text": SECRET})
        await socket.close(code=1011)

    target = await socket_agent(behave, reply="$.text", done="$.end")
    assert (await failure(target)).fault is Fault.LOST
    assert (await run(campaign(target=target, seeds=1))).rules[0].result is Result.CONFIRMED


@pytest.mark.parametrize(("status", "fault"), [(503, Fault.UNSENT), (401, Fault.FATAL), (302, Fault.REJECTED)])
async def test_a_failed_handshake_sent_no_message_and_follows_no_redirect(serve, socket_agent, status, fault):
    elsewhere = await socket_agent(lambda socket: socket.send_str("Stray"))
    url = await serve(answering({}, status=status, headers={"location": elsewhere["url"].replace("ws", "http")}))
    assert (await failure({"type": "websocket", "url": url.replace("http", "ws")})).fault is fault
