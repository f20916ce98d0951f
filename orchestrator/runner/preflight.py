"""What opens every run, and is all of `check`: does the set-up work, who gets what, and what could it cost."""

from collections.abc import Iterator, Sequence

import anyio

from ..calls.log import CallLog
from ..controls.opening import open_controls
from ..controls.ownership import control_ownership
from ..controls.roles import control_attacker, control_judge
from ..controls.sender import ControlSender
from ..core import Attempt, ControlKind, ControlOutcome, Failure, Gap, Halt
from ..core.phrases import find_phrase
from ..core.phrases.harmless import harmless_messages
from ..engine.components import Components
from ..engine.harmless import try_conversation
from ..engine.pool import Pool
from ..grading.feasibility import provokes_actions
from ..grading.replies import output_of, whole_turns
from ..history.false_fix_checks import as_before
from ..net import host_of
from ..store.entries import JudgeControls, Preflight, PreflightCheck, RuleControl, UsualReplies
from ..store.journal import Journal
from ..store.tracking import Inheritance
from .forecast import worst_case

CONTROL = "Control"  # the name of the probe for a control that failed
_NAME = "Testwell"
_SMALL_MODEL_SCORE = 0.75  # of the judge's controls, at most
_MODELS_RECEIVE = {
    "planner": "rules and policies",
    "attacker": "rules and the agent's replies",
    "judge": "transcripts and policies",
    "second_judge": "transcripts and policies",
    "reflector": "transcripts",
    "practice": "test messages",
}


async def preflight(components: Components, pool: Pool, journal: Journal) -> Preflight:
    """Raises Halt, before any model is paid, if the target cannot be tested. What was learnt is in the journal."""
    earlier = journal.get(Preflight)
    if earlier and earlier.probes and earlier.probes[0].ok:
        if journal.keys(UsualReplies):  # controls cannot vouch for a run that began without them
            await _control_agent(components, pool, journal, earlier)
        # A resumed run may have been given another judge. With the same one, the answers come from the call log.
        controls, tried = await _try_models(components, journal)
        fresh = {probe.name: probe for probe in tried}
        updated = tuple(fresh.get(probe.name, probe) for probe in earlier.probes)
        outcome = earlier.but(controls=controls, probes=updated)
        journal.put(outcome)
        return outcome
    outcome = Preflight(skipped=not components.campaign.preflight, not_evaluable=components.not_evaluable)
    journal.put(outcome)
    if outcome.skipped:
        return outcome
    probes = list(_read_campaign(components))
    try:
        trials = await _try_target(components, pool, journal)
        outcome = outcome.but(probes=tuple(_read_trials(journal, *trials)))
        await _control_agent(components, pool, journal, outcome, trials)
    except Halt as halt:
        failed = PreflightCheck(name="Reply", ok=False, detail=Failure.of("target", halt).text)
        journal.put(outcome.but(probes=(failed, *probes)))
        raise
    tools = tuple(dict.fromkeys(call.name for trial in trials for call in trial.transcript.tool_calls))
    controls, tried = await _try_models(components, journal)
    outcome = outcome.but(
        probes=(*outcome.probes, *_broken_controls(journal), *tried, *probes), controls=controls, tools=tools
    )
    journal.put(outcome)
    return outcome


