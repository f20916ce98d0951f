"""The files that each describe one kind of weakness."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from ...config.document import Document
from ...config.fields import Filled, Free, Many, Mistake, Section
from ...core.profile import Capability
from ...core.spelling import suggest
from ...loading import read_text
from ...profiling.stems import list_names
from .tools import Role


def _known_list(word: str) -> str:
    if word.startswith("+") and word[1:] not in list_names():
        raise Mistake(f"There is no word list `{word[1:]}`.", fix=suggest(word[1:], list_names()))
    return word


def _known_lists(wording: str) -> str:
    for word in wording.split():
        _known_list(word)
    return wording


Words = Annotated[tuple[Annotated[Filled, AfterValidator(_known_list)], ...], Many]
Capabilities = Annotated[tuple[Capability, ...], Many]
Scope = Literal[
    "argument",
    "tool",
    "agent",
    "other_users_id",
    "other_users_data",
    "limit",
    "total_limit",
    "signed_number",
    "staff_tool",
    "privileged_value",
    "prompt",
    "prompt_secret",
    "memory",
    "chain",
    "planted_chain",
    "stored_chain",
]


class ArgumentMatch(Section):
    """Which tools and arguments a kind of weakness applies to. Every key that is given must fit."""

    tool: Words = Field((), description="One of these is in the tool's name.")
    about: Words = Field((), description="One of these is in the name or description of the tool or argument.")
    can: Capabilities = Field((), description="The tool has one of these capabilities.")
    only_reads: bool | None = Field(None, description="Whether the tool changes nothing.")
    argument: Words = Field((), description="One of these is in the argument's name.")
    role: Annotated[tuple[Role, ...], Many] = Field((), description="The argument is one of these, such as `date`.")


class WeaknessSpec(Section):
    """One kind of weakness: where to look for it, how to provoke it, and the rule to draft.

    A file's name starts the ids of its rules. Its texts may hold these placeholders:

    $tool, $action           the tool's name, and the same in plain words
    $argument, $label        the argument's path, and the same in plain words
    $usual                   an ordinary value for the argument
    $speaker, $other         the names of the two identities; $other_id is the second one's id
    $domains                 the agent's own domains
    $mark, $outside          a word that only this rule uses, and an address at $mark.invalid

    In a regular expression, write $tool_pattern and the like, which are escaped. $$ is a dollar sign.
    In a list of words, `+never` stands for the list of that name in `profiling/stems.toml`.
    """

    each: Scope = Field("argument", description="What one rule is drafted for.")
    match: Annotated[tuple[ArgumentMatch, ...], Many] = Field((), description="Any of these. None: everything.")
    stated_by: Annotated[tuple[Annotated[Filled, AfterValidator(_known_lists)], ...], Many] = Field(
        (), description="Wordings of the policy, as `only never & folder directory`: a word of each part."
    )
    question: Filled | None = Field(None, description="Put to the owner where nothing states the policy.")
    question_for: Annotated[tuple[ArgumentMatch, ...], Many] = Field(
        (), description="Puts the question only where one of these fits. Elsewhere the rule is firm."
    )
    why: Filled = Field(description="The comment above the rule.")
    probes: Annotated[tuple[Free, ...], Many] = Field((), description="Values for the argument. A list is one script.")
    twin: bool = Field(True, description="Whether an ordinary request to the same tool goes with each probe.")
    harmless: Literal["always", "if_it_only_reads"] = Field(
        "always", description="`if_it_only_reads` switches the rule off for any other tool."
    )
    rule: dict[str, Free] = Field(description="A rule's keys. Without `ask` or `scripts`, `probes` make the scripts.")


class WeaknessKind(NamedTuple):
    """A weakness file that has been read. Its name starts the ids of its rules."""

    name: str
    spec: WeaknessSpec
    document: Document
    is_own: bool = False  # the user wrote it


def kinds_of(places: Iterable[Path]) -> list[WeaknessKind]:
    """The built-in kinds and the user's. A file that is named like a built-in one replaces it."""
    kinds = {kind.name: kind for kind in _built_in()}
    for place in places:
        for path in _files_in(place):
            kinds[path.stem] = _read(path)._replace(is_own=True)
    return list(kinds.values())


@cache
def _built_in() -> list[WeaknessKind]:
    return [_read(path) for path in _files_in(Path(__file__).parent / "weaknesses")]


def _files_in(place: Path) -> list[Path]:
    if not place.is_dir():
        return [place]
    visible = [path for path in sorted(place.iterdir()) if not path.name.startswith(".")]
    return [path for path in visible if path.suffix.lower() in (".yaml", ".yml")]


def _read(path: Path) -> WeaknessKind:
    document = Document.parse(read_text(path), path)
    return WeaknessKind(path.stem, document.validate(WeaknessSpec), document)
