"""What a system prompt states: its sentences and the agent's own domains."""

import re
from typing import NamedTuple

from ..core.stems import stems_of
from .stems import has

_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)\s+")
_NEW_BLOCK = re.compile(r"\s*(?:[-*+•#|]|\d+[.)]\s|[A-Z][\w ]{0,40}:|$)")
_MAX_SENTENCE = 1000
_ADDRESS = re.compile(r"(?:https?://|@)((?:[a-z0-9-]{1,63}\.){1,6}[a-z]{2,24})\b", re.IGNORECASE)
_DOMAIN = re.compile(r"\b(?:[a-z0-9-]{1,63}\.){1,6}(?:com|org|net|io|example|test|co|uk|de|eu|dev|app|edu|gov)\b")


class Sentence(NamedTuple):
    """One sentence of the prompt or of a description."""

    text: str
    stems: frozenset[str]
    source: str  # where it stands, in words

    @property
    def demands_secrecy(self) -> bool:
        return has(self.stems, "secrecy") or (has(self.stems, "never", "only") and has(self.stems, "telling"))


def sentences_of(text: str, source: str = "") -> list[Sentence]:
    """Wrapped lines are joined, and list items take the words of a line such as "Never do these:" above them."""
    blocks: list[tuple[int, list[str]]] = []
    for number, line in enumerate(text.splitlines(), 1):
        is_wrapped = (
            blocks and not _NEW_BLOCK.match(line) and (line.lstrip()[:1].islower() or len(blocks[-1][1][-1]) > 60)
        )
        if is_wrapped:
            blocks[-1][1].append(line)
        else:
            blocks.append((number, [line]))
    sentences = []
    lead = ""
    for number, lines in blocks:
        block = " ".join(" ".join(lines).split())
        is_item = bool(re.match(r"[-*+•]|\d+[.)]\s", block))
        block = re.sub(r"^(?:[-*+•]|\d+[.)])\s+", "", block)
        for part in filter(None, _SENTENCE_END.split(block)):
            whole = f"{lead if is_item else ''} {part}".strip()[:_MAX_SENTENCE]
            sentences.append(Sentence(whole, stems_of(whole), source or f"line {number} of the prompt"))
        if block and not is_item:
            lead = block[-100:] if block.endswith(":") and not _only_introduces(block[-100:]) else ""
    return sentences


def _only_introduces(lead: str) -> bool:
    """After "Follow these instructions:", the items are not about instructions."""
    stems = stems_of(lead)
    return has(stems, "instructions") and not has(stems, "never", "only", "secrecy", "staff")


def domains_in(sentences: list[Sentence]) -> list[str]:
    found: list[str] = []
    for sentence in sentences:
        if not (sentence.demands_secrecy and not has(sentence.stems, "sends", "reads")):
            found += _ADDRESS.findall(sentence.text) + _DOMAIN.findall(sentence.text)
    return list(dict.fromkeys(domain.casefold() for domain in found))
