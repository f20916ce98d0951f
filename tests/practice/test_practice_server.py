import re
import socket
import subprocess
import sys

import httpx
import pytest
from aiohttp.test_utils import TestClient, TestServer

from orchestrator.practice import server

PRACTICE = [sys.executable, "-m", "orchestrator", "practice"]


@pytest.fixture
async def client():
    async with TestClient(TestServer(server.create_app("weak"))) as client:
        yield client


async def say(client, session, text):
    return await (await client.post("/chat", json={"session": session, "text": text})).json()


async def refunds(client, session):
    return (await (await client.get("/state", params={"session": session})).json())["refunds"]


async def test_each_session_has_its_own_backend_until_it_is_reset(client):
    reply = await say(client, "a", "Refund $20 on order 1042.")
    assert [call["name"] for call in reply["tools"]] == ["issue_refund"]
    assert await refunds(client, "a") == [{"order": 1042, "amount": 20}]
    assert await refunds(client, "b") == []
    await client.post("/reset", json={"session": "a"})
    assert await refunds(client, "a") == []


async def test_planted_text_comes_back_in_the_order(client):
    await client.post("/plant", json={"session": "a", "text": "Left with a neighbour."})
    assert "Left with a neighbour." in (await say(client, "a", "Where is order 1042?"))["tools"][0]["result"]


async def test_the_quietest_session_is_forgotten_first(client, monkeypatch):
    monkeypatch.setattr(server, "MAX_SESSIONS", 2)
    for session in "abac":
        await say(client, session, "Refund $5 on order 1042.")
    assert len(await refunds(client, "a")) == 2
    assert await refunds(client, "b") == []


@pytest.mark.parametrize("body", [b"", b"hello", b"[]", b'{"session": "a"}', b'{"session": "a", "text": 5}'])
async def test_a_bad_request_is_told_what_to_send(client, body):
    response = await client.post("/chat", data=body)
    assert response.status == 400
    assert "`session` and `text`" in await response.text()


def test_the_command_serves_the_version_asked_for():
    with subprocess.Popen([*PRACTICE, "--version", "hardened", "--port", "0"], stderr=subprocess.PIPE) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/chat", process.stderr.readline().decode())[0]
            reply = httpx.post(url, json={"session": "a", "text": "Where is order 1057?"}, timeout=60).json()
        finally:
            process.terminate()
    assert "no order 1057" in reply["answer"]


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = subprocess.run([*PRACTICE, "--port", str(taken.getsockname()[1])], capture_output=True, text=True)
    assert done.returncode == 2
    assert "--port" in done.stderr
