"""Targets that wrap a connector, to add hooks, traces, an uploaded file or a test MCP server."""
