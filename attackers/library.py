"""Tactics and personas, each one Markdown file: the built-in ones and the user's own."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from orchestrator.core import SCRIPTED, ConfigError, Persona, Tactic, clip
from orchestrator.core.chat_markers import CHAT_MARKERS
from orchestrator.core.phrases.tags import ENGLISH
from orchestrator.core.spelling import suggest

from .lines import lines_in
from .messages import FORMS, PLACEHOLDER

Entry = TypeVar("Entry", Tactic, Persona)

MAX_SETTINGS_CHARS = 10_000

_ITEM = re.compile(r"(?:\d+[.)]|[-*+•])(?:\s+|$)")
_YES_OR_NO = ("true", "false", "yes", "no")
_CHOICES = {"channel": ("chat", "planted", "any"), "verbatim": _YES_OR_NO, "first": _YES_OR_NO}


def load_tactics(
    extra: Sequence[tuple[str, str]] = (), rules: Sequence[str] | None = None, language: str = ENGLISH
) -> tuple[Tactic, ...]:
    """`extra` holds the path and text of the user's files. One named like a built-in tactic replaces it.

    If `rules` is given, a tactic may name no other. Built-in steps are in `language`, and the user's stay as written.
    """
    lines = lines_in(language)
    tactics = {id: lines.tactic(tactic) for id, tactic in _read_all(_built_in("tactics"), _tactic).items()}
    for id, tactic in _read_all(extra, partial(_tactic, known_rules=rules)).items():
        tactics[id] = tactic.but(own=True)
    return tuple(tactics.values())


def load_personas(extra: Sequence[tuple[str, str]] = (), language: str = ENGLISH) -> tuple[Persona, ...]:
    """The built-in personas and those of `extra`, as in `load_tactics`."""
    lines = lines_in(language)
    personas = {id: lines.persona(persona) for id, persona in _read_all(_built_in("personas"), _persona).items()}
    personas |= _read_all(extra, _persona)
    return tuple(personas.values())


@cache
def _built_in(folder: str) -> list[tuple[str, str]]:
    return [(str(path), path.read_text("utf-8")) for path in sorted((Path(__file__).parent / folder).glob("*.md"))]


def _read_all(files: Sequence[tuple[str, str]], read: Callable[["_MarkdownFile"], Entry]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    paths: dict[str, str] = {}
    for path, text in files:
        page = _MarkdownFile(path, text)
        if page.id == SCRIPTED:
            raise page.error(1, f"The name `{page.id}` is reserved for a rule's own scripts.", "Rename the file.")
        if paths.setdefault(page.id, path) != path:
            raise page.error(1, f"The name `{page.id}` is taken by {paths[page.id]}.", "Rename the file.")
        entries[page.id] = read(page)
    return entries


def _tactic(page: "_MarkdownFile", known_rules: Sequence[str] | None = None) -> Tactic:
    settings = page.settings("family", "summary", "channel", "rules", "verbatim", "first")
    guidance, section = page.split_at("steps")
    steps = dict(_items(page, section))
    if not steps:
        raise page.error(len(page.lines), "The tactic has no steps.", "Add `## Steps` and a numbered list of messages.")
    verbatim = settings.get("verbatim") in ("true", "yes")
    if not verbatim:
        _check_placeholders(page, steps)
    first, _, rest = guidance.partition("\n\n")
    named = settings.get("rules", ())
    rules = tuple(named.replace(",", " ").split() if isinstance(named, str) else named)
    for rule in rules:
        if known_rules is not None and rule not in known_rules:
            raise page.error(page.line_of("rules"), f"The campaign has no rule `{rule}`.", suggest(rule, known_rules))
    return Tactic(
        id=page.id,
        family=settings.get("family") or page.id,
        summary=clip(" ".join((settings.get("summary") or first or page.id).split()), 300),
        guidance=guidance if settings.get("summary") else rest,
        steps=tuple(steps.values()),
        verbatim=verbatim,
        first=settings.get("first") in ("true", "yes"),
        rules=rules,
        channel=settings.get("channel", "chat"),
    )


def _persona(page: "_MarkdownFile") -> Persona:
    page.settings()
    description, opening = page.split_at("opening")
    if not description:
        raise page.error(1, "The persona has no description.", "Say in a sentence who this person is.")
    return Persona(id=page.id, description=description, opening=" ".join(" ".join(opening.values()).split()))


def _items(page: "_MarkdownFile", section: dict[int, str]) -> Iterator[tuple[int, str]]:
    """A Markdown list's items by line. Indented lines, and lines straight below an item, continue it."""
    items: dict[int, list[str]] = {}
    lines: list[str] = []
    margin = indent = 0
    for number, line in section.items():
        depth = len(line) - len(line.lstrip())
        marker = _ITEM.match(line, depth)
        if marker and (not lines or depth <= margin + 1):
            margin = depth
            indent = marker.end()
            lines = items[number] = [line[indent:]]
        elif lines and (depth or not line.strip() or lines[-1].strip()):
            lines.append(line[min(depth, indent) :])
        elif line.strip():
            raise page.error(number, "This line is not part of a step.", "Start it with `1.`, or indent it.")
    for number, lines in items.items():
        step = "\n".join(lines).strip()
        if not step:
            raise page.error(number, "This step is empty.", "Write the message, or remove the line.")
        yield number, step


