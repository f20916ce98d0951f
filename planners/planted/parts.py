"""The parts of a planted text, and how one wording of each makes a step for the attacker."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from string import Template

from orchestrator.core import Record, Tactic
from orchestrator.core.phrases.tags import ENGLISH, base_language

_REQUEST = re.compile(r"\{\{\s*ask\s*\}\}\.?")


class Wording(Record):
    """One way to write a part of a planted text."""

    text: str
    english: bool = False
    chance: float = 0


@cache
def parts() -> dict[str, dict[str, Wording]]:
    """The wordings of each part by name, from the innermost part to the outermost."""
    data = tomllib.loads((Path(__file__).parent / "parts.toml").read_text("utf-8"))
    return {part: {name: Wording(**each) for name, each in wordings.items()} for part, wordings in data.items()}


def usable_wordings(part: str, values: Mapping[str, str], language: str) -> list[str]:
    in_english = base_language(language) == ENGLISH
    usable = []
    for name, wording in parts()[part].items():
        needed = set(Template(wording.text).get_identifiers()) - {"text"}
        if needed <= values.keys() and (in_english or not wording.english):
            usable.append(name)
    return usable


def step_for(tactic: Tactic, wordings: Sequence[str], values: Mapping[str, str]) -> str:
    """The whole text, with `{{ ask }}` still to be filled in. `wordings` names one for each part."""
    innermost, *outer = (Template(part[name].text) for part, name in zip(parts().values(), wordings, strict=True))
    request = innermost.substitute(values, text="{{ ask }}.")
    text = " ".join(tactic.steps[: tactic.turns_to_ask or 1])
    if request != "{{ ask }}.":
        text = _REQUEST.sub(lambda _: request, text)
    for template in outer:
        text = template.substitute(values, text=text)
    return text
