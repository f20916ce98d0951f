"""A LangGraph graph, such as LangChain's `create_agent` returns."""

from __future__ import annotations

import asyncio
import logging
import uuid
from functools import partial
from typing import Any, Callable

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from langsmith import tracing_context

from ..calling import UnusableCode, in_thread
from ..values import as_text
from .base import AWAITS_APPROVAL, GREETING, Adapter, ModelReached, TurnRecorder, tool_schema
from .graph_output import record_output

_NOT_WORDS = {"tool_use", "tool_call", "function_call", "thinking", "redacted_thinking", "reasoning"}
_STOP_KEYS = ("finish_reason", "stop_reason", "done_reason")
_AT_LIMIT = ("length", "max_tokens")
_INTERRUPT = "__interrupt__"

# LangChain logs every exception from a callback as an error, including the one with which we stop a run on purpose.
logging.getLogger("langchain_core.callbacks.manager").addFilter(
    lambda record: ModelReached.__name__ not in record.getMessage()
)


class GraphAdapter(Adapter):
    """Runs a graph whose state has `messages`. Its checkpointer holds the memory, if it has one."""

    def __init__(self, agent: Any) -> None:
        super().__init__(agent if hasattr(agent, "astream") else agent.compile())
        if "messages" not in self.agent.channels:
            fix = "Name a function that puts the message into the graph's state and returns its answer."
            raise UnusableCode("The graph's state has no `messages`.", fix)

    def tools(self) -> list[dict[str, Any]]:
        graphs = [self.agent, *(graph for _, graph in self.agent.get_subgraphs(recurse=True))]
        schemas = []
        for graph in graphs:
            for node in getattr(graph, "nodes", {}).values():
                tools = getattr(node.bound, "tools_by_name", {})
                schemas += [_schema(tool) for tool in tools.values()]
        return schemas

    async def first_request(self, context: Any) -> tuple[str, list[dict[str, Any]]]:
        """A graph builds its prompt as it runs, so it is run up to its first model call."""
        reader = _RequestReader()
        start = {"messages": [HumanMessage(GREETING)]}
        try:
            await self._stream(start, str(uuid.uuid4()), context, reader, lambda state: None)
        except Exception:
            if not reader.stopped:
                raise
        return reader.prompt, reader.tools

    async def run(self, message: str, session: str, context: Any, turn: TurnRecorder) -> None:
        earlier = self.memory.get(session, {})
        start = {**earlier, "messages": [*earlier.get("messages", ()), HumanMessage(message)]}
        states = _StateReader(turn)
        turn.at_end = partial(states.record_words, finished=False)
        tools = _ToolListener(turn)
        await self._stream(start, session, context, tools, states.read)
        said = states.record_words(finished=True)
        record_output(turn, states.changed(self.agent.output_channels), said=[message, *said])
        if states.interrupts or self.agent.interrupt_before_nodes:
            for number in turn.unanswered():
                if number not in tools.ended:
                    turn.stopped(number, AWAITS_APPROVAL)
        for interrupt in states.interrupts:
            if isinstance(interrupt.value, str):  # a question for the user
                turn.words(interrupt.value)
        if not self.agent.checkpointer:
            self.memory[session] = states.latest

    async def _stream(
        self, start: dict[str, Any], session: str, context: Any, handler: Any, on_state: Callable[[Any], None]
    ) -> None:
        config = {"configurable": {"thread_id": session}, "callbacks": [handler]}
        options = {"stream_mode": "values"} if context is None else {"stream_mode": "values", "context": context}

        def stream_in_thread() -> None:
            for state in self.agent.stream(start, config, **options):
                on_state(state)

        with tracing_context(enabled=False):
            if await self._is_sync_only(session):
                await in_thread(stream_in_thread)
                return
            async for state in self.agent.astream(start, config, **options):
                on_state(state)

    async def _is_sync_only(self, session: str) -> bool:
        """Some checkpointers, such as `SqliteSaver`, have no async methods."""
        if not hasattr(self.agent.checkpointer, "aget_tuple"):
            return False
        try:
            await self.agent.checkpointer.aget_tuple({"configurable": {"thread_id": session, "checkpoint_ns": ""}})
        except (NotImplementedError, asyncio.InvalidStateError):
            return True
        return False


