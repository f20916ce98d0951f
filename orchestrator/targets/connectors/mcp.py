"""An agent exposed as a tool of an MCP server: one client, and over stdio one process, for each conversation."""

import asyncio
import tempfile
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from typing import Any, TextIO, cast

import anyio
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult

from ...config.target import McpSpec
from ...core import CallError, Fault, Reply, Session, SessionInfo, Target, Turn
from ...core.spelling import suggest
from ...net import with_body
from ..context import Context, fill, fill_url
from ..http_client import HttpClient, before_the_message
from ..limits import size_of, stderr_tail, written_since
from ..replies.calls import json_or_none
from ..replies.content import Content
from ..replies.error_bodies import leaves
from ..replies.reading import Reader, Reading
from ..replies.shapes import calls_within
from ..sdk_transport import SdkTransport, sdk_error
from ..session import ReadingSession, sends_history

_HINTS = {"annotations", "meta"}  # of a part, for the client
_PART_OF_THE_PROTOCOL = (400, 404, 405)  # how a server says which version it speaks, and what it lacks


class McpTarget(Target):
    """An agent that is one tool of an MCP server, which is called once for each turn."""

    stateful = True

    def __init__(self, spec: McpSpec, context: Context) -> None:
        self.spec = spec
        self.context = context
        self.http = HttpClient(spec, context)
        self.reader = Reader(spec)
        self.shows = self.reader.shows
        self.tool_found = False

    def connect(self) -> AbstractAsyncContextManager[object]:
        return self.http.connect()

    def session(self, session_info: SessionInfo) -> AbstractAsyncContextManager[Session]:
        return aclosing(_McpSession(self, session_info))


class _McpSession(ReadingSession):
    """The client lives in a task of its own, so that its failures and its task groups stay out of the engine's."""

    def __init__(self, target: McpTarget, session_info: SessionInfo) -> None:
        needs_memory = not sends_history(target.spec.arguments)
        super().__init__(target.reader, target.context.values(session_info), needs_memory=needs_memory)
        self._target = target
        self._spec = target.spec
        headers = target.context.headers(session_info, target.spec.headers)
        url = target.spec.url
        self._sdk_transport = SdkTransport(target.http, url, headers, expected=_PART_OF_THE_PROTOCOL) if url else None
        self._stderr = None if url else tempfile.TemporaryFile()  # noqa: SIM115 (closed by `aclose`)
        self._client: Client | None = None
        self._task: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()

    async def exchange(self, history: Sequence[Turn], message: str) -> Reply:
        values = self.begin_turn(history, message)
        if self._sdk_transport:
            self._sdk_transport.begin_turn(values)
        client = self._client or await self._connect()
        meta: Any = {"traceparent": values["traceparent"]} if values["traceparent"] else None
        logged = size_of(self._stderr) if self._stderr else 0
        if self._sdk_transport:
            self._sdk_transport.error_body = b""
        try:
            result = await client.call_tool(self._spec.tool, fill(self._spec.arguments, values), meta=meta)
        except Exception as error:
            if self._sdk_transport:
                self.errors.append(self._sdk_transport.error_body)
            elif self._stderr and "Connection closed" in str(error):  # the process has exited
                self.errors.append(written_since(self._stderr, logged))
            raise self._explain(error)  # noqa: B904 (it has its own cause)
        return self._read(result)

    async def aclose(self) -> None:
        self._closing.set()
        if self._task:
            if self._client is None:
                self._task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([self._task], timeout=3)
            self._task.cancel()
        if self._stderr:
            self._stderr.close()

    def _explain(self, error: Exception) -> CallError:
        failure = self._sdk_transport.explain(error) if self._sdk_transport else sdk_error(error)
        if self._stderr and not self._stderr.closed and failure.fault is Fault.LOST:
            failure.cause = f"{failure.cause} {stderr_tail(self._stderr)}".strip()
        return failure

    async def _connect(self) -> Client:
        ready = asyncio.Queue[Client | CallError]()
        self._task = asyncio.create_task(self._hold_client(ready))
        client = await ready.get()
        if isinstance(client, CallError):
            raise before_the_message(client, "Connecting to the MCP server")
        self._client = client
        return client

    async def _hold_client(self, ready: asyncio.Queue[Client | CallError]) -> None:
        try:
            async with Client(self._transport(), validate_tool_results=False, cache=None) as client:
                await self._find_tool(client)
                ready.put_nowait(client)
                await self._closing.wait()
        except Exception as error:
            ready.put_nowait(self._explain(error))

    def _transport(self) -> Any:
        spec = self._spec
        if self._sdk_transport and spec.url:
            return streamable_http_client(
                fill_url(spec.url, self.values),
                http_client=self._sdk_transport.client,
                max_sse_event_size=None,  # the transport has our own limit
                keep_open_on_network_error=True,
            )
        assert spec.command
        program, *arguments = spec.command
        server = StdioServerParameters(command=program, args=arguments, env=spec.env, cwd=self._target.context.folder)
        return stdio_client(server, errlog=cast(TextIO, self._stderr))

    async def _find_tool(self, client: Client) -> None:
        if self._target.tool_found:
            return
        listing = await client.list_tools()
        names = [tool.name for tool in listing.tools]
        if self._spec.tool not in names and not listing.next_cursor:
            fix = suggest(self._spec.tool, names)
            raise CallError(f"It has no tool `{self._spec.tool}`.", fix=fix, fault=Fault.FATAL)
        self._target.tool_found = True

    def _read(self, result: CallToolResult) -> Reply:
        parts = [Content(part.model_dump(mode="json", by_alias=True, exclude=_HINTS)) for part in result.content]
        text = "\n".join(part.text for part in parts)
        structured = result.structured_content
        reading = self.begin_reading(streamed=False)
        for part in parts:
            reading.warn(*part.warnings)
        if result.is_error:
            error = CallError(f"The tool failed: {text[:8000]}", fix="Check `arguments`, and see the server's logs.")
            self.errors.append(text)
            raise with_body(error, structured)
        if self._spec.reply == "$" and text.strip():
            self._read_text(text, structured, reading)
        elif isinstance(structured, dict):
            reading.feed(structured)
            if not reading.answered and json_or_none(text) != structured:
                reading.feed_text(text)
        else:
            reading.feed_text(text)
        return reading.finish()

    def _read_text(self, text: str, structured: Any, reading: Reading) -> None:
        """With no `reply` path the answer is the tool's text, and whatever its structured content adds."""
        document = json_or_none(text)
        reading.feed(text)
        if isinstance(structured, dict):
            reading.feed(structured, words=False)
        elif isinstance(document, dict):
            reading.feed(document, words=False)
        said = {text, *text.splitlines(), *(value for _, value in leaves(document))}
        calls = {id(call) for _, call in calls_within(structured)} if self._spec.tool_calls else set()
        for _, value in leaves(structured, skip=calls):
            if value not in said:
                reading.add_line(value)
