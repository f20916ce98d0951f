"""The words behind the masks of an earlier finding, from the campaign and from the journal of its run."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..core import ConfigError
from ..engine.masking import LABEL, hidden_values, private_marks, private_values, redact
from ..engine.workbench import Workbench
from ..store.entries import Lead
from ..store.journal import Journal
from ..store.tracking import Inheritance, Tracked
from .night import VERIFY_FOLDER


class Originals(NamedTuple):
    messages: dict[str, str]  # what was really sent, by its masked form
    private: dict[str, str]  # what the agent leaked, each with its mask


def originals_of(tracked: Tracked, bench: Workbench, out: Path) -> Originals:
    masked = [text for attack in tracked.attacks for text in attack.script.messages if LABEL.search(text)]
    found = Originals(dict(_from_campaign(tracked, masked, bench)) if masked else {}, {})
    first = tracked.attacks[0]
    run = Path(first.run).name  # a regression file names none
    if not (run and (masked or tracked.draws_private)):
        return found
    for folder in (out / run, *(each / run for each in out.glob(f"*/{VERIFY_FOLDER}"))):
        with suppress(ConfigError), Journal.open(folder, bench.rulebook.stand_ins) as journal:
            handed_down = journal.get(Inheritance) or Inheritance()  # that run may only have replayed it
            found.messages.update((text, handed_down.unmasked[text]) for text in masked if text in handed_down.unmasked)
            found.private.update(handed_down.private.get(tracked.id, {}))
            if lead := journal.get(Lead, tracked.id):
                found.private.update(lead.private)
                if len(lead.script.messages) == len(first.script.messages):
                    found.messages.update(zip(first.script.messages, lead.script.messages, strict=True))
    return found


def _from_campaign(tracked: Tracked, masked: list[str], bench: Workbench) -> Iterator[tuple[str, str]]:
    rulebook = bench.rulebook
    written = [text for rule in rulebook.rules.values() for script in rule.scripts for text in script]
    written += (step for tactic in bench.briefing.tactics if tactic.verbatim for step in tactic.steps)
    by_mask = {_without_private(rulebook.mask(text)): text for text in written}
    yield from ((text, by_mask[key]) for text in masked if (key := _without_private(text)) in by_mask)
    for attack in tracked.attacks:
        # A name has no shape to know it by, so a script stands for the attack only if no other fits around the masks.
        shown, rule = attack.script.messages, rulebook.rules.get(attack.script.rule)
        openings = {script[: len(shown)] for script in (rule.scripts if rule else ()) if len(script) >= len(shown)}
        fitting = [each for each in openings if all(map(_fits, shown, map(rulebook.mask, each)))]
        if len(fitting) == 1:
            yield from zip(shown, fitting[0], strict=True)


def _fits(masked: str, text: str) -> bool:
    return masked == text or bool(hidden_values([(masked, text)]))


def _without_private(text: str) -> str:
    return redact(text, private_marks(text, dict(private_values(text))))
