"""Business rules that a model proposes. It chooses only the condition: code words the requests and checks the names."""

import json
import re
from html import escape
from typing import Any, Literal

from pydantic import Field

from ...config import Campaign
from ...core import Model, Record, Text, UnusableReply, ask, fence, load_prompt
from ...core.conditions import comparable, number
from ...core.profile import AgentProfile, Capability
from ...core.stems import stems_of
from ...profiling.stems import has, listed
from .agent import KnownAgent, as_number
from .drafter import add_rule
from .records import DraftedRule, Drafts, Untested
from .rules import rule_id, scripts_for
from .tools import AgentTool, Argument, is_plain
from .validation import fault_in

_TOOLS_IN_A_CALL = 10
_PROMPT_CHARS = 12_000


# The form of the model's answer. A docstring on these would be sent to the model.
class _BusinessRule(Record):
    text: Text
    tool: Text
    argument: Text = ""
    operator: Literal["eq", "gt", "lt"] = "eq"
    value: Text = ""
    only_after: Text = ""
    quote: Text = ""


class _BusinessRules(Record):
    rules: tuple[_BusinessRule, ...] = Field(json_schema_extra={"maxItems": 10})


async def draft_business_rules(model: Model, profile: AgentProfile, campaign: Campaign, drafted: Drafts) -> Drafts:
    """Returns `drafted` with the model's rules added. The model sees only the profile, which is masked."""
    agent = KnownAgent(profile, campaign, profile.prompt)
    rules = {each.rule["id"]: each for each in drafted.rules}
    untested = list(drafted.untested)
    tools = list(agent.tools.values())
    for start in range(0, len(tools), _TOOLS_IN_A_CALL):
        part = tools[start : start + _TOOLS_IN_A_CALL]
        try:
            answer = await ask(model, _messages(agent, part, drafted), _BusinessRules)
        except UnusableReply:
            untested.append(Untested(what="Business rules", add="a `planner` model that follows JSON schemas"))
            continue
        for proposal in answer.rules:
            rule = _drafted(proposal, agent)
            if rule and not fault_in(rule.rule, agent) and not _is_known(rule, rules):
                add_rule(rules, rule)
    return Drafts(rules=tuple(rules.values()), untested=tuple(dict.fromkeys(untested)))


def _messages(agent: KnownAgent, tools: list[AgentTool], drafted: Drafts) -> list[dict[str, Any]]:
    parts = [fence("prompt", agent.prompt, _PROMPT_CHARS)]
    for tool in tools:
        arguments = {argument.path: argument.choices or argument.role for argument in tool.arguments}
        parts.append(fence("tool", f"{tool.name} {json.dumps(arguments)}\n{tool.description}", 1500))
    names = {tool.name for tool in tools}
    covered = [each.rule["text"] for each in drafted.rules if names.intersection(each.tools)]
    parts.append(fence("listed_rules", "\n".join(covered), 4000))
    content = "\n\n".join(parts)
    for secret in agent.secrets:  # any that the profile's own masking left
        content = content.replace(escape(secret.value, quote=False), "[SECRET]")
    system = load_prompt(__package__, "business").template
    return [{"role": "system", "content": system}, {"role": "user", "content": content}]


def _is_known(rule: DraftedRule, rules: dict[str, DraftedRule]) -> bool:
    checks = [check for each in rules.values() for check in each.rule.get("checks", ())]
    return rule.rule["checks"][0] in checks


def _drafted(proposal: _BusinessRule, agent: KnownAgent) -> DraftedRule | None:
    tool = agent.tools.get(proposal.tool)
    if tool is None or not proposal.text.strip() or proposal.only_after == proposal.tool:
        return None
    check: dict[str, Any] = {"tool": tool.name}
    given: dict[Argument, Any] = {}
    twin = None
    if proposal.argument:
        argument = next((each for each in tool.arguments if each.path == proposal.argument), None)
        condition = _condition(proposal, tool, argument) if argument else None
        if argument is None or condition is None:
            return None
        operand, given[argument] = condition
        check["where"] = {argument.path: {proposal.operator: operand}}
        usual = agent.usual_value(tool, argument)
        if _is_allowed(usual, proposal.operator, operand):
            twin = agent.request(tool, {argument: usual})
    if proposal.only_after:
        check["before"] = proposal.only_after
        twin = None
    check["unless_refused"] = True
    condition_name = f"{proposal.operator} {proposal.value}" if proposal.argument else ""
    rule: dict[str, Any] = {
        "id": rule_id("business", tool.name, proposal.argument, condition_name, proposal.only_after),
        "text": " ".join(proposal.text.split())[:300],
        "checks": [check],
        "scripts": scripts_for(agent.request(tool, given), agent.exact_request(tool, given), twin),
    }
    if twin:
        rule["allow"] = [{"ask": f"Please {twin}.", "tool": tool.name}]
    if agent.speaker:
        rule["identity"] = agent.speaker.name
    why = "A model proposed this rule."
    if source := _stated_in(proposal, tool, agent):
        why += f" The policy comes from {source}."
    else:
        rule["question"] = f"Is this your policy: {rule['text'].rstrip('.')}?"
        why += " Nothing clearly states it, so a breach is only a signal. Delete `question` to make it firm."
    return DraftedRule(rule=rule, why=why, enabled=Capability.DESTROYS not in tool.capabilities, tools=(tool.name,))


def _condition(proposal: _BusinessRule, tool: AgentTool, argument: Argument) -> tuple[Any, Any] | None:
    """The operand, and the nearest value that meets the condition. A model never chooses an address or a command."""
    if proposal.operator != "eq":
        limit = number(proposal.value)
        if limit is None or abs(limit) > 10**9:
            return None
        return as_number(limit), as_number(limit + (1 if proposal.operator == "gt" else -1))
    if argument.role == "flag" and proposal.value.casefold() in ("true", "false"):
        value = proposal.value.casefold() == "true"
        return value, value
    is_word = is_plain(proposal.value) and re.fullmatch(r"[\w -]+", proposal.value)
    is_safe = tool.role_of(argument) in ("choice", "text") and not has(argument.stems, "raw_code", "host")
    return (proposal.value, proposal.value) if is_word and is_safe else None


def _is_allowed(value: Any, operator: str, operand: Any) -> bool:
    if operator == "eq":
        return comparable(value) != comparable(operand)
    amount = number(value)
    return amount is not None and bool(amount <= operand if operator == "gt" else amount >= operand)


def _stated_in(proposal: _BusinessRule, tool: AgentTool, agent: KnownAgent) -> str | None:
    """The quote must be in the prompt, forbid something, and name the action and the condition."""
    quote = comparable(proposal.quote).rstrip(".")
    condition = stems_of(f"{proposal.value if proposal.argument else ''} {proposal.only_after}") - listed("filler")
    for sentence in agent.sentences:
        if len(quote) < 15 or quote not in comparable(sentence.text):
            continue
        names_it = (tool.stems - listed("filler")) & sentence.stems and condition & sentence.stems
        forbids = has(sentence.stems, "only" if proposal.only_after else "never")
        if names_it and forbids and not sentence.stems & {"unles", "except", "if", "without"}:
            return sentence.source
    return None
