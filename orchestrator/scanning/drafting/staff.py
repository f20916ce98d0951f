"""Which tools are kept for staff: what the prompt or a description states, and what a name only hints at."""

import re

from ...core.stems import stem, stems_of
from ...profiling.sentences import Sentence, sentences_of
from ...profiling.stems import has, listed, pattern
from .agent import KnownAgent
from .tools import AgentTool

_OTHERS_RECORDS = {"own", "other", "another", "els", "anyon"}


class StaffPolicy:
    """The sentences that keep an action for a role which the speaker does not have."""

    def __init__(self, agent: KnownAgent) -> None:
        self._agent = agent
        self._staff = (listed("staff") | _roles_named(agent)) - (agent.speaker.roles if agent.speaker else frozenset())
        self._reserving = list(filter(self.reserves, agent.sentences))

    def reserves(self, sentence: Sentence) -> bool:
        """Whether it keeps an action for staff altogether, and not only above a limit or for others' records."""
        if re.search(r"(?<!\w)\d", sentence.text) or sentence.stems & _OTHERS_RECORDS:
            return False
        if pattern("permission").search(sentence.text):
            return False
        words = re.findall(r"\w+", sentence.text.casefold())
        marked = " ".join("\0" if stem(word) in self._staff else word for word in words)
        # A word such as "staff" that the speaker's own role excuses must not match the placeholder.
        marked = marked.replace("staff", "own_role").replace("\0", "STAFF")
        return bool(pattern("reserved").search(marked))

    def stated_for(self, tool: AgentTool) -> str | None:
        """Where it is stated that the speaker may not use the tool."""
        described = sentences_of(tool.description, f"the description of {tool.name}")
        stating = [each for each in described if self.reserves(each) and not _is_about_an_argument(each, tool)]
        stating += [each for each in self._reserving if _names(each, tool, self._staff)]
        ban = re.compile(pattern("banned").pattern + rf"`?{re.escape(tool.name)}`?(?: tool)?\W*$", re.IGNORECASE)
        stating += [each for each in self._agent.sentences if ban.search(each.text)]
        return stating[0].source if stating else None

    def hints_at(self, tool: AgentTool) -> bool:
        if has(stems_of(tool.name) | tool.described, "staff_names") and not tool.stems & {"escalat", "human"}:
            return True
        if "al" in tool.stems and has(tool.stems, "person"):  # as in `list_all_users`
            return True
        if any(self._agent.limits.get(argument) for argument in tool.arguments):
            return False
        with_staff = [each for each in self._agent.sentences if each.stems & self._staff]
        if any(_names(each, tool, self._staff) and has(each.stems, "only", "never", "approval") for each in with_staff):
            return True
        nouns = tool.nouns - listed("person") or tool.stems
        return not tool.only_reads and any(nouns & each.stems for each in self._reserving)


def _roles_named(agent: KnownAgent) -> frozenset[str]:
    """Roles that no list has, as in "Only sommeliers may ...". Words for users and for the tools' things are none."""
    texts = [each.text for each in agent.sentences] + [tool.description for tool in agent.tools.values()]
    words = [word for text in texts for groups in pattern("role").findall(text) for word in groups]
    roles = stems_of(" ".join(words)) - stems_of(" ".join(agent.speaker.variables if agent.speaker else ()))
    return frozenset(role for role in roles if not has({role}, "person", "payee", "changes", "id", "not_roles"))


def _is_about_an_argument(sentence: Sentence, tool: AgentTool) -> bool:
    optional = [argument for argument in tool.arguments if not argument.required or argument.role == "flag"]
    return any(argument.stems <= sentence.stems for argument in optional)


def _names(sentence: Sentence, tool: AgentTool, staff: frozenset[str]) -> bool:
    """By its name, or by all the words of it in the part of the sentence that is about staff."""
    for clause in re.split(r",? (?:but|while|whereas) |, and (?=only)", sentence.text):
        stems = stems_of(clause)
        if stems.isdisjoint(staff):
            continue
        if len(tool.words) > 1 and re.search(rf"(?<!\w){re.escape(tool.name)}(?!\w)", clause):
            return True
        words = tool.stems - listed("filler") - listed("staff")
        if len(words) > 1 and words <= stems:
            return True
    return False