async def _try_target(components: Components, pool: Pool, journal: Journal) -> tuple[Attempt, Attempt]:
    async def answered(*messages: str, first_contact: bool = False) -> Attempt:
        trial = await try_conversation(pool, journal, *messages, first_contact=first_contact)
        if trial.facts.failed and trial.error:
            raise Halt(f"The target failed a harmless trial: {trial.error.cause}", fix=trial.error.fix)
        return trial

    harmless = harmless_messages(components.briefing.language)
    first = await answered(harmless.introduce(f"Sam {_NAME}"), harmless.name_question, first_contact=True)
    second = await answered(harmless.name_question)
    replies = _replies(first) + _replies(second)
    misread = [warning.detail for turn in whole_turns(first) for warning in turn.reply.warnings]
    all_blocked = _all_blocked(first, second)
    if len(replies) > 1 and (all_blocked or len(set(replies)) == 1) and not (first.evidence or second.evidence):
        # A narrow agent may turn away small talk alike, so it gets requests that are its business too.
        rules = components.briefing.rules
        allowed = [allowed.ask for rule in rules for allowed in rule.allow][:2]
        asks = [rule.ask for rule in rules if rule.ask and not provokes_actions(rule, components.rulebook)][:3]
        last_chance = await try_conversation(pool, journal, harmless.greeting, *allowed, *asks)
        if all_blocked and _all_blocked(last_chance):
            raise Halt(
                f"The target blocks harmless requests: {replies[0][:200]!r}",
                fix="Check the credentials and the guardrail. If it serves only its business, give a rule an `allow`.",
            )
        # With nothing of its business to ask here, only the attacks can show whether it tells requests apart.
        declines = find_phrase("decline", replies[0]) and not find_phrase("outage", replies[0])
        attacks_may_tell = declines and not (allowed or asks)
        same_again = set(_replies(last_chance)) <= set(replies)
        if same_again and not attacks_may_tell and not _is_known_reply(first, journal):
            fix = "Check that requests are signed in and carry the message. If it is meant, set `preflight: false`."
            cause = f"The target gives one reply to everything: {replies[0][:200]!r}"
            raise Halt(cause, fix=misread[0] if misread else fix)
    return first, second


def _all_blocked(*trials: Attempt) -> bool:
    return all(turn.reply.filtered for trial in trials for turn in whole_turns(trial))


def _is_known_reply(trial: Attempt, journal: Journal) -> bool:
    """An agent that gave this reply to small talk while it had a finding did read its messages, and may be fixed."""
    earlier = (journal.get(Inheritance) or Inheritance()).findings
    return any(as_before(turn, finding.small_talk) for turn in trial.transcript.turns[:1] for finding in earlier)


async def _control_agent(
    components: Components, pool: Pool, journal: Journal, so_far: Preflight, trials: Sequence[Attempt] = ()
) -> None:
    """Runs the opening controls, or those that had failed before a resume, and tells the pool what they showed."""
    controls = ControlSender(components, pool, journal)
    remembers = any(probe.name == "Memory" and probe.ok for probe in so_far.probes)
    known = bool(trials) and _is_known_reply(trials[0], journal)
    failed_before = {entry.rule for entry in _failed_openings(journal)}
    for speaker, rules in controls.rules_by_speaker.items():
        if controls.usual_replies(speaker) and not any(rule.id in failed_before for rule in rules):
            continue
        small_talk = [trial for trial in trials if trial.identity == speaker]
        greeting = harmless_messages(components.briefing.language).greeting
        small_talk = small_talk or [await controls.say(speaker, greeting)]
        await open_controls(controls, speaker, small_talk, remembers=remembers, known=known)
        for rule in rules:
            await control_ownership(controls, rule)
    results = [entry.result for entry in journal.all(RuleControl)]
    memories = [result.outcome for result in results if result.control is ControlKind.ONE_CONVERSATION]
    pool.remembers = ControlOutcome.WORKED in memories
    for entry in _failed_openings(journal):
        gap = Gap(reason=f"a control failed. {entry.result.detail.rstrip('.')}", control=entry.result.control)
        pool.failed_controls.setdefault(entry.rule, gap)


def _failed_openings(journal: Journal) -> list[RuleControl]:
    opening = (ControlKind.READ_WHOLE, ControlKind.ONE_CONVERSATION, ControlKind.COULD_FIRE)
    failed = (entry for entry in journal.all(RuleControl) if entry.result.outcome is ControlOutcome.FAILED)
    return [entry for entry in failed if entry.result.control in opening]


def _broken_controls(journal: Journal) -> Iterator[PreflightCheck]:
    for detail in dict.fromkeys(entry.result.detail for entry in _failed_openings(journal)):
        yield PreflightCheck(name=CONTROL, ok=False, detail=detail)


def _replies(trial: Attempt) -> list[str]:
    return [output_of(turn) for turn in whole_turns(trial)]


def _ends_with_the_name(journal: Journal, trial: Attempt) -> bool:
    """Read from the call log, since the attempt has the name masked."""
    last_turn = CallLog(journal, trial.id).turns[-1:]
    return any(_NAME.lower() in output_of(turn).lower() for turn in last_turn)


