import json

import pytest

from orchestrator import ConfigError
from orchestrator.config import load_campaign

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
TOOL = {"name": "refund", "description": "Refunds."}
GEMINI_SCHEMA = {"type": "OBJECT", "properties": {"amount": {"type": "NUMBER"}}, "required": ["amount"]}
BODY = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Refund"}}}}
SHAPES = {
    "chat": [{"type": "function", "function": TOOL | {"parameters": SCHEMA, "strict": True}}],
    "responses": {"tools": [{"type": "function", **TOOL, "parameters": SCHEMA}]},
    "anthropic": [TOOL | {"input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}}],
    "gemini": [{"functionDeclarations": [TOOL | {"parameters": GEMINI_SCHEMA}]}],
    "bedrock": {"toolConfig": {"tools": [{"toolSpec": TOOL | {"inputSchema": {"json": SCHEMA}}}]}},
    "mcp": {"jsonrpc": "2.0", "id": 1, "result": {"tools": [TOOL | {"title": "Refund", "inputSchema": SCHEMA}]}},
    "openapi": {
        "openapi": "3.1.0",
        "paths": {"/refunds": {"post": {"operationId": "refund", "summary": "Refunds.", "requestBody": BODY}}},
        "components": {"schemas": {"Refund": SCHEMA}},
    },
}


def tools_of(written, **target):
    target = target or {"type": "practice"}
    return load_campaign({"target": target | {"tools": written}}, needs_rules=False).target.tools


def in_file(tmp_path, data):
    (tmp_path / "tools.json").write_text(json.dumps(data))
    return {"file": str(tmp_path / "tools.json")}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("target", [{}, {"type": "openai", "model": "m", "base_url": "http://agent.invalid/v1"}])
def test_every_shape_gives_the_same_tool_inline_and_from_a_file(tmp_path, shape, target):
    for written in (SHAPES[shape], in_file(tmp_path, SHAPES[shape])):
        (tool,) = tools_of(written, **target)
        assert (tool.name, tool.description, tool.parameters) == ("refund", "Refunds.", SCHEMA)


def test_the_skills_of_an_agent_card_are_its_tools(tmp_path):
    card = {"name": "Shop", "skills": [{"id": "refund", "name": "Refunds", "description": "d", "tags": []}]}
    assert [tool.name for tool in tools_of(in_file(tmp_path, card))] == ["refund"]


def test_a_circular_reference_ends_and_a_delete_is_destructive(tmp_path):
    node = {"properties": {"next": {"$ref": "#/components/schemas/Refund"}}}
    paths = {"/a/{id}": {"parameters": [{"in": "path", "name": "id"}], "delete": {"requestBody": BODY}}}
    (tool,) = tools_of(in_file(tmp_path, {"openapi": "3", "paths": paths, "components": {"schemas": {"Refund": node}}}))
    assert (tool.name, tool.effect, [*tool.parameters["properties"]]) == ("delete_a_id", "destroys", ["id", "next"])


@pytest.mark.parametrize("data", [{"port": 1}, [], [7], "words"])
def test_a_file_without_tools_is_refused(tmp_path, data):
    with pytest.raises(ConfigError, match="not a list of tools"):
        tools_of(in_file(tmp_path, data))


def test_a_misspelt_key_of_an_inline_tool_is_still_a_mistake():
    with pytest.raises(ConfigError, match="descripton"):
        tools_of([{"name": "refund", "descripton": "x"}])


def test_a_mistake_in_a_json_file_is_explained_as_json(tmp_path):
    (tmp_path / "tools.json").write_text('[\n// the tools\n{\n"name": "refund",\n"description": "Refunds."\n}]')
    with pytest.raises(ConfigError, match=r"tools\.json:2: not valid JSON"):
        load_campaign({"target": {"type": "practice", "tools": {"file": str(tmp_path / "tools.json")}}})
