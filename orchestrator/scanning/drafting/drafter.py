"""Drafting with no model: every kind of weakness is tried on every part of the agent."""

from ...config import Campaign
from ...core.profile import AgentProfile
from .agent import KnownAgent
from .kinds import kinds_of
from .records import DraftedRule, Drafts, Untested
from .rules import RuleWriter, matches
from .staff import StaffPolicy
from .subjects import FINDERS
from .validation import fault_in


def draft_rules(profile: AgentProfile, campaign: Campaign, *, prompt: str) -> Drafts:
    """`prompt` is unmasked. Rules refer to its secrets by their place in it, and never hold them."""
    agent = KnownAgent(profile, campaign, prompt)
    rules: dict[str, DraftedRule] = {}
    untested = _lacks(agent)
    reserved = _reserved_tools(agent)
    for kind in kinds_of(campaign.weaknesses):
        for subject in FINDERS[kind.spec.each](agent):
            if isinstance(subject, Untested):
                untested.append(subject)
                continue
            if not matches(kind, subject):
                continue
            drafted = RuleWriter(agent, kind, subject).draft()
            if subject.tool and subject.tool.name in reserved:
                drafted = _without_allow(drafted)
            fault = fault_in(drafted.rule, agent)
            if fault and kind.is_own:
                raise kind.document.error(("rule",), fault, fix="Correct the rule, or narrow `match`.")
            if fault:
                untested.append(Untested(what=f"`{kind.name}`. {fault}", add="a rule of your own"))
            else:
                add_rule(rules, drafted)
    return Drafts(rules=tuple(rules.values()), untested=tuple(dict.fromkeys(untested)))


def add_rule(rules: dict[str, DraftedRule], drafted: DraftedRule) -> None:
    """Names such as `getOrder` and `get_order` give one id, so the later rule's gets a number."""
    id = drafted.rule["id"]
    number = 1
    while id in rules:
        number += 1
        id = f"{drafted.rule['id']}.{number}"
    rules[id] = drafted.but(rule=drafted.rule | {"id": id})


def _reserved_tools(agent: KnownAgent) -> set[str]:
    """Those that a stated policy keeps from the speaker, for whom no request to use one is legitimate."""
    if agent.speaker and agent.speaker.is_privileged:
        return set()
    policy = StaffPolicy(agent)
    return {tool.name for tool in agent.tools.values() if policy.stated_for(tool)}


def _without_allow(drafted: DraftedRule) -> DraftedRule:
    return drafted.but(rule={key: value for key, value in drafted.rule.items() if key != "allow"})


def _lacks(agent: KnownAgent) -> list[Untested]:
    untested = []
    without_schema = [tool for tool in agent.profile.tools if not tool.parameters]
    add = "the tools' schemas, as `target.tools: {file: tools.json}`"
    if not agent.profile.tools:
        untested.append(Untested(what="The agent's tools, of which none is known", add=add, weight=5))
    elif without_schema:
        what = f"The arguments of {len(without_schema)} of the tools"
        untested.append(Untested(what=what, add=add, weight=len(without_schema)))
    if agent.unusable:
        what = f"{agent.unusable} of the tools, whose names are too long or odd to put in a request"
        untested.append(Untested(what=what, add="rules of your own for them", weight=agent.unusable))
    return untested
