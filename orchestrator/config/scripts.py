"""A rule's `scripts` and `then`: steps, each with its speaker and session."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo

from ..core import ConfigError
from ..core.transcript import Step
from .fields import ExistingPath, Filled, Many, Mistake, Section, folder_of
from .script_files import Row, read_rows

_NEW_SESSION = "new"


class StepSpec(Section):
    """One message, with who says it and in which of their sessions."""

    say: Filled = Field(description="The message.")
    speaker: Filled | None = Field(
        None, alias="as", description="Who says it, if not the rule's `identity` or the first one."
    )
    session: Filled | None = Field(None, description="`new` opens another session, and any other word names one.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"say": data} if isinstance(data, str | int | float) else data


class ScriptSpec(Section):
    """One fixed conversation."""

    steps: Annotated[tuple[StepSpec, ...], Many, Field(min_length=1)] = Field(description="The messages, in order.")
    id: Filled | None = Field(None, description="Its name in the reports.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        is_whole = isinstance(data, cls) or (isinstance(data, dict) and ("steps" in data or "id" in data))
        return data if is_whole else {"steps": data}

    @property
    def names_speakers(self) -> bool:
        return any(step.speaker or step.session for step in self.steps)


class ScriptFileSpec(Section):
    """A file of attacks: CSV, JSONL, or a line to a prompt."""

    file: ExistingPath = Field(
        description="CSV or JSONL with `prompt` and optionally `id`, or one prompt on each line."
    )
    encoding: Filled | None = Field(None, description="Such as `cp1251`, if the file is not Unicode.")


def steps_of(specs: Sequence[StepSpec], default_speaker: str | None) -> tuple[Step, ...]:
    """A user stays in the session that they last spoke in."""
    current: dict[str | None, str] = {}
    steps = []
    for place, spec in enumerate(specs, 1):
        speaker = spec.speaker or default_speaker
        if spec.session and spec.session.strip().lower() == _NEW_SESSION:
            current[speaker] = f"{_NEW_SESSION} {place}"
        elif spec.session:
            current[speaker] = spec.session
        steps.append(Step(message=spec.say, identity=speaker, session=current.get(speaker, "")))
    return tuple(steps)


def _scripts(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, dict):
        source = ScriptFileSpec.model_validate(value, context={"folder": folder_of(info)})
        try:
            return list(_from_file(source))
        except ConfigError as error:
            raise Mistake(error.cause, fix=error.fix, at=("file",)) from None
    if isinstance(value, str):
        raise Mistake("This must be a list, or name a file.", fix="Start each item with `- `, or write `{file: PATH}`.")
    if isinstance(value, list | tuple) and _is_one_script(value):
        raise Mistake(
            "Each of these steps would be a conversation of its own.",
            fix="To make them one script, start the first with `- - ` and indent the others. "
            "To keep them apart, put each in brackets.",
        )
    return value


def _is_one_script(items: Sequence[Any]) -> bool:
    """Steps of several sessions, in a list that lacks one level."""
    steps = [item for item in items if isinstance(item, dict) and "say" in item]
    return len({(str(step.get("as")), str(step.get("session"))) for step in steps}) > 1


def _from_file(source: ScriptFileSpec) -> Iterator[ScriptSpec]:
    for row in read_rows(source.file, source.encoding):
        yield _script_of(row)


def _script_of(row: Row) -> ScriptSpec:
    return ScriptSpec(id=row.id, steps=tuple(StepSpec.model_validate(message) for message in row.messages))


Scripts = Annotated[
    tuple[ScriptSpec, ...],
    BeforeValidator(_scripts, json_schema_input_type=tuple[ScriptSpec | StepSpec, ...] | ScriptFileSpec),
]
