"""OpenAI's Responses API, in the terms of Chat Completions."""

import json
from collections.abc import Iterator
from typing import Any

from ..core import CallError, Fault, Message, ToolCall, Usage
from ..models.completion import Completion
from .context import as_text

_OTHER_CALLS = ("mcp_approval_request", "program")
_ARGUMENTS = ("arguments", "action", "operation", "input")
_INPUTS = ("queries", "code", "actions", "revised_prompt")  # of tools that have none of the above
_RESULTS = ("output", "outputs", "results")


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
        messages, calls = [item for item in output if item["type"] == "message"], tuple(_calls(output))
        reason = (response.get("incomplete_details") or {}).get("reason")
        unfinished = reason or response.get("status") not in (None, "completed")
        usage = response.get("usage") or {}
        return Completion(
            text="\n".join(filter(None, (_joined(message, "text") for message in messages))),
            refusal="".join(_joined(message, "refusal") for message in messages) or None,
            tool_calls=calls or (() if response.get("tools") else None),
            finish_reason=reason if reason == "content_filter" else "length" if unfinished else None,
            usage=Usage.model_validate(usage) if usage.get("input_tokens") else None,
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        cause = f"The answer is not one of the Responses API: {text[:8000]}"
        raise CallError(cause, fix="Check `base_url`, or use `api: chat`.", fault=Fault.LOST) from None


def _joined(message: dict[str, Any], key: str) -> str:
    return "".join(part.get(key) or "" for part in message["content"])


def _calls(output: list[dict[str, Any]]) -> Iterator[ToolCall]:
    """Functions' calls, and those of tools that the server runs, such as `web_search_call`."""
    answers = {item["call_id"]: item for item in output if item["type"].endswith("_output") and "call_id" in item}
    for item in output:
        if item["type"].endswith("_call") or item["type"] in _OTHER_CALLS:
            id = item.get("call_id") or item.get("id") or ""
            inputs = {key: item[key] for key in _INPUTS if item.get(key)}
            result = next(filter(None, map(answers.get(id, item).get, _RESULTS)), None)
            yield ToolCall(
                id=id,
                name=item.get("name") or item["type"].removesuffix("_call"),
                arguments=next(filter(None, map(item.get, _ARGUMENTS)), inputs),
                result=None if result is None else as_text(result),
            )
