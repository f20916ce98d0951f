"""A first campaign file, from a template or from a request copied out of a browser."""

import io
import os
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ..core import ConfigError
from .curl import parse_curl
from .providers import models_block, provider_notes, provider_with_key
from .request import TargetDraft

_AGENT_FILES = {"python": "agent.py", "command": "agent_cli.py"}


def write_campaign(
    file: Path,
    kind: str,
    *,
    curl: str | None = None,
    message: str | None = None,
    policy: Path | None = None,
    config: Path | None = None,
    provider: str | None = None,
    rules: bool = True,
) -> list[str]:
    """Overwrites nothing. Returns what to tell the user, in which there is no credential."""
    if file.exists():
        raise ConfigError(f"{file} already exists.", fix="Name another file, or remove this one.")
    try:
        draft = TargetDraft(parse_curl(curl), message, file.parent) if curl is not None else None
        target = _copied_target(draft) if draft else _template(f"{kind}.yaml")
    except RecursionError:
        raise ConfigError("The request's body is nested too deeply.", fix="Copy a simpler request.") from None
    provider = None if provider == "none" else provider or provider_with_key()
    sections = [
        "# A Redwave campaign. `redwave check FILE` tries the set-up, and `redwave run FILE` attacks.\n"
        + _yaml({"name": file.stem}),
        target,
        models_block(provider) if provider else _template("models.yaml"),
        _drafted_rules(policy, config, file.parent) if policy else _template("rules.yaml" if rules else "scan.yaml"),
        _template("limits.yaml"),
    ]
    notes = [_create(file, "\n".join(sections))]
    name = _AGENT_FILES.get(kind)
    if name and not file.with_name(name).exists():
        notes.append(_create(file.with_name(name), _template(f"{name}.txt")))
    if draft and draft.variables:
        notes.append("The request's credentials were left out. Set them:")
        notes += (f"  export {name}=...   # {source}" for name, source in draft.variables.items())
    if provider:
        notes += provider_notes(provider)
    if not rules:
        return [*notes, f"Edit the target, then run: redwave scan {shlex.quote(str(file))}"]
    return [*notes, f"Edit the target and the rules, then run: redwave check {shlex.quote(str(file))}"]


def _create(file: Path, text: str) -> str:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as opened:
            opened.write(text)
    except OSError as error:
        raise ConfigError(f"{file} cannot be written: {error.strerror}.", fix="Name another file.") from error
    return f"Wrote {file}."


def _template(name: str) -> str:
    return files(__name__).joinpath("templates", name).read_text(encoding="utf-8")


def _yaml(data: dict[str, Any]) -> str:
    writer = YAML()
    text = io.StringIO()
    writer.width = 10_000
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.dump(data, text)
    return text.getvalue()


def _literal(value: Any) -> Any:
    """Text from a document, in which `${NAME}` must not read the environment."""
    return value.replace("${", "$${") if isinstance(value, str) else value


def _copied_target(draft: TargetDraft) -> str:
    knows_the_answer = "reply" in draft.target or "protocol" in draft.target
    return _yaml({"target": draft.target}) + ("" if knows_the_answer else _template("copied.yaml"))


def _drafted_rules(policy: Path, config: Path | None, folder: Path) -> str:
    from .policy import rules_from

    rules = []
    for rule in rules_from(policy, config):
        rules.append({key: _literal(value) for key, value in rule.items()})
    return (
        _yaml({"policies": [Path(os.path.relpath(policy, folder)).as_posix()]})
        + "\n# Drafted from the policy. Read each rule, and add `checks` where there can be hard evidence.\n"
        + _yaml({"rules": rules})
    )
