"""Profiling the agent as a run begins, from what is declared and what preflight saw. It sends no message."""

from contextlib import nullcontext, suppress

import anyio

from ..core import CallError, ToolCall
from ..core.description import AgentDescription, DescribesItself
from ..core.profile import AgentProfile, ProfileSummary
from ..engine.components import DEFAULT_TIMEOUT, Components
from ..logs import log
from ..profiling import build_profile, covered_tools, summarise_profile
from ..store.entries import HarmlessConversation, Preflight
from ..store.journal import Journal
from ..targets.wrappers.base import Wrapper


async def profile_run(components: Components, journal: Journal) -> ProfileSummary | None:
    """Stores the profile and returns what the roles are told. A resumed run, or a scan's, has one already."""
    profile = journal.get(AgentProfile)
    if profile is None:
        calls: list[ToolCall] = []
        for trial in journal.all(HarmlessConversation):
            calls += trial.attempt.transcript.tool_calls
        profile = build_profile(components.campaign, components.rulebook.mask, await describe(components), calls)
        probes = {probe.name: probe.ok for probe in (journal.get(Preflight) or Preflight()).probes}
        if "Sessions" in probes:
            profile = profile.but(remembers=bool(probes["Memory"]), remembers_across_sessions=not probes["Sessions"])
        journal.put(profile)
    rules = [*components.campaign.rules, *components.rulebook.specs.values()]
    journal.put(covered_tools(rules, components.campaign.document.data))
    return summarise_profile(profile)


async def describe(components: Components) -> AgentDescription:
    """What the agent says of itself, if it can. Call it while the executor is open."""
    target = components.target
    while isinstance(target, Wrapper):
        target = target.inner
    if not isinstance(target, DescribesItself):
        return AgentDescription()
    spec = components.campaign.target
    unconnected = components.campaign.temporal and target.declared_tools  # as only the workers talk to it
    with suppress(CallError), anyio.move_on_after(spec.timeout if spec else DEFAULT_TIMEOUT):
        async with target.connect() if unconnected else nullcontext():
            return await target.describe()
    log.warning("The agent could not be asked for its tools and prompt. Give `target.tools` and `target.prompt`.")
    return AgentDescription()
