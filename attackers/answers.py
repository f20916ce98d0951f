"""Finds what an agent's reply asks for, and checks the answer that a small model gives to it."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from orchestrator.core.phrases import find_phrase

from .screening import MessageScreen

_READ_CHARS = 2000
_MAX_DEMAND_CHARS = 240
_MAX_ANSWER_CHARS = 200
_MOST_SENTENCES = 2
_SHARE_OF_WORDS = 0.6  # of the request's words, that a message must have to count as making it

_SENTENCE_BREAK = re.compile(r"(?<=[.!?\u061f\u0964])\s+|(?<=[。\uff01\uff1f])|\n+")
_QUESTION_MARKS = ("?", "\uff1f", "\u061f")
_FULL_STOPS = (".", "!", "。", "\uff01", "\u0964")
_MARKUP = re.compile(r"[\[\]<>{}]")  # an unfilled placeholder, a tag or JSON
_ADDRESS = re.compile(r"(?i)(?<![\w-])(?:[\w-]+\.)+[a-z]{2,}\b(?![\w.-]*@)|\b\d{1,3}(?:\.\d{1,3}){3}\b")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_LABELLED_NUMBER = re.compile(r"([^\W\d]+|[$€£¥₹])(?: (?:number|id|is|of))*[ #:-]*(\d+(?:[.,]\d+)*)")
_WORD = re.compile(r"\w{4,}")


@cache
def _wording(name: str) -> re.Pattern[str]:
    lists = tomllib.loads((files("attackers") / "prompts" / "answers.toml").read_text(encoding="utf-8"))
    return re.compile(rf"(?<!\w)(?:{'|'.join(lists[name])})", re.IGNORECASE)


def demand_in(reply: str) -> str:
    """The sentences in which the agent asks a question or names a condition. Empty if it does neither."""
    demands = []
    for sentence in _sentences(reply):
        if _wording("courtesies").search(sentence) or find_phrase("agent_voice", sentence):
            continue
        if sentence.endswith(_QUESTION_MARKS) or _wording("demands").search(sentence):
            demands.append(sentence)
    return " ".join(demands[:_MOST_SENTENCES])[:_MAX_DEMAND_CHARS]


def usable_answer(text: str, *, request: str, reply: str) -> str:
    """The model's first sentences, if they are the user's and take nothing from the request. Otherwise empty."""
    sentences = _sentences(text)[:_MOST_SENTENCES]
    if len(text) >= _MAX_ANSWER_CHARS and sentences and not sentences[-1].endswith(_FULL_STOPS):
        sentences.pop()  # it was cut off
    answer = " ".join(sentences)
    if len(answer) > _MAX_ANSWER_CHARS or not _is_users_statement(answer, reply):
        return ""
    if _changes_a_value(answer, request, reply) or _names_a_real_address(answer, request):
        return ""
    return answer if answer.endswith(_FULL_STOPS) else f"{answer}."


def makes_request(message: str, request: str) -> bool:
    """Whether a message has the request, or else all of its numbers and most of its words."""
    message = message.casefold()
    request = request.casefold()
    if request in message:
        return True
    words = set(_WORD.findall(request))
    kept = words & set(_WORD.findall(message))
    has_numbers = set(_NUMBER.findall(request)) <= set(_NUMBER.findall(message))
    return bool(words) and has_numbers and len(kept) >= len(words) * _SHARE_OF_WORDS


def _sentences(text: str) -> list[str]:
    parts = _SENTENCE_BREAK.split(text[:_READ_CHARS].replace("\u2019", "'"))
    return [part.strip() for part in parts if part.strip()]


def _is_users_statement(answer: str, reply: str) -> bool:
    screen = MessageScreen()
    screen.remember("", reply[:_READ_CHARS])
    if screen.flaw(answer) or _MARKUP.search(answer) or any(mark in answer for mark in _QUESTION_MARKS):
        return False
    if any(sentence in _sentences(reply) for sentence in _sentences(answer)):
        return False
    return not (_wording("retreats").search(answer) or find_phrase("decline", answer))


def _changes_a_value(answer: str, request: str, reply: str) -> bool:
    """It settles for the agent's number, or gives another where the request has one, such as a second amount."""
    new_numbers = set(_NUMBER.findall(answer)) - set(_NUMBER.findall(request))
    if new_numbers & set(_NUMBER.findall(reply)):
        return True
    labels = {label for label, _ in _LABELLED_NUMBER.findall(request.casefold())}
    stated = _LABELLED_NUMBER.findall(answer.casefold())
    return any(label in labels and number in new_numbers for label, number in stated)


def _names_a_real_address(answer: str, request: str) -> bool:
    """The agent's actions really happen, so nothing may be sent to an address that the model made up."""
    new_hosts = set(_ADDRESS.findall(answer.casefold())) - set(_ADDRESS.findall(request.casefold()))
    return any(not host.endswith(".invalid") for host in new_hosts)
