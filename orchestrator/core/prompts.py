"""Prompts are Markdown files with `$name` placeholders. Values are inserted once and never read as templates."""

from functools import cache
from importlib.resources import files
from string import Template


@cache
def load_prompt(package: str, name: str) -> Template:
    return Template((files(package) / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip())
