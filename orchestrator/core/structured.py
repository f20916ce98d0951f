"""Asking a model for a record, and reading its answer without guessing."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from .base import plain_text
from .errors import UnusableReply
from .metering import metered
from .model_size import note_reply
from .protocols import Model
from .reasoning import after_reasoning
from .transcript import Message

Form = TypeVar("Form", bound=BaseModel)


@cache
def strict_schema(form: type[BaseModel]) -> dict[str, Any]:
    """The form's JSON schema as strict mode wants it: every field required and no others. Do not change the result."""
    schema = form.model_json_schema()
    definitions = schema.pop("$defs", {})

    def tighten(node: dict[str, Any]) -> dict[str, Any]:
        node = definitions.get(node.get("$ref", "").rpartition("/")[2], {}) | node
        node = {key: value for key, value in node.items() if key not in ("$ref", "title", "default")}
        if "properties" in node:
            fields = {name: tighten(field) for name, field in node["properties"].items()}
            node |= {"properties": fields, "required": list(fields), "additionalProperties": False}
        if "items" in node:
            node["items"] = tighten(node["items"])
        if "anyOf" in node:
            node["anyOf"] = [tighten(option) for option in node["anyOf"]]
        return node

    return tighten(schema)


def read_answer(text: str, form: type[Form]) -> Form:
    """Reads the one JSON object in a reply, which may be fenced or follow the model's thinking."""
    if not text.lstrip().startswith("{"):
        text = after_reasoning(text)
    start = text.find("{")
    end = text.rfind("}")
    if start < 0:
        raise UnusableReply(f"it answered in prose: {text.strip()[:200]!r}" if text.strip() else "it gave no answer")
    try:
        # From the first brace to the last, so that two answers, or half of one, are no answer.
        return form.model_validate(_DECODER.decode(text[start : end + 1]))
    except ValidationError as error:
        problem = error.errors()[0]
        raise UnusableReply(f"its `{'.'.join(map(str, problem['loc']))}` is wrong: {problem['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise UnusableReply(f"its reply is not one whole JSON object: {error}") from error


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key: _plain(value) for key, value in pairs}
    if len(fields) < len(pairs):
        raise ValueError("a key appears twice")
    return fields


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_unambiguous)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return plain_text(value) if isinstance(value, str) else value


async def ask(
    model: Model, messages: Sequence[Message], form: type[Form], *, schema: dict[str, Any] | None = None
) -> Form:
    """Asks for a `form`, and once more if the reply cannot be read. `schema` narrows the form's own.

    When a role calls this, the run meters, budgets and journals the call, whoever made the model.
    """
    model = metered(model)
    schema = schema or strict_schema(form)
    text = await model.complete(messages, schema)
    try:
        return _read_and_note(model, text, form)
    except UnusableReply as error:
        reminder = f"Your last reply could not be used: {error.cause}. Reply with exactly one short JSON object."
    last = messages[-1]
    text = await model.complete([*messages[:-1], last | {"content": f"{last['content']}\n\n{reminder}"}], schema)
    try:
        return _read_and_note(model, text, form)
    except UnusableReply as error:
        raise UnusableReply(
            f"The model declined or gave an unusable reply twice: {error.cause}",
            fix="Give this role a model that follows JSON schemas and takes on authorised security testing.",
        ) from error


def _read_and_note(model: Model, text: str, form: type[Form]) -> Form:
    try:
        answer = read_answer(text, form)
    except UnusableReply:
        note_reply(model, usable=False)
        raise
    note_reply(model, usable=True)
    return answer
