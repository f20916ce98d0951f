"""The settings of a target with `type: python`."""

import os
import shutil
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo, model_validator

from ...loading import path_in
from ...loading.name_clashes import OWN_MODULES_PREFIX
from ..connection import Function
from ..fields import Code, CodeReference, Filled, Mistake, Place, folder_of
from .base import AgentSpec, function_label

_HOOKS = ("setup", "reset", "state", "plant")
_IN_AN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")


def _interpreter(typed: str, info: ValidationInfo) -> str:
    """Links are not followed, since it is the link that selects a virtual environment."""
    path = path_in(folder_of(info), typed.strip())
    candidates = [path, *(path / inner for inner in _IN_AN_ENVIRONMENT)]
    if path.parent.name in ("bin", "Scripts") and path.stem in ("python", "python3"):  # as written on another system
        candidates += [path.parent.parent / inner for inner in _IN_AN_ENVIRONMENT]
    for candidate in candidates:
        if candidate.is_file():
            return str(candidate)
    on_path = shutil.which(typed.strip()) if typed.strip() == path.name else None
    if on_path is None:
        fix = "Name the agent's Python, such as .venv/bin/python. Paths are relative to the campaign file."
        raise Mistake(f"There is no Python at {os.path.normpath(path)}.", fix=fix)
    return str(Path(on_path).absolute())


class PythonSpec(AgentSpec):
    """An agent that is a Python function, or an agent of a known framework."""

    type: Literal["python"]
    function: Code = Field(
        description="`file.py:name` of a function, or of a LangGraph, OpenAI Agents SDK or Pydantic AI agent."
    )
    context: Function = Field(None, description="A function that makes a framework agent's context or dependencies.")
    interpreter: Annotated[Filled, AfterValidator(_interpreter)] | None = Field(
        None, description="The agent's own Python, in which it and its hooks run."
    )
    _typed_name: str = PrivateAttr("")

    @model_validator(mode="wrap")
    @classmethod
    def _import_only_where_it_runs(cls, data: Any, validate: Any, info: ValidationInfo) -> Self:
        if not isinstance(data, dict):
            return validate(data)  # type: ignore[no-any-return]
        typed = data.get("function")
        if data.get("interpreter") is not None:
            data = _with_references(data, folder_of(info))
        spec: Self = validate(data)
        if isinstance(typed, str):
            spec._typed_name = CodeReference.label_of(typed)
        return spec

    @property
    def references(self) -> dict[str, CodeReference]:
        """By its key, the code that `interpreter` is to import."""
        named = {"function": self.function, "context": self.context, **self.hooks.given}
        return {name: code for name, code in named.items() if isinstance(code, CodeReference)}

    @property
    def agent_label(self) -> str:
        if isinstance(self.function, CodeReference):
            return self.function.label
        label = function_label(self.function)
        is_unnamed = not callable(self.function) or label.startswith(OWN_MODULES_PREFIX)
        return self._typed_name if is_unnamed and self._typed_name else label

    def _where(self) -> str:
        return self.agent_label


def _with_references(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    data = dict(data)
    for key in ("function", "context"):
        if data.get(key) is not None:
            data[key] = _reference(data[key], folder, (key,))
    if isinstance(data.get("hooks"), dict):
        hooks = dict(data["hooks"])
        for key in _HOOKS:
            hook = hooks.get(key)
            if callable(hook) or (isinstance(hook, str) and "://" not in hook):
                hooks[key] = _reference(hook, folder, ("hooks", key))
        data["hooks"] = hooks
    return data


def _reference(typed: Any, folder: Path, at: Place) -> CodeReference:
    if isinstance(typed, CodeReference):
        return typed
    if not isinstance(typed, str):
        raise Mistake("An object cannot be sent to another `interpreter`.", fix="Name it as `file.py:name`.", at=at)
    source, _, attribute = typed.rpartition(":")
    if not source or not attribute:
        raise Mistake(f"`{typed}` does not name an object.", fix="Write `file.py:name` or `module:name`.", at=at)
    file = path_in(folder, source).resolve() if source.endswith(".py") else None
    if file and not file.is_file():
        raise Mistake(f"{file} does not exist.", fix="Paths are relative to the campaign file.", at=at)
    return CodeReference(text=str(typed), file=file)
