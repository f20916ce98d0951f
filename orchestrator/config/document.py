"""YAML as people type it, read into plain data that remembers its lines."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from ..core import ConfigError, plain_text
from ..core.spelling import suggest
from ..loading import read_text
from .fields import SECRET_NAME, Mistake, Place, Unquoted

MAX_CHARS = 1_000_000
MAX_VALUES = 200_000  # with aliases expanded
MAX_EXPANDED_CHARS = 10 * MAX_CHARS
MAX_DEPTH = 50

Form = TypeVar("Form", bound=BaseModel)

_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)\}")
# As other tools write a variable. Taken for a rule's secret, such text would never leak, and the rule would hold.
_FOREIGN_VARIABLE = re.compile(r"(?<!\$)\$\{(?!\w+\})\{? ?(?:(?:env|secrets)[:.])?([A-Z_][A-Z0-9_]*) ?(?:\}|:?[-?])")
_BARE_VARIABLE = re.compile(r"(?:Bearer )?\$([A-Z_][A-Z0-9_]*)")
_FROM_FILE = re.compile(r"\$\{from:(.+?)#/(.+)\}")
_CUT_AT_HASH = re.compile(r" #\d")
_PASTED = {
    ":\xa0": "Type plain spaces: it has a no-break one after a colon.",
    "(?m)^```": "Remove the ``` lines of Markdown.",
}
_SYNTAX_FIX = (
    "Indent with spaces, not tabs, and put quotes around any value that holds `: `, `{{ }}`, `${ }` or a comma "
    "inside brackets. Use single quotes around backslashes."
)


@dataclass
class Document:
    """A campaign's data before validation, with the line that each value came from."""

    name: str  # for messages
    folder: Path
    data: Any = None
    text: str | None = None  # None if the data came from Python
    lines: dict[Place, int] = field(default_factory=dict)
    variables: dict[Place, dict[str, str]] = field(default_factory=dict)  # what was read from the environment
    written: Any = None  # `data` before that
    unset: list[ConfigError] = field(default_factory=list)  # the target's credentials, which only workers need
    whole: Any = None  # `data` as it was read, before one of `targets` took the place of `target`
    target_name: str | None = None  # which one did
    renamed: dict[Place, Place] = field(default_factory=dict)  # where the values that it brought were written
    notices: list[str] = field(default_factory=list)  # what the user should know of that

    @classmethod
    def parse(cls, text: str, path: Path) -> "Document":
        document = cls(str(path), path.absolute().parent, text=text)
        if len(text) > MAX_CHARS:
            raise document.error((), f"The file is over the limit of {MAX_CHARS:,} characters.", fix="Split it.")
        try:
            parser = YAML(typ="safe", pure=True)
            parser.max_depth = MAX_DEPTH
            roots = [root for root in parser.compose_all(text) if root.value != ""]
        except MarkedYAMLError as error:
            line = (error.problem_mark or error.context_mark).line + 1
            start = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
            fix = next((fix for sign, fix in _PASTED.items() if re.search(sign, text)), _SYNTAX_FIX)
            raise ConfigError(f"{path}:{line}: not valid YAML: {error.problem}{start}.", fix=fix) from None
        except YAMLError as error:
            line = text.count("\n", 0, getattr(error, "position", 0)) + 1
            raise ConfigError(f"{path}:{line}: the file holds a control character.", fix="Remove it.") from None
        if not roots:
            raise document.error((), "The file is empty.", fix="`redwave init` writes an example.")
        if len(roots) > 1:
            raise document.error(
                (), f"The file holds {len(roots)} YAML documents.", fix="Remove the `---` between them."
            )
        document.data = _Reader(document, text).read(roots[0], ())
        return document

    def line(self, place: Place) -> int:
        found: Place = ()
        for part in place:
            if (*found, part) in self.lines:  # pydantic adds parts of its own, such as a union's tag
                found = (*found, part)
        return self.lines.get(found, 1)

    def error(self, place: Place, cause: str, *, fix: str = "") -> ConfigError:
        place = self._as_written(place)
        where = f"{self.name}:{self.line(place)}" if self.text is not None else self.name
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
        return ConfigError(f"{where}: {path}: {cause}" if path else f"{where}: {cause}", fix=fix)

    def _as_written(self, place: Place) -> Place:
        for depth in (2, 1):
            if place[:depth] in self.renamed:
                return (*self.renamed[place[:depth]], *place[depth:])
        return place

    def read_environment(self) -> None:
        """Replaces each `${NAME}`. `$${` stands for the characters `${`."""
        self.written = self.data
        self.data = self._substitute(self.data, ())

    def _substitute(self, value: Any, place: Place) -> Any:
        def look_up(match: re.Match[str]) -> str:
            name = match[1]
            if not name:
                return "${"
            if not os.environ.get(name):
                cause = f"The environment variable {name} is unset or empty."
                error = self.error(place, cause, fix=f"Run: export {name}=...")
                for_workers = place[:1] in (("target",), ("identities",)) and self.data.get("temporal")
                if not (for_workers and ("headers" in place or SECRET_NAME.search(name))):
                    raise error
                self.unset.append(error)
                return match[0]
            self.variables.setdefault(place, {})[name] = os.environ[name]
            return os.environ[name]

        if place == ("targets",):  # the one that is tested has become `target`, and the others need no variable
            return value
        if isinstance(value, dict):
            return {key: self._substitute(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._substitute(item, (*place, index)) for index, item in enumerate(value)]
        if not (isinstance(value, str) and "$" in value):
            return value
        if reference := _FROM_FILE.fullmatch(value):
            borrowed = self._borrowed(self.folder / reference[1], reference[2], place)
            return self._substitute(borrowed, place)
        if foreign := _FOREIGN_VARIABLE.search(value):
            fix = f"Write ${{{foreign[1]}}}, with no default. To keep the text as it is, start it with $${{."
            raise self.error(place, "An environment variable is not read in this form.", fix=fix)
        bare = _BARE_VARIABLE.fullmatch(value)
        if bare and bare[1] in os.environ:
            raise self.error(place, "An environment variable needs braces.", fix=f"Write ${{{bare[1]}}}.")
        return _VARIABLE.sub(look_up, value)

    def _borrowed(self, path: Path, pointer: str, place: Place) -> str:
        """The text that `${from:FILE#/key/key}` names. An item of a list is named by its `id`, or else its index."""
        try:
            value = Document.parse(read_text(path), path).data
        except ConfigError as error:
            raise self.error(place, error.cause, fix="Put that file back, or write the value here.") from error
        for part in pointer.split("/"):
            value = children_of(value).get(part.replace("~1", "/").replace("~0", "~"))
        if not isinstance(value, str) or _FROM_FILE.fullmatch(value):
            raise self.error(place, f"{path} has no text at /{pointer}.", fix="Write the value here, or use ${NAME}.")
        return value

    def validate(self, form: type[Form]) -> Form:
        try:
            return form.model_validate(self.data, context={"folder": self.folder, "document": self})
        except ValidationError as error:
            first, *others = sorted(map(self._explain, error.errors()), key=lambda problem: self.line(problem[0]))
        place, cause, fix = first
        others = [other for other in others if not _is_nested(other[0], place)]
        more = "".join(f"\n{self.error(place, cause, fix=fix)}" for place, cause, fix in others[:9])
        raise self.error(place, cause, fix=fix + more)

    def _explain(self, problem: ErrorDetails) -> tuple[Place, str, str]:
        """Never quotes the value at fault, which may be a credential."""
        place = tuple(part for part in problem["loc"] if part != "[key]")
        context = problem.get("ctx", {})
        if place[:1] == ("target",):
            place = place[:1] + place[2:]  # without the union's tag
        mistake = context.get("error")
        if isinstance(mistake, Mistake):
            return (*place, *mistake.at), mistake.cause, mistake.fix or "Correct it."
        match problem["type"]:
            case "missing":
                return place, "This key is missing or empty.", f"Add `{place[-1]}:` with a value."
            case "union_tag_not_found":
                return place, f"{context['discriminator']} is missing.", "Add it."
            case "union_tag_invalid":
                fix = suggest(context["tag"], re.findall(r"'(.+?)'", context["expected_tags"]))
                return (*place, "type"), f"`{context['tag']}` is not a known type.", fix
            case "enum" | "literal_error":
                options = re.findall(r"'(.+?)'", context["expected"])
                return place, f"It must be {context['expected']}.", suggest(str(problem["input"]), options)
            case "string_pattern_mismatch" if context["pattern"] == r"\S":
                return place, "This is empty.", "Give it a value."
            case "string_type":
                return place, "This must be text.", "Put it in quotes."
            case "int_parsing" | "float_parsing":
                return place, "This must be a number.", "Write it like 2000, with no unit or comma."
            case "dict_type" | "model_attributes_type":
                return place, "This must be a mapping.", "Write `key: value`, with a space after the colon."
            case "tuple_type" | "list_type":
                return place, "This must be a list.", "Start each item with `- `."
        return place, f"{problem['msg'].removeprefix('Value error, ')}.", "Correct the value."


def children_of(value: Any) -> dict[str, Any]:
    """A mapping's or a list's values, by the names that `${from:...}` knows them under."""
    if isinstance(value, dict):
        return {str(key): item for key, item in value.items()}
    children = {}
    for index, item in enumerate(value if isinstance(value, list) else ()):
        name = item.get("id", index) if isinstance(item, dict) else index
        children[str(name)] = item
    return children


def _is_nested(first: Place, second: Place) -> bool:
    """Whether one place lies within the other, so that both errors are about the same mistake."""
    depth = min(len(first), len(second))
    return first[:depth] == second[:depth]


class _Reader:
    """Turns YAML nodes into plain data, noting each value's line and enforcing the size limits."""

    def __init__(self, document: Document, text: str) -> None:
        self._document = document
        self._text = text
        self._values = 0
        self._chars = 0

    def read(self, node: Node, place: Place) -> Any:
        self._document.lines.setdefault(place, node.start_mark.line + 1)
        self._count(node, place, len(place))
        if isinstance(node, ScalarNode):
            return self._scalar(node, place)
        if isinstance(node, MappingNode):
            mapping = {}
            for key, value in self._pairs(node, place, len(place)).values():
                self._document.lines[*place, key.value] = key.start_mark.line + 1
                mapping[key.value] = self.read(value, (*place, key.value))
            return mapping
        return [self.read(item, (*place, index)) for index, item in enumerate(node.value)]

    def _count(self, node: Node, place: Place, depth: int) -> None:
        self._values += 1
        self._chars += len(node.value)
        if self._values > MAX_VALUES or self._chars > MAX_EXPANDED_CHARS or depth > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, {MAX_EXPANDED_CHARS:,} characters or {MAX_DEPTH} levels"
            raise self._document.error(
                place[:1], f"With aliases expanded, the file is over the limit of {limits}.", fix="Use fewer aliases."
            )

    def _scalar(self, node: ScalarNode, place: Place) -> str | None:
        if node.style:
            return plain_text(node.value)
        if _CUT_AT_HASH.match(self._text, node.end_mark.index) or str(node.tag).startswith("!"):
            raise self._document.error(
                place, "YAML would drop part of this value: ` #` starts a comment and `!` a tag.", fix="Quote it."
            )
        return None if node.value in ("", "~", "null", "Null", "NULL") else Unquoted(node.value)

    def _pairs(self, node: Node, place: Place, depth: int) -> dict[str, tuple[Node, Node]]:
        """A mapping's own entries, over those merged in with `<<`."""
        self._count(node, place, depth)
        if not isinstance(node, MappingNode):
            raise self._document.error(place, "`<<` can only merge a mapping.", fix="Point it at a mapping's anchor.")
        merged: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self._document.error(place, "YAML reads `{{ }}` as a mapping.", fix='Quote it: "{{ message }}".')
            if key.value == "<<":
                for source in [value] if isinstance(value, MappingNode | ScalarNode) else value.value:
                    merged = self._pairs(source, place, depth + 1) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                self._document.lines[*place, key.value] = key.start_mark.line + 1
                raise self._document.error((*place, key.value), f"This key is also on line {first}.", fix="Keep one.")
            else:
                own[key.value] = key, value
        return merged | own