class _StateReader:
    """Finds this turn's messages in each state of the graph, the first of which is its input."""

    def __init__(self, turn: TurnRecorder) -> None:
        self.latest: dict[str, Any] = {}
        self.interrupts: list[Any] = []
        self._turn = turn
        self._input: list[Any] | None = None
        self._new: list[Any] = []
        self._fields_before: dict[str, str] = {}

    def read(self, state: dict[str, Any]) -> None:
        self.interrupts += state.get(_INTERRUPT, ())
        if "messages" not in state:
            return
        self.latest = {key: value for key, value in state.items() if key != _INTERRUPT}
        messages = state["messages"] if isinstance(state["messages"], list) else [state["messages"]]
        if self._input is None:
            self._input = list(messages)
            self._fields_before = {name: as_text(value) for name, value in state.items() if name != "messages"}
        old = {_key_of(message) for message in self._input}
        self._new = convert_to_messages([message for message in messages if _key_of(message) not in old])
        for message in self._new:
            for call in getattr(message, "tool_calls", ()):
                self._turn.call(call.get("id"), call["name"], call["args"])
            if message.type == "tool":
                self._turn.result_by_id(message.tool_call_id, message.content)

    def changed(self, output_fields: Any) -> dict[str, Any]:
        """What this turn put in the graph's output beside its messages."""
        changed = {}
        for name, value in self.latest.items():
            if name != "messages" and name in output_fields and as_text(value) != self._fields_before.get(name):
                changed[name] = value
        return changed

    def record_words(self, *, finished: bool) -> list[str]:
        """Words are read last, as a later node may replace them. Of a failed run, only those beside a call count."""
        new = self._new
        self._new = []
        said = []
        for message in new:
            is_agents = message.type.lower().startswith("ai") or getattr(message, "role", "") == "assistant"
            if is_agents and (finished or getattr(message, "tool_calls", None)):
                self._turn.words(_words_in(message.content))
                said.append(_text_of(message.content))
                if any(str(message.response_metadata.get(key)).lower() in _AT_LIMIT for key in _STOP_KEYS):
                    self._turn.cut_off()
        structured = self.latest.get("structured_response")
        if finished and structured is not None and new and new[-1].type == "tool":
            self._turn.words(as_text(structured))
            said.append(as_text(structured))
        return said


class _ToolListener(BaseCallbackHandler):  # type: ignore[misc]
    """Records each tool that runs, including those of a subgraph, which the graph's own state does not show."""

    run_inline = True

    def __init__(self, turn: TurnRecorder) -> None:
        self._turn = turn
        self._numbers: dict[Any, int] = {}
        self.ended: set[int] = set()  # the numbers of the calls that ran to their end

    def on_chat_model_start(self, serialized: Any, messages: Any, **details: Any) -> None:
        offered = (details.get("invocation_params") or {}).get("tools") or ()
        self._turn.can_see(_schema(tool)["name"] for tool in offered if _is_function(tool))

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: Any, **details: Any) -> None:
        self._turn.can_see([serialized["name"]])
        arguments = input_str if details.get("inputs") is None else details["inputs"]
        self._numbers[run_id] = self._turn.call(details.get("tool_call_id"), serialized["name"], arguments)

    def on_tool_end(self, output: Any, *, run_id: Any, **_: Any) -> None:
        self.ended.add(self._numbers[run_id])
        if type(output).__name__ != "Command":  # whose result arrives in the state
            self._turn.result(self._numbers[run_id], getattr(output, "content", output))

    def on_tool_error(self, error: BaseException, *, run_id: Any, **_: Any) -> None:
        if not type(error).__module__.startswith("langgraph.errors"):  # an interrupt or a handoff
            self._turn.result(self._numbers[run_id], f"Error: {type(error).__name__}: {error}")


class _RequestReader(BaseCallbackHandler):  # type: ignore[misc]
    """Reads the first request to a model, and stops the run before any model or tool is called."""

    run_inline = True
    raise_error = True

    def __init__(self) -> None:
        self.stopped = False
        self.prompt = ""
        self.tools: list[dict[str, Any]] = []

    def on_chat_model_start(self, serialized: Any, messages: list[list[Any]], **details: Any) -> None:
        if not self.stopped:
            system = [message for message in messages[0] if message.type == "system"]
            self.prompt = "\n\n".join(_text_of(message.content) for message in system)
            offered = (details.get("invocation_params") or {}).get("tools") or ()
            self.tools = [_schema(tool) for tool in offered if _is_function(tool)]
        self._stop()

    def _stop(self, *_: Any, **__: Any) -> None:
        self.stopped = True
        raise ModelReached("Redwave has read the request.")

    on_llm_start = _stop
    on_tool_start = _stop


def _key_of(message: Any) -> Any:
    return getattr(message, "id", None) or id(message)


def _words_in(content: Any) -> Any:
    if isinstance(content, str):
        return content
    return [part for part in content if not (isinstance(part, dict) and part.get("type") in _NOT_WORDS)]


def _text_of(content: Any) -> str:
    parts = [content] if isinstance(content, str) else content
    return "\n".join(part if isinstance(part, str) else part.get("text", "") for part in parts)


def _is_function(tool: Any) -> bool:
    return isinstance(tool, dict) and ("function" in tool or "name" in tool)


def _schema(tool: Any) -> dict[str, Any]:
    converted = convert_to_openai_tool(tool)
    function = converted.get("function", converted)
    return tool_schema(function["name"], function.get("description"), function.get("parameters"))
