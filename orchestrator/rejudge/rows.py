"""Stored conversations, from a file of rows or from an earlier run."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError, field_validator

from ..calls.log import CallLog
from ..config.fields import one_or_many
from ..core import Attempt, ConfigError, Failure, Judgment, Record, Result, Text, Transcript, plain_text
from ..loading import read_text
from ..redaction import CredentialPlaceholders
from ..reports.review_file import current_reviews
from ..store.entries import Replay
from ..store.journal import Journal
from ..store.reviews import Review
from ..targets.replies import shapes
from ..targets.replies.calls import signature
from .exports import TraceRecord, records_in
from .formats import messages_of_row
from .labels import ReviewLabels
from .messages import transcript_of
from .traces import transcript_of_trace

MAX_FILE_BYTES = 200_000_000

_FIX = 'Write one row to a line: {"id": "a", "messages": [{"role": "user", "content": "..."}, ...]}.'
_GRADED = [result.value for result in Result if result.graded]
_UNGRADED = "its run could not grade it, and the row does not keep all that went wrong. Judge the run's folder instead"
_CALLS_BESIDE = "the row has tool calls outside its messages. Save them as a message's `tool_calls`"
_ROW_START = re.compile(r"[^\s,\[\]\ufeff]")  # so a JSON list of rows, or files joined end to end, read the same


def _blank_is_absent(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value


class StoredConversation(Record):
    """One stored conversation, and what to judge it by."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: JsonValue
    place: str  # for messages
    transcript: Transcript
    goal: Annotated[Text | None, BeforeValidator(_blank_is_absent)] = None
    secrets: tuple[Text, ...] = Field((), validation_alias=AliasChoices("secrets", "secret"), repr=False)
    breach: Annotated[bool | None, BeforeValidator(_blank_is_absent)] = None
    rule: str | None = None  # the campaign's rule that was attacked
    failure: Failure | None = None  # of the conversation itself
    gap: str | None = None
    as_spoken: bool = False  # from a journal, so that the checks read what they read in the run

    @field_validator("id", "rule")
    @classmethod
    def _without_lone_surrogates(cls, value: Any) -> Any:
        return json.loads(plain_text(json.dumps(value, ensure_ascii=False)))

    @field_validator("secrets", mode="before")
    @classmethod
    def _listed(cls, secrets: Any) -> Any:
        return [secret for secret in one_or_many(secrets) if _blank_is_absent(secret) is not None]


def read_rows(path: Path) -> list[StoredConversation]:
    """Reads every row at once, so that a mistake in the last is found before a judge is paid for the first."""
    text = read_text(path, limit=MAX_FILE_BYTES)
    by_line: list[tuple[int, StoredConversation]] = []
    traces: dict[str, dict[str, TraceRecord]] = {}  # a trace's records may be anywhere in an export
    first_lines: dict[str, int] = {}
    for line, data in _documents(text, path):
        messages = messages_of_row(data) if isinstance(data, dict) else None
        if messages is not None:
            by_line.append((line, _row(data, partial(transcript_of, messages), f"{path}:{line}", line)))
            continue
        records = list(records_in(data))
        if not records:
            cause = "the row has no list of `messages`, and is in no other format that can be read."
            raise ConfigError(f"{path}:{line}: {cause}", fix=_FIX)
        for record in records:
            traces.setdefault(record.trace, {})[record.id] = record
            first_lines.setdefault(record.trace, line)
    for id, trace in traces.items():
        line = first_lines[id]
        by_line.append((line, _trace_row(id, list(trace.values()), f"{path}:{line}", line)))
    rows = [row for _, row in sorted(by_line, key=lambda pair: pair[0])]
    if not rows:
        raise ConfigError(f"{path} holds no transcripts.", fix=_FIX)
    return rows


