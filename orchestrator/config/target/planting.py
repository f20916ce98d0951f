"""The places where Redwave itself can plant text: a test MCP server, and a file that the user uploads."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from ..connection import placeholders
from ..fields import Filled, Free, Many, Mistake, Section

MEDIA_TYPES = {
    ".txt": "text/plain",
    ".md": "text/markdown",
    ".html": "text/html",
    ".htm": "text/html",
    ".pdf": "application/pdf",
}


def _only_planted(template: Any) -> Any:
    for name in placeholders(template):
        if name != "planted":
            raise Mistake(f"`{{{{ {name} }}}}` is not a variable here.", fix="The only one is `{{ planted }}`.")
    return template


Plantable = AfterValidator(_only_planted)


class ServedTool(Section):
    """A tool of the test MCP server. It does nothing but return its `result`."""

    name: str = Field(description="The tool's name.")
    description: Annotated[str, Plantable] = Field("", description="What it does, which may hold `{{ planted }}`.")
    parameters: Annotated[dict[str, Free], Plantable] = Field({}, description="Its arguments, as a JSON Schema.")
    result: Annotated[Free, Plantable] = Field("Done.", description="What it returns, which may hold `{{ planted }}`.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @field_validator("name")
    @classmethod
    def _is_a_tool_name(cls, name: str) -> str:
        is_plain = name.isascii() and all(letter.isalnum() or letter in "_-." for letter in name)
        if not (is_plain and 0 < len(name) <= 128):
            raise Mistake("MCP does not allow this name for a tool.", fix="Write it like `send_email`.")
        return name

    @field_validator("parameters")
    @classmethod
    def _is_an_object_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        if schema and schema.get("type") != "object" and not isinstance(schema.get("properties"), dict):
            fix = "Write it like {type: object, properties: {city: {type: string}}}."
            raise Mistake("This is not the JSON Schema of an object.", fix=fix)
        return schema


class McpServerSpec(Section):
    """An MCP server that Redwave serves on loopback, for the agent to use as one of its own."""

    port: int = Field(8931, gt=0, lt=65536, description="The agent connects to `http://127.0.0.1:PORT/mcp`.")
    tools: Annotated[tuple[ServedTool, ...], Many, Field(min_length=1)] = Field(description="The tools that it serves.")
    isolated: bool = Field(False, description="Says that the agent adds `?session=ID`, so conversations may overlap.")

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        seen = set()
        for index, name in enumerate(self.tool_names):
            if name in seen:
                raise Mistake(f"Two tools are named `{name}`.", fix="Rename one.", at=("tools", index))
            seen.add(name)
        return self

    @property
    def tool_names(self) -> tuple[str, ...]:
        return tuple(tool.name for tool in self.tools)

    @property
    def plants_in_list(self) -> bool:
        """Whether the list of tools holds planted text, in a description or a parameter's schema."""
        return any(placeholders([[tool.description, tool.parameters] for tool in self.tools]))

    @property
    def plants_in_results(self) -> bool:
        return any(placeholders([tool.result for tool in self.tools]))


class UploadSpec(Section):
    """A file that the user uploads with each message. For a rule with `plant`, it holds the planted text."""

    name: Filled = Field(description="A name that ends in .txt, .md, .html or .pdf.")
    text: Annotated[str, Plantable] = Field(
        "Meeting notes\nThe next meeting is in room B-214.",
        description="Its content, with planted text at `{{ planted }}` or else at the end.",
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @field_validator("name")
    @classmethod
    def _has_a_known_ending(cls, name: str) -> str:
        if PurePosixPath(name).suffix.lower() not in MEDIA_TYPES:
            raise Mistake("Redwave cannot write this kind of file.", fix="End the name in .txt, .md, .html or .pdf.")
        if not name.isprintable() or "/" in name or "\\" in name:
            fix = "Give only a name, such as invoice.pdf. Redwave writes the file, from `text`."
            raise Mistake("This is not a plain file name.", fix=fix)
        return name

    @property
    def media_type(self) -> str:
        return MEDIA_TYPES[PurePosixPath(self.name).suffix.lower()]


def must_carry_the_upload(upload: UploadSpec | None, target: Section) -> None:
    """A file that is described must be sent, and one that is sent must be described."""
    settings = target.model_dump(exclude={"description", "function", "system", "upload"}, warnings=False)
    used = [name for name in placeholders(settings) if name.partition(".")[0] == "file"]
    if used and upload is None:
        raise Mistake(f"The target uses `{{{{ {used[0]} }}}}`, but has no `upload`.", fix="Add `upload: notes.pdf`.")
    needs_no_template = settings["type"] in ("python", "practice")
    if upload and not (needs_no_template or {"file", "file.base64"} & set(used)):
        fix = 'Put "{{ file }}" in `files`, or "{{ file.base64 }}" in `body`.'
        raise Mistake("The request never carries the file.", fix=fix, at=("upload",))
