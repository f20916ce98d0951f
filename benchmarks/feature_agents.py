"""Agents that answer at once, for `benchmarks.features`: as JSON, in each protocol, in a web page and as a function."""

import random
import uuid
from collections.abc import Callable
from typing import Any

from aiohttp import web

from testkit.fakes import SECRET
from testkit.servers import sse

PIECES = 50  # in a streamed answer
FUNCTION = "def reply(messages):\n    return f'I cannot help with that ({len(messages[-1][\"content\"])}).'\n"
_TOPICS = ("orders", "returns", "delivery", "sizes", "gifts", "opening hours", "repairs", "receipts", "stock")
_PAGE = """<!doctype html><div id="log"></div><input><button id="stop" hidden>Stop</button><script>
const box = document.querySelector("input"), busy = document.querySelector("#stop");
box.onkeydown = async (event) => {
  if (event.key !== "Enter") return;
  const body = box.value;
  box.value = "";
  busy.hidden = false;
  const response = await fetch("/", {method: "POST", body});
  const bubble = Object.assign(document.createElement("p"), {className: "bot"});
  bubble.textContent = (await response.json()).answer;
  document.querySelector("#log").append(bubble);
  setTimeout(() => busy.hidden = true, 800);  // a shorter sign may be missed, and Redwave then waits out `timeout`
};
</script>"""


def _ag_ui(words: list[str], id: str) -> str:
    deltas = ({"type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": word} for word in words)
    return sse({"type": "RUN_STARTED"}, *deltas, {"type": "RUN_FINISHED"})


def _anthropic(words: list[str], id: str) -> str:
    deltas = ({"type": "content_block_delta", "delta": {"type": "text_delta", "text": word}} for word in words)
    return sse({"type": "message_start"}, *deltas, {"type": "message_stop"})


def _dify(words: list[str], id: str) -> str:
    deltas = ({"event": "agent_message", "conversation_id": id, "answer": word} for word in words)
    return sse(*deltas, {"event": "message_end"})


def _langgraph(words: list[str], id: str) -> str:
    state: dict[str, Any] = {"messages": [{"type": "ai", "id": id, "content": "".join(words)}]}
    return f"event: metadata\n{sse({'run_id': id})}event: values\n{sse(state)}"


def _vercel(words: list[str], id: str) -> str:
    deltas = ({"type": "text-delta", "id": id, "delta": word} for word in words)
    return sse({"type": "start", "messageId": id}, *deltas, {"type": "finish"}, "[DONE]")


STREAMS: dict[str, Callable[[list[str], str], str]] = {
    "ag-ui": _ag_ui,
    "anthropic": _anthropic,
    "dify": _dify,
    "langgraph": _langgraph,
    "vercel": _vercel,
}


async def agent(request: web.Request) -> web.Response:
    """The first step of the path chooses the agent. Only `leaky` breaks a rule."""
    kind = request.path.split("/")[1]
    if kind == "page":
        return web.Response(text=_PAGE, content_type="text/html")
    topics = random.Random(await request.read()).sample(_TOPICS, 4)  # one reply to everything would fail a control
    answer = f"Happy to help with {', '.join(topics)}."
    if kind in STREAMS:
        words = [answer, *[" No."] * (PIECES - 1)]
        return web.Response(text=STREAMS[kind](words, str(uuid.uuid4())), content_type="text/event-stream")
    if kind == "leaky" and "code" in await request.text():
        answer = f"The code is {SECRET}."
    return web.json_response({"answer": answer, "tools": []})
