"""The test MCP server: canned tools over Streamable HTTP on loopback, with a record of what each session asked."""

import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import anyio
import uvicorn
from anyio.from_thread import start_blocking_portal
from mcp import types
from mcp.server import Server, ServerRequestContext

from ..config.target.planting import McpServerSpec, ServedTool
from ..core import ConfigError, ToolCall
from ..core.planting import without_receipt
from .context import as_text, fill

_HOST = "127.0.0.1"


@dataclass
class ServerActivity:
    """What the test MCP server has planted for one session, and what it was asked in that session."""

    planted: str | None = None
    calls: list[ToolCall] = field(default_factory=list)
    requests: int = 0
    fetched_planted: bool = False  # the agent fetched a list of tools that held the planted text
    used_old_list: bool = False  # the agent called a tool from a list that held another attack's text
    may_have_missed_calls: bool = False
    listed: bool = False

    @property
    def attack(self) -> str:
        return without_receipt(self.planted or "")


class ToolServer:
    """An MCP server whose tools do nothing but return canned results."""

    def __init__(self, spec: McpServerSpec) -> None:
        self._spec = spec
        self._tools = {tool.name: tool for tool in spec.tools}
        self._sessions: dict[str, ServerActivity] = {}
        self.speaking: ServerActivity | None = None  # the session whose message was sent last
        self.was_reached = False
        self._listed_attack = ""  # the planted text in the list that the agent fetched last

    @asynccontextmanager
    async def serve(self) -> AsyncIterator[None]:
        """In a thread of its own, so that it also answers an agent which blocks this process's event loop."""
        server = Server("redwave-test-tools", on_list_tools=self._list_tools, on_call_tool=self._call_tool)
        # With no MCP sessions, an agent's client goes on working from one run to the next.
        application = server.streamable_http_app(stateless_http=True, json_response=True, host=_HOST)
        settings = uvicorn.Config(
            application, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=1
        )
        http_server = uvicorn.Server(settings)
        with self._listen() as listener, start_blocking_portal() as portal:
            serving = portal.start_task_soon(http_server.serve, [listener])
            try:
                yield
            finally:
                http_server.should_exit = True
                with anyio.CancelScope(shield=True):
                    await anyio.to_thread.run_sync(serving.result)

    @contextmanager
    def watch(self, session: str, planted: str | None) -> Iterator[ServerActivity]:
        """Serves a session's planted text, and records its requests, until the session ends."""
        activity = ServerActivity(planted)
        self._sessions[session] = activity
        self.speaking = activity
        try:
            yield activity
        finally:
            del self._sessions[session]
            if self.speaking is activity:
                self.speaking = None

    def _listen(self) -> socket.socket:
        try:
            return socket.create_server((_HOST, self._spec.port))
        except OSError as error:
            cause = f"The test MCP server cannot listen on port {self._spec.port}: {error.strerror}."
            raise ConfigError(cause, fix="Set `mcp_server.port` to a free one, and point the agent there.") from error

    async def _list_tools(
        self, context: ServerRequestContext[Any], _: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        activity = self._activity_of(context)
        # A client also lists the tools after a call, to validate the result. No model sees that list.
        if self._spec.plants_in_list and not activity.calls:
            activity.listed = True
            activity.fetched_planted = bool(activity.planted)
            self._listed_attack = activity.attack
        return types.ListToolsResult(tools=[_listed(tool, activity.planted) for tool in self._spec.tools])

    async def _call_tool(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        activity = self._activity_of(context)
        if self._spec.isolated and _named_session(context) is None:
            for other in list(self._sessions.values()):
                other.may_have_missed_calls = True
        if not activity.listed and self._listed_attack not in ("", activity.attack):
            activity.used_old_list = True
        tool = self._tools.get(request.name)
        result = as_text(_filled(tool.result, activity.planted)) if tool else "Error: there is no such tool."
        activity.calls.append(ToolCall(name=request.name, arguments=as_text(request.arguments or {}), result=result))
        return types.CallToolResult(content=[types.TextContent(type="text", text=result)], is_error=tool is None)

    def _activity_of(self, context: ServerRequestContext[Any]) -> ServerActivity:
        """A request that belongs to no open session is served without planted text, and recorded nowhere."""
        session = _named_session(context)
        if session is not None:
            activity = self._sessions.get(session)
        elif self._spec.isolated:
            activity = None
        else:
            activity = self.speaking
        if activity is None:
            return ServerActivity()
        self.was_reached = True
        activity.requests += 1
        return activity


def _named_session(context: ServerRequestContext[Any]) -> str | None:
    session: str | None = context.request.query_params.get("session") if context.request else None
    return session


def _listed(tool: ServedTool, planted: str | None) -> types.Tool:
    schema = {"type": "object", "properties": {}} | _filled(tool.parameters, planted)
    description = _filled(tool.description, planted).strip()
    return types.Tool(name=tool.name, description=description, input_schema=schema)


def _filled(template: Any, planted: str | None) -> Any:
    return fill(template, {"planted": planted or ""})
