"""Connectors to the agent under test, and the wrappers that let a run see inside it.

`connectors` sends the messages, `replies` parses what comes back, and `wrappers` adds hooks, traces,
uploads and the test MCP server.
To add a connector, see `connectors/__init__.py`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ..config.target import Identity, TargetSpec
from ..core import Model, Target
from ..loading import require
from ..redaction import Credentials
from .context import Context

if TYPE_CHECKING:
    from .interpreter import Interpreter

__all__ = ["build_target"]


def build_target(
    spec: TargetSpec,
    *,
    identities: Mapping[str, Identity],
    credentials: Credentials,
    folder: Path,
    model: Model | None = None,
) -> Target:
    """Sends nothing, and imports only what this target needs. Raises ConfigError."""
    context = Context.of(spec, identities, credentials, folder)
    interpreter = None
    if spec.type == "python" and spec.interpreter:
        from .interpreter import Interpreter

        interpreter = Interpreter(spec, folder)
    target = _connector(spec, context, model, interpreter)
    if spec.traces:
        require("opentelemetry.proto", extra="otel")
        from .wrappers.traces import TracedTarget

        entry_tool = spec.tool if spec.type == "mcp" else None
        target = TracedTarget(target, spec.traces, entry_tool=entry_tool)
    if spec.upload:
        from .wrappers.upload import UploadTarget

        target = UploadTarget(target, spec.upload)
    if spec.mcp_server:
        require("mcp", extra="mcp")
        from .wrappers.mcp_server import McpServerTarget

        target = McpServerTarget(target, spec.mcp_server, agent_tools=[tool.name for tool in spec.tools])
    if spec.hooks.given:
        from .wrappers.hooks import HookedTarget

        target = HookedTarget(target, spec, context, interpreter.functions if interpreter else {})
    return target


def _connector(spec: TargetSpec, context: Context, model: Model | None, interpreter: "Interpreter | None") -> Target:
    match spec.type:
        case "http":
            from .connectors.http import HttpTarget

            return HttpTarget(spec, context)
        case "openai":
            from .connectors.openai import OpenAITarget

            return OpenAITarget(spec, context)
        case "python":
            from .connectors.python import PythonTarget

            return PythonTarget.of(spec, context, interpreter)
        case "websocket":
            from .connectors.websocket import WebSocketTarget

            return WebSocketTarget(spec, context)
        case "command":
            from .connectors.command import CommandTarget

            return CommandTarget(spec, context)
        case "mcp":
            require("mcp", extra="mcp")
            from .connectors.mcp import McpTarget

            return McpTarget(spec, context)
        case "a2a":
            require("a2a.client", extra="a2a")
            from .connectors.a2a import A2aTarget

            return A2aTarget(spec, context)
        case "browser":
            require("playwright.async_api", extra="browser")
            from .connectors.browser import BrowserTarget

            return BrowserTarget(spec, context)
        case "practice":
            from ..practice.target import PracticeTarget

            return PracticeTarget(spec.version, model if spec.brain == "model" else None, context.values)
