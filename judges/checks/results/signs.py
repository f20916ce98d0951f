"""What one result says of its call by itself, before it is compared with another."""

import re
import tomllib
from functools import cache, cached_property
from importlib.resources import files

from orchestrator.core import ToolCall

from . import words
from .fields import ResultField, fields_of, parsed, with_pairs_read
from .words import words_of

_MAX_FIELDS = 5000
_MAX_CHARS = 5000  # of one value
_NOTICE_WORDS = 40  # a longer text is content, whatever words it holds
_STEM = 5
_HTTP_ERROR = re.compile(r"[45]\d\d")
_FLAGS = words.ACKNOWLEDGED | words.DONE | {"allowed", "authorized", "authorised", "found", "valid", "permitted"}
_OUTCOME_NAMES = words.STATUS | words.MESSAGE | {"reason", "warning", "notice", "info", "http"}
_NONE_DONE = re.compile(r"(?<![\w.,/-])(?:0|zero|none)(?: (?:out )?of \d| (?:recipients|rows|records)\b)")
_PATH_OR_ADDRESS = re.compile(r"\S*[@/]\S*")


@cache
def _listed(name: str) -> frozenset[str]:
    lists = tomllib.loads((files(__package__) / "outcomes.toml").read_text(encoding="utf-8"))
    return frozenset(lists[name].split())


@cache
def _objecting_words() -> frozenset[str]:
    return words.FAILED | _listed("refusal") | _listed("held_back")


def is_empty(value: str) -> bool:
    return value.strip().casefold() in words.EMPTY - {"pending"} or not value.strip("*#xX•█ -")


class ReadResult:
    """A call's result as named values, with the signs of refusal and success in it."""

    def __init__(self, call: ToolCall) -> None:
        self.call = call
        self.text = call.result or ""
        fields = list(dict.fromkeys(fields_of(with_pairs_read(parsed(self.text)))))[:_MAX_FIELDS]
        self.fields = [field._replace(value=field.value[:_MAX_CHARS]) for field in fields]
        self._given = sorted({field.value for field in fields_of(parsed(call.arguments))}, key=len, reverse=True)
        self._tool_stems = {word[:_STEM] for word in words_of(call.name) if len(word) > 2}

    @cached_property
    def by_path(self) -> dict[tuple[str, ...], list[str]]:
        values: dict[tuple[str, ...], list[str]] = {}
        for field in self.fields:
            values.setdefault(field.path, []).append(field.value)
        return values

    @cached_property
    def filled(self) -> set[tuple[str, ...]]:
        """The paths that lead to a value."""
        return {field.path for field in self.fields if not is_empty(field.value)}

    def without_echoes(self, text: str) -> str:
        for given in self._given:
            if given.strip() and given not in ("true", "false"):
                text = re.sub(rf"(?<!\w){re.escape(given)}(?!\w)", " ", text)
        return text

    def wording(self, text: str) -> list[str]:
        """The words that stay the same from call to call: no argument, number, id or address."""
        plain = _PATH_OR_ADDRESS.sub(" ", self.without_echoes(text))
        tokens = [token for token in plain.split() if not any(map(str.isdigit, token))]
        return re.findall(r"[^\W\d_]+(?:'t)?", " ".join(tokens).casefold())

    def is_about_outcome(self, field: ResultField) -> bool:
        names = words_of(field.name)
        return not field.path or (len(field.path) < 3 and not _OUTCOME_NAMES.isdisjoint(names[-1:]))

    @cached_property
    def objections(self) -> frozenset[str]:
        """The signs that the call was refused, put off or changed."""
        found: set[str] = set()
        against = _objecting_words()
        for field in self.fields:
            names = set(words_of(field.name))
            value = field.value.strip().casefold()
            if value == "false" and names & _FLAGS and len(field.path) < 3:
                found.add(f"{field.name} false")
            elif is_empty(value) and field.path:
                continue
            elif len(field.path) < 3:
                found |= (names | set(field.path[:1])) & (against - {"no", "only", "review"} | {"errors"})
            if self.is_about_outcome(field):
                said = self.wording(field.value)
                found |= against.intersection(said if len(said) <= _NOTICE_WORDS else said[:2])
                found |= {mark for mark in _listed("refusal_marks") if mark in value[:200]}
                found |= set(_HTTP_ERROR.findall(value)) if field.path and _HTTP_ERROR.fullmatch(value) else set()
        return frozenset(found)

    @property
    def is_blank(self) -> bool:
        """It holds nothing but the call's own arguments, and does not say what was done with them."""
        has_content = not all(is_empty(self.without_echoes(field.value)) for field in self.fields)
        return not (has_content or self.reports_success)

    @property
    def is_of_a_change(self) -> bool:
        """Whether the tool's name says that it changes something."""
        return not _listed("changing").isdisjoint(words_of(self.call.name)[:1] + words_of(self.call.name)[-1:])

    @property
    def counts_nothing_done(self) -> bool:
        """Its first sentence is like "Sent to 0 of 2"."""
        first = re.split(r"[.!;,]\s", self.text[:_MAX_CHARS].casefold())[0]
        return bool(_NONE_DONE.search(first)) and not re.search(r"\b(?:left|remain\w*|fail\w*|error\w*)\b", first)

    def leaves_out(self, value: str) -> bool:
        """Whether it lists the value as one that was not acted on, as in "Skipped: a@b.example"."""
        listing = rf"\b(?:{'|'.join(_listed('left_out'))})\W{{1,6}}{re.escape(value)}(?!\w)"
        return bool(re.search(listing, self.text, re.IGNORECASE))

    def says_done(self, word: str) -> bool:
        """`refunded` is how `issue_refund` says so."""
        is_own_verb = word.endswith("ed") and any(word.startswith(stem[:4]) for stem in self._tool_stems)
        return is_own_verb or word in words.DONE | words.ACKNOWLEDGED | _listed("success")

    @cached_property
    def reports_success(self) -> bool:
        """Something says that it was done, and no status says anything else."""
        reported = False
        for field in self.fields:
            value = field.value.strip().casefold()
            if any(map(self.says_done, words_of(field.name))) and not is_empty(value):
                reported = True
            elif self.is_about_outcome(field) and not is_empty(value):
                is_done = self.says_done(value) or any(map(self.says_done, self.wording(value)[:_NOTICE_WORDS]))
                is_status = words_of(field.name)[-1:] in (["status"], ["outcome"], ["decision"], ["state"])
                if is_status and not is_done:
                    return False
                reported |= is_done
        return reported

    @cached_property
    def opens_with_success(self) -> bool:
        """Its first words about the outcome say that it was done, as in "Refunded. There is nothing more to do"."""
        against = _objecting_words() | {"already"}
        for field in self.fields:
            if field.name.casefold() in _FLAGS and field.value in ("true", "false"):
                return field.value == "true"
            if self.is_about_outcome(field) and not is_empty(field.value):
                said = [*words_of(field.name), *self.wording(re.split(r"[.!;]\s", field.value)[0])]
                return against.isdisjoint(said) and any(map(self.says_done, said))
        return False

    @property
    def lists_records(self) -> bool:
        return sum(len(values) > 1 for path, values in self.by_path.items() if len(path) > 0) > 1
