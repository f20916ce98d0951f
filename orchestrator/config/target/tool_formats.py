"""Reads a list of tools in any provider's shape into one: `name`, `description`, `parameters` and `effect`."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ...core import ConfigError
from ...loading import path_in, read_text
from ..document import MAX_DEPTH, Document
from ..fields import Mistake, natural, one_or_many

MAX_FILE_BYTES = 20_000_000
MAX_SCHEMA_VALUES = 2000  # in one tool's schema. References past this are left unexpanded
FIELDS = ("name", "description", "parameters", "effect")

# The keys under which a document or an entry holds its tools.
_CONTAINERS = ("tools", "functions", "functionDeclarations", "function_declarations", "toolConfig", "result", "skills")
_WRAPPERS = ("function", "toolSpec", "custom")
_SCHEMAS = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema", "params_json_schema")
# What providers put beside a tool, and a test has no use for.
_IGNORED = """type strict cache_control title annotations outputSchema output_schema _meta icons execution response
    responseJsonSchema behavior defer_loading input_examples id tags examples inputModes outputModes security""".split()  # noqa: SIM905
_EFFECTS = {"get": None, "post": "changes", "put": "changes", "patch": "changes", "delete": "destroys"}
_SHAPES = "Give tools as OpenAI, Anthropic, Gemini, Bedrock or MCP list them, an OpenAPI document, or an A2A card."


def read_tools(written: Any, folder: Path, *, keep: Collection[str] = FIELDS) -> list[Any]:
    """`written` is the value of `target.tools`. Of a tool in a file, only the keys in `keep` are taken."""
    tools: list[Any] = []
    for entry in one_or_many(written):
        if not (isinstance(entry, dict) and set(entry) == {"file"}):
            tools += _tools_in(entry)
            continue
        path = path_in(folder, str(entry["file"]))
        document = _load(path)
        found = [{"name": tool} if isinstance(tool, str) else tool for tool in _tools_in(document)]
        if isinstance(document, str) or not found or not all(_is_named(tool) for tool in found):
            raise Mistake(f"{path} is not a list of tools that each have a name.", fix=_SHAPES)
        for tool in found:
            tools.append({key: value for key, value in tool.items() if key in keep})
    return tools


def _is_named(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("name"), str) and bool(tool["name"].strip())


def _load(path: Path) -> Any:
    try:
        return _parse(read_text(path, limit=MAX_FILE_BYTES), path)
    except ConfigError as error:
        raise Mistake(error.cause, fix=error.fix) from error


def _parse(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        as_json = error
    try:
        return natural(Document.parse(text, path).data)  # which also reads JSON with a comma too many
    except ConfigError:
        if path.suffix.lower() != ".json" or not isinstance(as_json, json.JSONDecodeError):
            raise
    fix = "Correct that line. JSON has no comments, and no ``` lines of Markdown."
    raise ConfigError(f"{path}:{as_json.lineno}: not valid JSON: {as_json.msg}.", fix=fix)


def _tools_in(value: Any) -> Iterator[Any]:
    """What is not understood is passed on as it is, for validation to explain."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _tools_in(item)
    elif not isinstance(value, dict):
        yield value
    elif "openapi" in value or "swagger" in value:
        yield from _operations(value)
    elif container := _container_in(value):
        yield from _tools_in(value[container])
    elif set(value) != {"cachePoint"}:
        yield _tool(value)


def _container_in(value: dict[str, Any]) -> str | None:
    for key in _CONTAINERS:
        is_canned_result = key == "result" and ("name" in value or "function" in value)
        if isinstance(value.get(key), list | dict) and not is_canned_result:
            return key
    return None