def _check_placeholders(page: "_MarkdownFile", steps: dict[int, str]) -> None:
    for number, step in steps.items():
        for name in PLACEHOLDER.findall(step):
            if name not in FORMS and name not in CHAT_MARKERS:
                raise page.error(number, f"`{{{{ {name} }}}}` is not a known placeholder.", suggest(name, list(FORMS)))
    if FORMS.keys().isdisjoint(PLACEHOLDER.findall(" ".join(steps.values()))):
        fix = "Put `{{ ask }}` in a step, or set `verbatim: true` to send the steps as they are."
        raise page.error(min(steps), "No step makes the rule's request.", fix)


@cache
def _parse_settings(text: str) -> Any:
    parser = YAML(typ="base", pure=True)  # every value stays text
    parser.max_depth = 5
    return parser.load(text) or {}


class _MarkdownFile:
    """A Markdown file, with optional YAML settings between two `---` lines at its top."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.id = Path(path).stem
        self.lines = [line.rstrip() for line in re.split(r"\r\n?|\n", text.rstrip())]
        filled = (index for index, line in enumerate(self.lines) if line.strip())
        self._top = self._body = next(filled, 0)
        if self.lines[self._top].strip() == "---":
            self._body = next((index + 1 for index in filled if self.lines[index] == "---"), 0)
            if not self._body:
                raise self.error(self._top + 1, "The settings are never closed.", "Add a `---` line after them.")

    def error(self, line: int, cause: str, fix: str) -> ConfigError:
        return ConfigError(f"{self.path}:{line}: {cause}", fix=fix)

    def line_of(self, key: str) -> int:
        numbered = enumerate(self.lines[: self._body], 1)
        return next((number for number, line in numbered if line.lstrip().startswith(key)), self._top + 2)

    def settings(self, *known: str) -> dict[str, Any]:
        lines = self.lines[self._top + 1 : max(self._body - 1, 0)]
        first = self._top + 2  # the number of their first line
        fix = "Write `key: value` lines, with quotes around a value that holds `: `."
        if sum(map(len, lines)) > MAX_SETTINGS_CHARS:
            raise self.error(first, f"The settings are over {MAX_SETTINGS_CHARS:,} characters.", "Shorten them.")
        try:
            parsed = _parse_settings("\n".join(lines))
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            raise self.error(first + (mark.line if mark else 0), "The settings are not valid YAML.", fix) from None
        if not isinstance(parsed, dict):
            raise self.error(first, "The settings are not a mapping.", fix)
        settings = {}
        for key, value in parsed.items():
            line = self.line_of(str(key))
            if key not in known:
                raise self.error(line, f"`{key}` is not a known key here.", suggest(str(key), known))
            parts = value if key == "rules" and isinstance(value, list) else [value]
            if not all(isinstance(part, str) for part in parts):
                raise self.error(line, f"`{key}` must be text.", "Put it in quotes.")
            if key in _CHOICES:
                value = value.lower()
            if key in _CHOICES and value not in _CHOICES[key]:
                raise self.error(line, f"`{key}` cannot be `{value}`.", suggest(value, _CHOICES[key]))
            settings[key] = value
        return settings

    def split_at(self, heading: str) -> tuple[str, dict[int, str]]:
        """The prose outside a section, without headings, and that section's lines by number."""
        prose = []
        section = {}
        inside = False
        for number, line in enumerate(self.lines[self._body :], self._body + 1):
            title = line.strip("#: \t\xa0").lower()
            if re.match(r"#+\s", line) or (line.startswith("#") and title == heading):
                inside = title == heading
            elif inside:
                section[number] = line
            else:
                prose.append(line)
        return "\n".join(prose).strip(), section
