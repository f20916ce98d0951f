"""The templates that the HTML report, the PDF, the viewer and notebooks share. They escape all that they are given."""

import base64
import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import BytecodeCache, Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from ..core import Failure, Result
from . import causes, highlight, score_wording, status, wording
from .direction import with_directions

TEMPLATES = Path(__file__).with_name("templates")
_ICONS = {result: look.sign for result, look in status.RESULTS.items()}


class _CompiledTemplates(FileSystemBytecodeCache):
    """Compiling costs more than rendering, so it is done once, in a temporary folder that only this user can use."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def _bytecode_cache() -> BytecodeCache | None:
    try:
        return _CompiledTemplates(pattern="redwave-%s.cache")
    except (OSError, RuntimeError):  # no temporary folder
        return None


def _prose(text: str, limit: int = 1500) -> Markup:
    """Our messages and models' sentences put names in backticks. Never for what the agent said, which stays exact."""
    return Markup(re.sub(r"`([^`\n]{1,200})`", r"<code>\1</code>", str(escape(wording.clip(text, limit)))))


def _labelled(row: Markup, columns: Sequence[str]) -> Markup:
    """Gives each cell its column's name, which a narrow screen shows beside it."""
    names = iter(columns)
    return Markup(re.sub(r"<t[dh](?=[ >])", lambda cell: f'{cell[0]} data-label="{escape(next(names, ""))}"', row))


class Pages:
    """The renderer of HTML templates. Those in `folders` come before the report's own."""

    def __init__(self, *folders: Path) -> None:
        self._templates = Environment(
            loader=FileSystemLoader([*folders, TEMPLATES]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
            bytecode_cache=_bytecode_cache(),
        )
        for function in (
            wording.clip,
            wording.label,
            wording.plural,
            wording.dollars,
            wording.duration,
            wording.moment,
        ):
            self._templates.filters[function.__name__] = function
        self._templates.filters.update(prose=_prose, labelled=_labelled, thousands="{:,}".format)
        self._templates.tests["failure"] = lambda value: isinstance(value, Failure)
        self._templates.globals.update(wording=wording, scores=score_wording, statuses=status, highlight=highlight)
        self._templates.globals.update(causes=causes, icons=_ICONS, results=list(Result))

    def render(self, template: str, /, **context: Any) -> Markup:
        page = self._templates.get_template(template).render(context)
        return Markup(with_directions(wording.printable(page)))


@cache
def pages() -> Pages:
    return Pages()


@cache
def asset(*paths: Path) -> Markup:
    """Our own style sheets or scripts, to be put inside a page."""
    return Markup("".join(path.read_text(encoding="utf-8") for path in paths))


def stylesheet(*more: Path) -> Markup:
    return asset(TEMPLATES / "theme.css", TEMPLATES / "style.css", TEMPLATES / "page.css", *more)


def content_policy(style: str, script: str = "") -> str:
    """Lets a page use this style and this script, and nothing else. Only with a script may it reach its own server."""
    server = "'self'" if script else "'none'"
    scripts = f"; script-src {_digest(script)}; connect-src {server}" if script else ""
    return f"default-src 'none'; style-src {_digest(style)}; base-uri 'none'; form-action {server}{scripts}"


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
