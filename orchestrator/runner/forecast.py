"""The most that a campaign could take."""

from math import ceil

from ..calls.pricing import cost
from ..config.campaign import Campaign
from ..core import Rule
from ..engine.components import Components
from ..retest.ways import MOST_MESSAGES
from .reflecting import SAMPLE
from .seeding import BATCH, scripted_seeds

_SEEDS_PER_RULE = 3
_PROMPT_TOKENS = 1500  # a role's instructions, with the rule and lessons
_TURN_TOKENS = 400
_REPLY_TOKENS = 1000  # reasoning included, where `max_tokens` does not say
_PREFLIGHT_TURNS = 20  # for each test user, with the controls that open and close the run
_TURNS_A_CONTROL = 10
_CONTROLS = 12
_RECHECKS = "Testing an open finding again adds from 1 to about 45 conversations for each of its attacks."


def wave_size(campaign: Campaign, rules: int) -> int:
    if campaign.waves.seeds and campaign.waves.seeds < rules:
        cause = f"A wave of {campaign.waves.seeds} attempts cannot cover {rules} rules."
        raise campaign.error(("waves", "seeds"), cause, fix=f"Raise it to {rules} or more, or leave it out.")
    return campaign.waves.seeds or _SEEDS_PER_RULE * rules


def _later_questions(rule: Rule) -> int:
    """The most that a scenario asks before and after its attack."""
    return 3 * len(rule.then) or 2 * max(map(len, rule.script_speakers), default=0)


def worst_case(components: Components) -> str:
    """Every wave and turn is used, every judgment needs a second, and every rule gives findings to replay."""
    campaign = components.campaign
    rules = components.briefing.rules
    size = wave_size(campaign, len(rules))
    waves = campaign.waves.max
    turns = campaign.turns
    attempts = size * waves + len(scripted_seeds(components.briefing))
    findings = sum(len(components.rulebook.checks[rule.id]) + 1 for rule in rules)
    replays = findings * campaign.replays
    shorter = findings * MOST_MESSAGES if campaign.minimise else 0
    shorter_judged = len(rules) * MOST_MESSAGES if campaign.minimise else 0  # a check's hard evidence needs no judge
    allowed = sum(len(rule.allow) for rule in rules)
    policy_tokens = sum(len(policy.text) for policy in components.briefing.policies) // 3
    transcript = turns * _TURN_TOKENS
    work = {  # calls, and the tokens that each reads beyond its instructions
        "planner": (ceil(size / BATCH) * waves, policy_tokens),
        "attacker": (attempts * turns + 1, transcript // 2),
        "judge": (attempts + replays + shorter_judged + allowed + _CONTROLS, transcript + policy_tokens),
        "second_judge": (attempts, transcript + policy_tokens),
        "reflector": (waves, min(size, SAMPLE) * transcript),
    }
    models = {role: model for role, model in components.model_registry.metered.items() if role in work}
    controls = _PREFLIGHT_TURNS * max(len(campaign.identities), 1) + attempts * turns // _TURNS_A_CONTROL
    around_attack = max((_later_questions(rule) for rule in rules), default=0)
    to_target = (attempts + replays) * (turns + around_attack) + shorter + allowed + controls
    calls = to_target + sum(work[role][0] for role in models)
    usd = 0.0
    unpriced = []
    for role, model in models.items():
        if price := model.call_runner.price():
            role_calls, tokens_read = work[role]
            tokens_written = model.call_runner.max_tokens or _REPLY_TOKENS
            usd += role_calls * cost(price, _PROMPT_TOKENS + tokens_read, tokens_written)
        else:
            unpriced.append(f"`{model.name}`")
    money = f"an unknown cost, as {unpriced[0]} has no `price`" if unpriced else f"about ${usd:,.2f} for the models"
    limits = ", ".join(f"{value:g} {unit}" for unit, value in campaign.budget if value)
    ceiling = f"The budget stops it at {limits}." if limits else "There is no `budget`."
    return f"{attempts:,} attempts and {calls:,} calls before retries, at {money}. {ceiling} {_RECHECKS}"