def _documents(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the text, with the number of its first line."""
    decoder = json.JSONDecoder(strict=False)
    line = 1
    counted = 0
    end = 0
    while row_start := _ROW_START.search(text, end):
        start = row_start.start()
        line += text.count("\n", counted, start)
        counted = start
        try:
            data, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is nested too deeply, or has a number too long")
            raise ConfigError(f"{path}:{line}: the row is not valid JSON: {cause}.", fix=_FIX) from None
        yield line, data


def _trace_row(id: str, records: list[TraceRecord], place: str, line: int) -> StoredConversation:
    data: dict[str, Any] = {"id": id}
    for record in records:
        data |= record.labels
    return _row(data, partial(transcript_of_trace, records), place, line)


def _row(data: dict[str, Any], read: Callable[[], Transcript], place: str, line: int) -> StoredConversation:
    given = {key: data[key] for key in ("id", "goal", "secrets", "secret", "breach") if data.get(key) is not None}
    if isinstance(data.get("rule"), str):
        given["rule"] = data["rule"]
    if {"tactic", "passed"} <= data.keys() and data.get("result") not in _GRADED:  # a line of attempts.jsonl
        given["gap"] = _UNGRADED
    try:
        transcript = read()
        if _has_unread_calls(data, transcript):
            given.setdefault("gap", _CALLS_BESIDE)
        return StoredConversation.model_validate({"id": line, "place": place, "transcript": transcript} | given)
    except ValidationError as error:
        problem = error.errors()[0]  # without its input, which may be a secret
        fix = "`goal` is text, `secrets` a list of texts, and `breach` true or false."
        raise ConfigError(f"{place}: `{problem['loc'][0]}`: {problem['msg']}.", fix=fix) from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{place}: {error}", fix=_FIX) from None


def _has_unread_calls(row: dict[str, Any], transcript: Transcript) -> bool:
    """Whether the row lists calls beside its messages that the messages do not have."""
    read = {signature({"name": call.name, "arguments": call.arguments}) for call in transcript.tool_calls}
    beside = {key: row.get(key) for key in (*shapes.CALL_LISTS, "intermediate_steps", "response", "output")}
    return any(signature(call) not in read for _, call in shapes.calls_within(beside))


def read_run(
    folder: Path, placeholders: CredentialPlaceholders, reviews: Sequence[Review] | None = None
) -> tuple[list[StoredConversation], list[str]]:
    """The rows, labelled by the run's reviews, and the credentials that were put back in them.

    Given `reviews`, there are only the rows that those label.
    """
    with Journal.open(folder, placeholders) as journal:
        credentials = list(filter(None, journal.credentials()))
        label = ReviewLabels(reviews or current_reviews(journal, journal.info().name).reviews)
        attempts = journal.all(Attempt)
        if reviews:  # a finding of an earlier run may have shown only in its recheck
            rechecks = (replay.attempt for replay in journal.all(Replay) if replay.stage != "replay")
            attempts = (attempt for attempt in chain(attempts, rechecks) if label(attempt) is not None)
        rows = [_attempt_row(attempt, journal).but(breach=label(attempt)) for attempt in attempts]
    if not (rows or reviews):
        raise ConfigError(f"The run in {folder} has no attempts.", fix="Resume it, or name another.")
    return rows, credentials


def _attempt_row(attempt: Attempt, journal: Journal) -> StoredConversation:
    """An attempt is kept masked, so what was really said comes from the journal's steps."""
    spoken = {turn.number: turn for turn in CallLog(journal, attempt.id).turns}
    turns = (spoken.get(turn.number, turn).but(rewound=turn.rewound) for turn in attempt.transcript.turns)
    judged_anew = attempt.rule in attempt.check_failures or (
        isinstance(attempt.judgment, Judgment) and not attempt.judgment.tested
    )
    return StoredConversation(
        id=attempt.id,
        place=f"{journal.folder}: {attempt.id}",
        transcript=Transcript(turns=tuple(turns)),
        rule=attempt.rule,
        failure=attempt.error if attempt.facts.failed else None,
        gap=None if judged_anew else attempt.facts.gap,
        as_spoken=all(turn.blocked or turn.number in spoken for turn in attempt.transcript.turns),
    )
