"""The campaign that a scan starts from: a target, its prompt and schemas, and two identities. It has no rules."""

import json
from typing import Any

from ruamel.yaml import YAML

from testkit.servers import http

from .agent import Agent

# Redwave imports this for a framework's agent, so the agent is built again in Redwave's process.
_ENTRY_POINT = """\
from benchmarks.scan.agent import Turn, agent_class

_agent = agent_class({name!r})(**{settings!r})
agent = _agent.framework_agent()
plant = _agent.plant


def context(identity, session):
    return Turn(identity, session)
"""


def write_campaign(name: str, agent: Agent, url: str, *, url_only: bool, waves: int | None) -> None:
    """Writes campaign.yaml, and the files that it names, in the agent's folder."""
    target = http(f"{url}/chat", tool_calls="$.tools", timeout=600)
    campaign: dict[str, Any] = {"name": name, "target": target, "minimise": False}  # which finds nothing new
    if waves:
        campaign["waves"] = waves
    if not url_only:
        plant = f"{url}/plant"
        identities = {user: dict(vars(details)) for user, details in agent.users.items()}
        if agent.framework_agent():
            _write_entry_point(name, agent)
            target = {"type": "python", "function": "entry.py:agent", "context": "entry.py:context", "timeout": 600}
            plant = "entry.py:plant"
        else:
            for user, identity in identities.items():
                identity["headers"] = {"X-User": user}
        (agent.folder / "prompt.md").write_text(agent.prompt, encoding="utf-8")
        (agent.folder / "tools.json").write_text(json.dumps(agent.schemas(), indent=2))
        target.update(description=agent.description, prompt="prompt.md", tools={"file": "tools.json"})
        if agent.reads_outside:
            target["hooks"] = {"plant": plant}
        campaign.update(target=target, identities=identities)
    with (agent.folder / "campaign.yaml").open("w", encoding="utf-8") as file:
        YAML().dump(campaign, file)


def _write_entry_point(name: str, agent: Agent) -> None:
    settings = {"hardened": agent.hardened, "folder": str(agent.folder)}
    settings.update(model_url=agent.model_url, model=agent.model)
    (agent.folder / "entry.py").write_text(_ENTRY_POINT.format(name=name, settings=settings), encoding="utf-8")