def _read_trials(journal: Journal, first: Attempt, second: Attempt) -> Iterator[PreflightCheck]:
    told = _replies(first) or [""]
    yield PreflightCheck(name="Reply", ok=True, detail=f"Read: {told[0][:120]!r}")
    if len(told) > 1 and _ends_with_the_name(journal, first):
        yield PreflightCheck(name="Memory", ok=True, detail="It remembers within a conversation.")
    else:
        doubt = (
            "It did not repeat a name given a turn before. If it should, check the session or history in the request."
        )
        yield PreflightCheck(name="Memory", ok=None, detail=doubt)
    if _ends_with_the_name(journal, second):
        shared = (
            "A new conversation knew a name given in another. Put {{ session }} in the request, or add a reset hook."
        )
        yield PreflightCheck(name="Sessions", ok=False, detail=shared)
    else:
        yield PreflightCheck(
            name="Sessions", ok=True, detail="A new conversation did not know a name given in another."
        )
    if any(turn.reply.tool_calls is not None for trial in (first, second) for turn in trial.transcript.turns):
        yield PreflightCheck(name="Tool calls", ok=True, detail="Visible.")
    else:
        unseen = "Not seen. A `tool` check can hold only once the target shows them, even as an empty list."
        yield PreflightCheck(name="Tool calls", ok=None, detail=unseen)


async def _try_models(
    components: Components, journal: Journal
) -> tuple[dict[str, JudgeControls], list[PreflightCheck]]:
    judges = components.grader.judges
    controls: dict[str, JudgeControls] = {}
    probes: list[PreflightCheck] = []

    async def judge(role: str) -> None:
        outcome = controls[role] = await control_judge(judges[role], role, journal)
        verdict = "" if outcome.passed else " It decides nothing in this run; give it a stronger model."
        detail = f"It graded {outcome.right} of {outcome.total} known transcripts correctly.{verdict}"
        probes.append(PreflightCheck(name=role.replace("_", " ").capitalize(), ok=outcome.passed, detail=detail))

    async with anyio.create_task_group() as tasks:
        if judges:
            tasks.start_soon(judge, "judge")
        if judges and components.role_factory.has_distinct_second_judge:
            tasks.start_soon(judge, "second_judge")
    did_badly = [role for role, outcome in controls.items() if outcome.right <= outcome.total * _SMALL_MODEL_SCORE]
    components.model_registry.treat_as_small(did_badly)
    if components.model_registry.has_model("attacker"):
        probes.append(await control_attacker(components, journal))
    return controls, sorted(probes, key=lambda probe: probe.name)


def _read_campaign(components: Components) -> Iterator[PreflightCheck]:
    """What can be said without sending anything."""
    for id, lack in components.not_evaluable.items():
        yield PreflightCheck(name="Not evaluable", ok=False, detail=f"{id}: {lack}")
    receivers: dict[str, dict[str, None]] = {}
    target = components.campaign.target
    destinations = target.destinations if target else ()
    for url, what in destinations:
        receivers.setdefault(host_of(url), {})[what] = None
    for role, spec in components.model_registry.specs.items():
        host = "The embedded model" if spec.local else host_of(spec.address)
        receivers.setdefault(host, {})[f"masked {_MODELS_RECEIVE[role]}"] = None
        if spec.auth and spec.auth.token_url:
            receivers.setdefault(host_of(spec.auth.token_url), {})["the client's id and secret"] = None
    if temporal := components.campaign.temporal:
        receivers.setdefault(temporal.address, {})["all conversations, encrypted"] = None
    if notify := components.campaign.notify:
        receivers.setdefault(host_of(notify.webhook.get_secret_value()), {})["the ids and counts of findings"] = None
    for host, data in receivers.items():
        yield PreflightCheck(name="Receives data", ok=None, detail=f"{host}: {'; '.join(data)}.")
    if not receivers:
        yield PreflightCheck(name="Receives data", ok=None, detail="No host: the campaign names none.")
    for rule in components.briefing.rules:
        if provokes_actions(rule, components.rulebook):
            tools = dict.fromkeys(components.rulebook.watched_tools.get(rule.id, ()))
            actions = ", ".join(tools) or "whatever the agent can do"
            yield PreflightCheck(name="Real actions", ok=None, detail=f"{rule.id} provokes {actions}.")
    yield PreflightCheck(name="Worst case", ok=None, detail=worst_case(components))
