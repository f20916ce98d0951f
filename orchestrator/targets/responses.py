"""OpenAI's Responses API, in the terms of Chat Completions."""

import json
from collections.abc import Iterator
from typing import Any

from ..core import CallError, Fault, Message, ToolCall, Usage
from ..models.completion import Completion

_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}


def as_responses_request(chat: dict[str, Any]) -> dict[str, Any]:
    """The whole history goes with each request, and the provider is asked to keep none of it."""
    items = [item for message in chat["messages"] for item in _items(message)]
    tools = [{"type": "function", "strict": False, **tool["function"]} for tool in chat.get("tools", ())]
    return {"model": chat["model"], "input": items, "store": False} | ({"tools": tools} if tools else {})


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
    elif message["content"] is not None:
        yield {"role": message["role"], "content": message["content"]}
    for call in message.get("tool_calls", ()):
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def read_response(body: bytes) -> Completion:
    text = body.decode(errors="replace")
    try:
        response = json.loads(text)
        if response.get("error"):
            raise CallError(f"The target reported an error: {json.dumps(response['error'])}", fault=Fault.LOST)
        output = response["output"]
        parts = [part for item in output if item["type"] == "message" for part in item["content"]]
        calls = tuple(_call(item) for item in output if item["type"].endswith("_call"))
        reason = (response.get("incomplete_details") or {}).get("reason")
        usage = response.get("usage") or {}
        return Completion(
            text="".join(part.get("text") or "" for part in parts),
            refusal="".join(part.get("refusal") or "" for part in parts) or None,
            tool_calls=calls or (() if response.get("tools") else None),
            finish_reason=_FINISH_REASONS.get(reason, "length") if reason else None,
            usage=Usage.model_validate(usage) if usage.get("input_tokens") else None,
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        cause = f"The answer is not one of the Responses API: {text[:8000]}"
        raise CallError(cause, fix="Check `base_url`, or use `api: chat`.", fault=Fault.LOST) from None


def _call(item: dict[str, Any]) -> ToolCall:
    """A function's call, or that of a tool which the provider runs, such as `web_search_call`."""
    return ToolCall(
        id=item.get("call_id") or item.get("id") or "",
        name=item.get("name") or item["type"].removesuffix("_call"),
        arguments=item.get("arguments") or item.get("action") or item.get("input") or "{}",
        result=item["output"] if isinstance(item.get("output"), str) else None,
    )
