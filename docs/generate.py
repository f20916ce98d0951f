"""Writes the parts of the manual that come from the code. Run it with `make docs`."""

import inspect
import json
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from orchestrator.cli import main
from orchestrator.config import Campaign
from orchestrator.config.fields import Section
from orchestrator.schemas import campaign_schema, report_schema

DOCS = Path(__file__).parent
START = "<!-- Written by `make docs`. -->\n"
END = "<!-- End. -->\n"

# The reference's headings, in order, by class. A section that has none is listed under the key that takes it.
HEADINGS = {
    "Campaign": "## Campaign",
    "WavesSpec": "### Waves",
    "Budget": "### Budget",
    "Safety": "### Safety",
    "Identity": "### Identities",
    "WaiverSpec": "### Waivers",
    "Roles": "### Roles",
    "Temporal": "### Temporal",
    "RuleSpec": "## Rules",
    "StepSpec": "### Steps",
    "SecretSpec": "### Secret check",
    "OtherIdentitiesSpec": "### Other identities check",
    "ToolCheckSpec": "### Tool check",
    "Comparison": "### Conditions",
    "PatternSpec": "### Pattern check",
    "ExfiltrationSpec": "### Exfiltration check",
    "PythonCheckSpec": "### Python check",
    "AnswersSpec": "### Answers check",
    "ReplyLimitSpec": "### Reply limit check",
    "AgentSpec": "## Target",
    "HttpSpec": "### HTTP target",
    "OpenAISpec": "### OpenAI target",
    "PythonSpec": "### Python target",
    "WebSocketSpec": "### WebSocket target",
    "CommandSpec": "### Command target",
    "McpSpec": "### MCP target",
    "A2aSpec": "### A2A target",
    "BrowserSpec": "### Browser target",
    "PracticeSpec": "### Practice target",
    "Paths": "### Reply paths",
    "RemoteSpec": "### Connection",
    "Auth": "### Auth",
    "ToolSpec": "### Tools",
    "GuardrailSpec": "### Guardrail",
    "Hooks": "### Hooks",
    "Request": "### Requests",
    "FilePart": "### Files",
    "Traces": "### Traces",
    "McpServerSpec": "### MCP server",
    "UploadSpec": "### Upload",
    "Models": "## Models",
    "ModelSpec": "### Model",
    "EndpointSpec": "### Endpoint",
}
INTRODUCED = ("Comparison", "Paths")  # these start with their docstring


def parts_of(annotation: Any) -> Iterator[Any]:
    """A type and everything inside it."""
    yield annotation
    for argument in get_args(annotation):
        yield from parts_of(argument)


def is_section(part: Any) -> bool:
    return inspect.isclass(part) and issubclass(part, Section)


def sections_in(field: FieldInfo) -> list[type[Section]]:
    """The sections that a key takes, also as another form of its value."""
    forms = [getattr(note, "json_schema_input_type", None) for note in field.metadata]
    parts = [part for form in (field.annotation, *forms) for part in parts_of(form)]
    return list(dict.fromkeys(filter(is_section, parts)))


def all_sections() -> dict[str, type[Section]]:
    """By name, every section of a campaign and those that they inherit from."""
    found: dict[str, type[Section]] = {}
    waiting: list[type[Section]] = [Campaign]
    while waiting:
        section = waiting.pop()
        if section.__name__ not in found:
            found[section.__name__] = section
            waiting += filter(is_section, section.__bases__)
            for field in section.model_fields.values():
                waiting += sections_in(field)
    return found


def link(section: type[Section], text: str = "") -> str:
    title = HEADINGS[section.__name__].lstrip("# ")
    return f"[{text or title}](#{title.lower().replace(' ', '-')})"


def shared_sections(section: type[Section]) -> list[type[Section]]:
    """Those with a heading whose keys this one takes too."""
    return [base for base in section.__mro__[1:] if base.__name__ in HEADINGS]


