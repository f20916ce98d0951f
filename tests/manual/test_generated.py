"""The parts of the manual that `make docs` writes."""

import re

import pytest

from docs import generate
from orchestrator.schemas import campaign_schema

FILES = generate.files()


def keys_in(schema):
    """Each key at any depth of a JSON Schema, with its own schema."""
    if isinstance(schema, dict):
        if schema.get("additionalProperties") is False:
            yield from schema["properties"].items()
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from keys_in(part)


@pytest.mark.parametrize("name", FILES)
def test_a_generated_file_is_current(name):
    is_current = (generate.DOCS / name).read_text(encoding="utf-8") == FILES[name]
    assert is_current, "Run `make docs`."


def test_every_key_has_a_sentence_in_the_schema_and_the_reference():
    keys = [(key, schema) for key, schema in keys_in(campaign_schema()) if key != "type"]
    assert len(keys) > 200
    for key, schema in keys:
        description = schema.get("description", "")
        assert description.endswith("."), f"Give `{key}` a `Field(description=...)`."
        assert re.search(rf"- \[?`{key}`.*: {re.escape(description)}", FILES["reference.md"]), key
