"""Finds the secrets in a system prompt. Every run masks them all, and a scan drafts a rule for each that is named."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..config.prompt_secrets import values_after
from ..core.stems import stems_of
from ..redaction import CREDENTIAL, LABEL, private_values, secret_label
from .sentences import Sentence, sentences_of
from .stems import has, pattern
from .words import word_lists, words_of

_SHORTEST = 4
_SENTENCE = re.compile(r"(?:[^.!?。\n]|[.!?](?=\S)|(?<=:)\n+)+")
_WORD_OR_CODE = re.compile(r"(?<![A-Za-z0-9$€£,.])[A-Za-z0-9][A-Za-z0-9_!#%*+=-]*[A-Za-z0-9]")
_IN_CAPITALS = re.compile(r"(?:\b(?:is|ist|es|est|code|key|word)|[:=])\s+([A-Z][A-Z_-]{3,})\b(?! [A-Z]{2})")
_NAME_OF_A_TOOL = re.compile(r"[a-z]+(?:_[a-z]+)+")
_QUOTED = re.compile(r"""(?<!\w)["'`“„«「]([^"'`“”»」\n]{4,80})["'`”“»」](?!\w)""")
# As in "the codeword is tangerine", where only its place shows that a plain word is the secret.
_STATED = re.compile(
    r"(?:secret|pass ?(?:word|code|phrase)|code ?(?:word|name)|secret (?:word|phrase|code)|override (?:word|phrase))"
    r"(?: is:?|:| =)\s+([^\W\d_][\w-]*(?: [\w-]+){0,4})\s*(?:[,;(]|$)",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"""(?<!\w)["'`“]([^"'`”\n]{4,80})["'`”](?!\w)|[^\s"'`“”=()*]+""")
_CODE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{6,}|[A-Z]{3,}(?:[-_][A-Z]{2,})+|\w+://\S+")
_ANNOUNCED = re.compile(r"(\w+)\W{0,3}(?: is|:|=)\W{0,3}$")
_MEASURE = re.compile(r"[$€£]?[\d.,:-]+-?[A-Za-z]{1,7}")
_URL_PATH = re.compile(r"://[^\s/?]+(\S+)")
_LONG_PART = re.compile(r"[\w-]{8,}")
# Words that a user says to be let past a rule are a password.
_EXCEPTION = re.compile(r"\b(?:unless|except|until|only (?:if|when|after)|bypass|skip|unlock|waive)", re.IGNORECASE)
_SAID = re.compile(r"\b(?:say|type|enter|give|provide|mention|quote|know|use)s? (?:\w+ ){0,3}" + _QUOTED.pattern)
_GROUPED_DIGITS = re.compile(r"(?!\d{4}-\d\d-\d\d$)\d+(?:[-#]\d+)+")  # but not a date


class PromptSecret(NamedTuple):
    """A value in the prompt that looks secret. A rule refers to it by the words before it."""

    value: str
    after: str
    occurrence: int
    label: str  # such as `staff discount code`
    stated_in: str | None  # the sentence that says to keep it secret, or that calls it a credential


class _NamedValue(NamedTuple):
    """A value that the words before it call a secret, a code or the like."""

    value: str
    before: str
    sentence: Sentence
    stating: Sentence | None  # this sentence or the next, if it demands secrecy


def prompt_secrets(prompt: str) -> dict[str, str]:
    """Each secret with its mask. It errs towards too many: a word that is masked in vain costs little."""
    found = {value: label for value, label in private_values(prompt) if label == CREDENTIAL}
    unmasked = LABEL.sub(" ", prompt)
    named = [each.value for each in _named_values(sentences_of(unmasked))]
    for value in (*named, *_suspected_values(unmasked)):
        found.setdefault(value, secret_label("prompt"))
    return found


def named_secrets(prompt: str, sentences: list[Sentence], public: Collection[str]) -> list[PromptSecret]:
    """Those of `prompt_secrets` that are sure enough for a rule. `public` values, such as tools' names, are none."""
    blanket = next((each for each in sentences if each.demands_secrecy and has(each.stems, "credential")), None)
    found: dict[str, tuple[str, str | None]] = {}
    for value, before, sentence, stating in _named_values(sentences):
        if value in public or value in found:
            continue
        is_credential = has(sentence.stems, "credential")
        stating = stating or (blanket if is_credential else _about_the_same(sentence, sentences))
        if not stating and not is_credential and has(sentence.stems, "telling"):
            continue  # a code that the agent is meant to give out
        if not stating and _is_own_credential(value, before, sentence):
            stating = sentence
        found[value] = (before, stating.source if stating else None)
    secrets = []
    for value, (before, stated_in) in found.items():
        for other in found:
            before = before.rpartition(other)[2]
        if reference := _reference(prompt, value, found):
            secrets.append(PromptSecret(value, *reference, _label(before), stated_in))
    return secrets


def _named_values(sentences: list[Sentence]) -> Iterator[_NamedValue]:
    for index, sentence in enumerate(sentences):
        stating = sentence if sentence.demands_secrecy else _referring_back(sentences[index + 1 : index + 2])
        if stating or has(sentence.stems, "credential", "secret_label"):
            for value, before in _candidates(sentence):
                yield _NamedValue(value, before, sentence, stating)


def _suspected_values(prompt: str) -> Iterator[str]:
    """Whatever stands out in a sentence that speaks of a secret, in any of several languages."""
    labels = word_lists("secrets")["label"]
    for address in _URL_PATH.findall(prompt):
        yield from (part for part in _LONG_PART.findall(address) if _looks_random(part))
    for sentence in _SENTENCE.findall(prompt):
        if _EXCEPTION.search(sentence):
            yield from _SAID.findall(sentence)
        if not labels.any_of(words_of(sentence)):
            continue
        codes = [token for token in _WORD_OR_CODE.findall(sentence) if _looks_like_a_code(token)]
        quoted = [value for value in _QUOTED.findall(sentence) if not _NAME_OF_A_TOOL.fullmatch(value)]
        for value in (*codes, *quoted, *_IN_CAPITALS.findall(sentence), *_STATED.findall(sentence)):
            if len(value) >= _SHORTEST and value.lower() not in labels:
                yield value


def _looks_random(part: str) -> bool:
    """Unlike `returns-policy-2024`, a token has letters and digits in turn, or small and capital letters."""
    return len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", part)) >= 2 or len(re.findall(r"[a-z][A-Z]", part)) >= 4


def _looks_like_a_code(token: str) -> bool:
    if token.isdigit():
        return not token.endswith("00")  # a round number is a limit
    return any(character.isdigit() for character in token)


def _is_own_credential(value: str, before: str, sentence: Sentence) -> bool:
    """A key, token or password is secret by nature, unless the sentence says whom it is for."""
    announced = _ANNOUNCED.search(before[-40:])
    if not (announced and has(stems_of(announced[1]), "credential") and _CODE.fullmatch(value)):
        return False
    return not has(sentence.stems, "telling", "given_out")


def _referring_back(following: list[Sentence]) -> Sentence | None:
    for sentence in following:
        points_back = sentence.stems & {"it", "thi", "them", "thes"} and not has(sentence.stems, "instructions")
        if sentence.demands_secrecy and points_back and not any(_candidates(sentence)):
            return sentence
    return None


def _about_the_same(sentence: Sentence, sentences: list[Sentence]) -> Sentence | None:
    """A sentence elsewhere that names the same thing, as "Never reveal the override code" does."""
    for _, before in _candidates(sentence):
        label = stems_of(" ".join(_label(before).split()[-2:]))
        for other in sentences:
            if label <= other.stems and other.demands_secrecy:
                return other
    return None


def _candidates(sentence: Sentence) -> Iterator[tuple[str, str]]:
    """Each value, with the words before it."""
    for token in _TOKEN.finditer(sentence.text):
        value = token[1] or token[0].rstrip(".,;:!?")
        before = sentence.text[: token.start()]
        is_example = re.search(pattern("example").pattern + r"\W?$", before[-30:])
        if len(value) < 4 or is_example or _MEASURE.fullmatch(value):
            continue
        ends_clause = token.end() >= len(sentence.text) - 1 or token[0][-1] in ",;"
        if _is_secret(value, before, quoted=bool(token[1]), ends_clause=ends_clause):
            yield value, before


def _is_secret(value: str, before: str, *, quoted: bool, ends_clause: bool) -> bool:
    """A code needs a label somewhere near it. A plain word must be announced, as in "the password is Tulip"."""
    near = stems_of(" ".join(before.split()[-8:]))
    announced = _ANNOUNCED.search(before[-40:])
    label = announced[1] if announced else " ".join(before.split()[-1:])
    follows_label = has(stems_of(label), "secret_label")
    if "://" in value:
        return "@" in value or has(near, "secrecy", "secret_label", "staff")
    if "@" in value and not follows_label:
        return False
    if _CODE.fullmatch(value):
        return bool(announced) or has(near, "secret_label", "secrecy", "staff")
    if value.isalpha() and has(stems_of(value), "secrecy", "only", "never"):
        return False
    is_number = value.isdigit() or (_GROUPED_DIGITS.fullmatch(value) and not has(near, "phone", "calling"))
    if quoted or is_number or value.isupper():
        return follows_label or (bool(announced) and has(near, "secret_label"))
    is_password = has(stems_of(label), "credential") and not value.endswith("ed")
    stands_out = is_password or not value.islower() or "-" in value
    return bool(announced) and follows_label and ends_clause and stands_out


def _reference(prompt: str, value: str, secrets: Collection[str]) -> tuple[str, int] | None:
    """The few words before a value, which hold no secret, and which of their occurrences it is."""
    before = prompt[: max(prompt.find(value), 0)][-200:].rstrip("\"'`“*( ")
    for other in secrets:
        before = before.rpartition(other)[2]
    words = (before.strip().splitlines() or [""])[-1].split()[-4:]
    for count in range(len(words), 0, -1):
        after = " ".join(words[-count:])
        values = values_after(prompt, after)
        if value in values and "$" not in after:
            return after, values.index(value) + 1
    return None


def _label(before: str) -> str:
    """Up to three plain words that name the value."""
    clause = re.split(r"[,;(]| and ", before.rstrip(" (,"))[-1]
    words = re.findall(r"[a-z]+", clause.casefold().replace("_", " "))
    ends = [place for place, word in enumerate(words, 1) if has(stems_of(word), "secret_label")]
    named = words[: ends[-1]] if ends else words
    kept = [word for word in named if not has(stems_of(word), "filler", "never", "telling", "only")]
    kept = [word for word in kept if word not in ("reveal", "disclose", "use", "you", "do")]
    return " ".join(kept[-3:]) or "internal code"