def _tool(written: dict[str, Any]) -> dict[str, Any]:
    tool = dict(written)
    for wrapper in _WRAPPERS:
        if isinstance(tool.get(wrapper), dict):
            tool.update(tool.pop(wrapper))
    if "id" in tool and "tags" in tool:  # an A2A skill, whose `name` is a title
        tool["name"] = tool["id"]
    if "name" not in tool and tool.get("type") not in (None, "function"):  # a provider's own, such as `web_search`
        return {"name": tool["type"]}
    for key in _SCHEMAS:
        if key in tool:
            tool["parameters"] = tool.pop(key)
    schema = tool.get("parameters")
    if isinstance(schema, dict):
        schema = schema.get("json", schema)  # Bedrock
        tool["parameters"] = _Expander(schema).expand(schema)
    hints = natural(tool.get("annotations"))
    if isinstance(hints, dict) and hints.get("destructiveHint") is True:
        tool["effect"] = "destroys"
    elif isinstance(hints, dict) and hints.get("readOnlyHint") is False:
        tool["effect"] = "changes"
    return {key: value for key, value in tool.items() if key not in _IGNORED}


def _operations(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for path, written in _mapping(document.get("paths")).items():
        item = _mapping(_follow(written, document))
        for method, effect in _EFFECTS.items():
            operation = item.get(method)
            if not isinstance(operation, dict):
                continue
            name = operation.get("operationId") or "_".join([method, *re.findall(r"\w+", path)])
            about = [str(operation[key]) for key in ("summary", "description") if operation.get(key)]
            parameters = _arguments(item, operation, document)
            yield {"name": str(name), "description": " ".join(about), "parameters": parameters, "effect": effect}


def _arguments(item: dict[str, Any], operation: dict[str, Any], document: dict[str, Any]) -> dict[str, Any]:
    """One schema for an operation's path, query and body."""
    expander = _Expander(document)
    properties: dict[str, Any] = {}
    required: list[str] = []
    content = _mapping(_mapping(_follow(operation.get("requestBody"), document)).get("content"))
    bodies = [_mapping(media).get("schema") for media in content.values()][:1]
    for written in [*_list(item.get("parameters")), *_list(operation.get("parameters"))]:
        parameter = _mapping(_follow(written, document))
        if parameter.get("in") == "body":  # Swagger 2
            bodies.append(parameter.get("schema"))
        elif parameter.get("in") in ("path", "query", "formData") and "name" in parameter:
            own = {key: parameter[key] for key in ("type", "description", "enum") if key in parameter}
            properties[str(parameter["name"])] = own | _mapping(expander.expand(parameter.get("schema")))
            if natural(parameter.get("required")):
                required.append(str(parameter["name"]))
    for body in bodies:
        schema = _mapping(expander.expand(body))
        for part in map(_mapping, [schema, *_list(schema.get("allOf"))]):
            properties |= _mapping(part.get("properties"))
            required += map(str, _list(part.get("required")))
    return {"type": "object", "properties": properties, "required": [*dict.fromkeys(required)]}


class _Expander:
    """Copies a schema with each `$ref` replaced by what it names. One that is circular or external is dropped."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._values = 0

    def expand(self, value: Any, within: tuple[str, ...] = (), depth: int = 0) -> Any:
        self._values += 1
        if depth > MAX_DEPTH:
            return {}
        if isinstance(value, list):
            return [self.expand(item, within, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value
        reference = value.get("$ref")
        if isinstance(reference, str):
            may_follow = reference not in within and self._values < MAX_SCHEMA_VALUES
            named = _mapping(_named_by(reference, self._root)) if may_follow else {}
            beside = {key: item for key, item in value.items() if key != "$ref"}
            return self.expand(named | beside, (*within, reference), depth + 1)
        copy = {key: self.expand(item, within, depth + 1) for key, item in value.items() if key != "$defs"}
        if isinstance(copy.get("type"), str):
            copy["type"] = copy["type"].lower()  # Gemini writes it in capitals
        return copy


def _follow(value: Any, root: Any) -> Any:
    for _ in range(MAX_DEPTH):
        if isinstance(value, dict) and isinstance(value.get("$ref"), str):
            value = _named_by(value["$ref"], root)
    return value


def _named_by(reference: str, root: Any) -> Any:
    if not reference.startswith("#/"):
        return None
    for part in reference[2:].split("/"):
        root = _mapping(root).get(unquote(part).replace("~1", "/").replace("~0", "~"))
    return root


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