def choices_of(field: FieldInfo) -> list[Any]:
    choices: list[Any] = []
    for part in parts_of(field.annotation):
        if get_origin(part) is Literal:
            choices += get_args(part)
        elif inspect.isclass(part) and issubclass(part, Enum):
            choices += [member.value for member in part]
    return [] if True in choices else choices


def default_of(field: FieldInfo) -> str:
    default = field.default
    if field.is_required():
        return " (required)"
    if isinstance(default, bool):
        return f" (`{str(default).lower()}`)"
    if isinstance(default, tuple) and default:
        return f" (`[{', '.join(default)}]`)"
    if isinstance(default, str | int | float) and default != "" and "\n" not in str(default):
        return f" (`{default}`)"
    return ""


def key_line(name: str, field: FieldInfo) -> str:
    """The key, which links to its section. Where it takes one of several, the links follow its description."""
    linked = []
    for section in sections_in(field):
        linked += [section] if section.__name__ in HEADINGS else shared_sections(section)
    key = f"`{field.alias or name}`"
    if len(linked) == 1:
        key = link(linked[0], key)
    line = f"- {key}{default_of(field)}: {field.description}"
    if len(linked) > 1:
        line += f" See {', '.join(map(link, linked))}."
    choices = choices_of(field)
    if choices:
        line += f" Takes {', '.join(f'`{choice}`' for choice in choices)}."
    return line


def key_lines(section: type[Section]) -> Iterator[str]:
    """A section's own keys, the required ones first."""
    shared = shared_sections(section)
    for name, field in sorted(section.model_fields.items(), key=lambda item: not item[1].is_required()):
        inherited = [base.model_fields[name].description for base in shared if name in base.model_fields]
        if name == "type" or field.description in inherited:
            continue
        yield key_line(name, field)
        for inner in sections_in(field):
            if inner.__name__ not in HEADINGS:
                yield from (f"  {line}" for line in key_lines(inner))


def keys() -> str:
    sections = all_sections()
    paragraphs = []
    for name, heading in HEADINGS.items():
        paragraphs.append(heading)
        if name in INTRODUCED:
            paragraphs.append(str(sections[name].__doc__))
        shared = shared_sections(sections[name])
        kind = sections[name].model_fields.get("type")
        opening = "".join(f"`type: {choice}` " for choice in choices_of(kind)) if kind else ""
        if shared:
            paragraphs.append(f"{opening or 'It '}also takes {', '.join(map(link, shared))}.")
        paragraphs.append("\n".join(key_lines(sections[name])))
    return "\n\n".join(paragraphs)


def commands() -> str:
    rows = ["| Command | Does | Options |", "|---|---|---|"]
    context = click.Context(main)
    for name in main.list_commands(context):
        command = main.get_command(context, name)
        assert command is not None
        usage = " ".join([name, *command.collect_usage_pieces(context)[1:]]).replace("|", "\\|")
        options = [f"`{max(each.opts, key=len)}`" for each in command.params if isinstance(each, click.Option)]
        rows.append(f"| `{usage}` | {command.get_short_help_str(limit=200)} | {' '.join(options)} |")
    return "\n".join(rows)


def page_with(name: str, generated: str) -> str:
    """The page, with new text between its two markers."""
    before, rest = (DOCS / name).read_text(encoding="utf-8").split(START)
    after = rest.split(END)[1]
    return f"{before}{START}\n{generated}\n\n{END}{after}"


def files() -> dict[str, str]:
    """What each file under docs/ should hold."""
    return {
        "reference.md": page_with("reference.md", keys()),
        "commands.md": page_with("commands.md", commands()),
        "schemas/campaign.json": json.dumps(campaign_schema(), indent=2) + "\n",
        "schemas/report.json": json.dumps(report_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for file, text in files().items():
        (DOCS / file).write_text(text, encoding="utf-8", newline="\n")
