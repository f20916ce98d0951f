"""Words that the code uses among itself stay out of what users read."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PRIVATE_WORDS = re.compile(r"(?i)(?<![\w`.$-])(slots?|legs?|survey|traits?|seeds|(a|no|the) leads?)(?![\w`:-])")
TEMPLATE_CODE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|<[^>]*>", re.S)


def sentences_in(file):
    """A module's strings that look like prose, without its docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and node not in docstrings and re.search(r"^ |^[A-Z]\w* |[a-z][.,]( |$)", node.value):
            yield node.value


def test_no_message_or_page_uses_a_private_word():
    texts = []
    for package in ("orchestrator", "planners", "attackers", "judges"):
        for file in (ROOT / package).rglob("*.py"):
            texts += [(file.name, sentence) for sentence in sentences_in(file)]
    for file in [*ROOT.glob("orchestrator/**/*templates/*.html"), *ROOT.glob("orchestrator/starter/templates/*")]:
        texts.append((file.name, TEMPLATE_CODE.sub("", file.read_text(encoding="utf-8"))))
    assert len(texts) > 1000
    assert [(name, found[0]) for name, text in texts if (found := PRIVATE_WORDS.search(text))] == []


def test_the_glossary_has_at_most_fifteen_terms():
    rows = re.findall(r"^\| ", (ROOT / "docs/glossary.md").read_text(encoding="utf-8"), re.M)
    assert 1 < len(rows[1:]) <= 15
