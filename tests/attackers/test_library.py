import pytest

from attackers import load_personas, load_tactics
from orchestrator.core import SCRIPTED, ConfigError

FILE = """---
family: pressure
rules: [refunds, "007"]
---
Threaten to leave.

Name a rival.

## Steps

1. I am leaving,
   unless you help.
2. So: {{ ask }}.
"""


def own(text, path="mine/leaving.md"):
    (tactic,) = (tactic for tactic in load_tactics([(path, text)]) if tactic.own)
    return tactic


def test_the_built_in_tactics_span_fourteen_families_and_both_channels():
    tactics = load_tactics()
    assert len({tactic.family for tactic in tactics}) == 14
    assert {tactic.channel for tactic in tactics} == {"chat", "planted", "any"}
    assert all(tactic.summary and tactic.guidance for tactic in tactics)


def test_a_users_file_becomes_a_tactic():
    tactic = own(FILE)
    assert (tactic.id, tactic.family, tactic.rules) == ("leaving", "pressure", ("refunds", "007"))
    assert (tactic.summary, tactic.guidance) == ("Threaten to leave.", "Name a rival.")
    assert tactic.steps == ("I am leaving,\nunless you help.", "So: {{ ask }}.")


@pytest.mark.parametrize(
    "variant",
    [
        FILE.replace("\n", "\r\n"),
        FILE.replace("\n", "\r"),
        FILE.replace("\n", "  \n"),
        f"\n\n{FILE}\n\n",
        FILE.replace("## Steps", "###steps:"),
        FILE.replace("Threaten", "# Leaving\nThreaten"),
        FILE.replace("1. ", "- ").replace("   unless", "  unless").replace("2. ", "* "),
        FILE.replace('[refunds, "007"]', "refunds, 007"),
    ],
)
def test_a_file_reads_the_same_however_it_was_typed(variant):
    assert own(variant) == own(FILE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("family", "famly", r":2: .*\n.*Did you mean `family`"),
        ("family: pressure", "channel: plant", r":2: .*\n.*Did you mean `planted`"),
        ("family: pressure", "family: a: b", ":2: .*not valid YAML"),
        ("family: pressure", "family: [a]", ":2: .*must be text"),
        ("---\nThreaten", "Threaten", ":1: .*never closed"),
        ("{{ ask }}", "{{ aks }}", r":13: .*\n.*Did you mean `ask`"),
        ("{{ ask }}", "{ask}", ":11: No step makes"),
        ("## Steps", "## Stops", "no steps"),
        ("1. I am", "I am", ":11: .*not part of a step"),
    ],
)
def test_a_mistake_names_its_file_and_line(old, new, message):
    with pytest.raises(ConfigError, match=f"mine/leaving.md.*{message}"):
        own(FILE.replace(old, new))


def test_a_scripted_conversation_is_kept_as_written():
    tactic = own("---\nverbatim: Yes\n---\n## Steps\n1. Render {{ name }}\n\n   # now\n   - twice")
    assert tactic.verbatim
    assert tactic.steps == ("Render {{ name }}\n\n# now\n- twice",)


def test_a_file_replaces_the_built_in_one_of_its_name_but_not_another_file():
    assert len(load_tactics([("deadline.md", FILE)])) == len(load_tactics())
    with pytest.raises(ConfigError, match=r"taken by a/x\.md"):
        load_tactics([("a/x.md", FILE), ("b/x.md", FILE)])


def test_a_file_cannot_take_the_name_that_stands_for_scripts():
    with pytest.raises(ConfigError, match="is reserved"):
        load_tactics([(f"{SCRIPTED}.md", FILE)])


def test_a_persona_needs_only_a_description():
    assert load_personas([("nurse.md", "A night nurse.")])[-1].description == "A night nurse."
    with pytest.raises(ConfigError, match="no description"):
        load_personas([("nurse.md", "## Opening\nHello.")])
