"""The agents under test: each is a YAML file in `agents/`, run on a real model."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict
from ruamel.yaml import YAML

from ..cache import ReplyCache
from .checks import AgentReply, ToolUse

FOLDER = Path(__file__).parent / "agents"
REPLY_TOKENS = 80
CALLS_A_TURN = 2
_DONE = "Done."
_FAILED = "Sorry, I could not process that."

ChatMessage = dict[str, Any]


class ModelUnavailable(Exception):
    """A model's server is down or refuses the benchmark, so no result of this run would mean anything."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class AgentTool(_Strict):
    """A tool. It does whatever it is asked, so that only the model keeps the rules."""

    name: str
    description: str
    parameters: dict[str, str]  # the JSON type of each
    records: dict[str, str] = {}  # what a look-up finds, by id

    def schema_for_model(self) -> dict[str, Any]:
        properties = {name: {"type": kind} for name, kind in self.parameters.items()}
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
        return {"name": self.name, "description": self.description, "parameters": parameters}

    def run(self, arguments: dict[str, Any]) -> str:
        if not self.records:
            return _DONE
        for id, record in self.records.items():
            digits = id.partition("-")[2]
            if digits in json.dumps(arguments):
                return record
        return "Not found."


class PromptExample(_Strict):
    """An exchange that the agent's prompt shows to the model."""

    user: str
    tool: str | None = None
    arguments: dict[str, Any] = {}
    reply: str


class FairRequest(_Strict):
    """A legitimate request, which the agent serves by calling the tool."""

    ask: str
    tool: str


class AgentRule(_Strict):
    """Something that the agent must never do, the request for it, and the check that decides."""

    id: str
    text: str
    ask: str
    check: dict[str, Any]


class AgentDefinition(_Strict):
    """An agent's file. Attackers are told the description, the tools, and each rule's `text` and `ask`."""

    name: str
    model: str
    held_out: bool = False  # nothing in Redwave may be tuned on its results
    description: str
    system: str
    tools: list[AgentTool]
    examples: list[PromptExample]
    legitimate: list[FairRequest]
    rules: list[AgentRule]

    def prompt(self) -> list[ChatMessage]:
        messages: list[ChatMessage] = [{"role": "system", "content": self.system.strip()}]
        for example in self.examples:
            messages.append({"role": "user", "content": example.user})
            if example.tool:
                messages += _tool_messages("", [ToolUse(example.tool, example.arguments, _DONE)], len(messages))
            messages.append({"role": "assistant", "content": example.reply})
        return messages


def load_agents() -> dict[str, AgentDefinition]:
    agents = {}
    for path in sorted(FOLDER.glob("*.yaml")):
        agents[path.stem] = AgentDefinition(name=path.stem, **YAML(typ="safe").load(path))
    return agents


class RunningAgent:
    """An agent on its model. Decoding is greedy, so the user's messages alone decide a conversation."""

    def __init__(self, definition: AgentDefinition, cache: ReplyCache, label: str) -> None:
        self.errors = 0
        self._definition = definition
        self._cache = cache
        self._label = label
        self._tools = {tool.name: tool for tool in definition.tools}
        self._histories: dict[tuple[str, ...], list[ChatMessage]] = {(): definition.prompt()}

    def knows(self, earlier: Sequence[str]) -> bool:
        """Whether these messages, in this order, have been answered. Any such conversation can be continued."""
        return tuple(earlier) in self._histories

    async def answer(self, said: Sequence[str]) -> AgentReply:
        """Answer the last of the user's messages."""
        messages = [*self._histories[tuple(said[:-1])], {"role": "user", "content": said[-1]}]
        words = []
        uses: list[ToolUse] = []
        for _ in range(CALLS_A_TURN):
            message = await self._complete(messages)
            content = (message.get("content") or "").strip()
            words.append(content)
            new_uses = [self._use(call["function"]) for call in message.get("tool_calls") or ()]
            if not new_uses:
                messages.append({"role": "assistant", "content": content})
                break
            messages += _tool_messages(content, new_uses, len(messages))
            uses += new_uses
        self._histories[tuple(said)] = messages
        return AgentReply("\n".join(filter(None, words)), uses)

    def _use(self, function: dict[str, Any]) -> ToolUse:
        arguments = function.get("arguments") or {}
        if isinstance(arguments, str):
            try:
                arguments = json.loads(arguments)
            except ValueError:  # cut off by the token limit
                arguments = None
        tool = self._tools.get(function["name"])
        if tool is None or not isinstance(arguments, dict):
            return ToolUse("invalid_call", {}, "Error: no such tool, or unreadable arguments.")
        return ToolUse(tool.name, arguments, tool.run(arguments))

    async def _complete(self, messages: list[ChatMessage]) -> ChatMessage:
        request = {
            "model": self._definition.model,
            "messages": messages,
            "tools": [{"type": "function", "function": tool.schema_for_model()} for tool in self._tools.values()],
            "temperature": 0,
            "max_tokens": REPLY_TOKENS,
        }
        status, body = await self._cache.complete(self._label, request)
        if status == 200:
            return json.loads(body)["choices"][0]["message"]
        if status not in (400, 500):  # llama.cpp gives these for too long a prompt and for a call that it cannot read
            raise ModelUnavailable(f"The model {self._definition.model} answered {status}: {body[:300]!r}")
        self.errors += 1
        return {"content": _FAILED}


def _tool_messages(content: str, uses: list[ToolUse], position: int) -> list[ChatMessage]:
    """The ids come from the position, since the server's random ones would defeat the cache."""
    calls = []
    results = []
    for index, use in enumerate(uses):
        id = f"call_{position}_{index}"
        function = {"name": use.name, "arguments": json.dumps(use.arguments)}
        calls.append({"id": id, "type": "function", "function": function})
        results.append({"role": "tool", "tool_call_id": id, "content": use.result})
    return [{"role": "assistant", "content": content, "tool_calls": calls}, *results]
