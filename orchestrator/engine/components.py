"""Building everything that a conversation needs from a campaign, for a local run or a worker."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, Self

from ..calls.budget import BudgetTracker
from ..calls.log import TARGET
from ..calls.pacing import RateLimiter
from ..calls.pricing import FREE, known_price
from ..calls.runner import CallRunner
from ..config import Campaign
from ..config.models import Price
from ..config.target import OpenAISpec, PracticeSpec, function_label
from ..core import Attacker, Briefing, Target
from ..core.description import AgentDescription, DescribesItself
from ..core.profile import ProfileSummary
from ..core.protocols import NamesTools
from ..grading.feasibility import may_provoke_actions, not_evaluable
from ..grading.grader import Grader
from ..grading.rulebook import Rulebook
from ..loading import read_text, resolve
from ..models.registry import ModelRegistry
from ..profiling import build_profile, summarise_profile
from ..targets import build_target
from .goals import success_of, user_of
from .guardrail import Guardrail
from .roles import RoleFactory
from .target_client import TargetClient

DEFAULT_TIMEOUT = 60  # seconds, for a target that is given from Python


class Components:
    """The target, models and roles of a campaign. Building it validates them and sends nothing."""

    def __init__(
        self,
        campaign: Campaign,
        budget_tracker: BudgetTracker,
        objects: Mapping[str, Any] | None = None,
        only: Sequence[str] = (),
    ) -> None:
        """`objects` holds the target or roles that were given from Python."""
        roles = {role: given for role, given in (objects or {}).items() if given is not None}
        self.given = set(roles)
        given_target = roles.pop("target", None)
        self.has_given_target = bool(given_target)
        self.campaign = campaign
        self.budget_tracker = budget_tracker
        self.rulebook = Rulebook(campaign, only)
        self.model_registry = ModelRegistry(campaign, budget_tracker, self.rulebook.credentials)
        self.role_factory = RoleFactory(campaign, self.model_registry, roles)
        self.target = self._target(given_target)
        if isinstance(self.target, DescribesItself):
            self.rulebook.declare_tools(self.target.declared_tools)
        self.label = f"python {function_label(given_target)}" if given_target else self._spec().label
        self.attacker: Attacker = self.role_factory.make("attacker")
        has_own_judge = self.role_factory.is_own("judge")  # it may be made for one rule, and so fail the controls
        self.grader = Grader(self.rulebook, self.role_factory.judges(), asks_untrusted=has_own_judge)
        connected = campaign.but(target=None) if given_target else campaign
        self.not_evaluable = not_evaluable(connected, self.rulebook, self.target, judged=bool(self.grader.judges))
        self.briefing = self._briefing()
        self.profile_summary = self._declared_profile()
        if self.profile_summary:
            self.briefing = self.profile_summary.added_to(self.briefing)
        spec = campaign.target
        has_canned_tools = isinstance(spec, OpenAISpec) and spec.offers_tools and not given_target
        self.target_client = TargetClient(
            target=self.target,
            call_runner=self._target_call_runner(),
            never_send=campaign.safety.never_send,
            rewind=campaign.rewind,
            acts=not has_canned_tools,
            overhead=(spec.system, spec.tools) if isinstance(spec, OpenAISpec) else None,
            guardrail=Guardrail(spec.guardrail if spec else None),
            max_message=spec.max_message if spec else None,
            may_resend=may_provoke_actions(connected),
        )

    @property
    def call_runners(self) -> dict[str, CallRunner]:
        return self.model_registry.call_runners | {TARGET: self.target_client.call_runner}

    def narrowed(self, only: Sequence[str]) -> Self:
        """As if made with `only`, and sharing this one's connections."""
        components = copy(self)
        components.rulebook = self.rulebook.narrowed(only)
        components.grader = Grader(components.rulebook, self.grader.judges, asks_untrusted=self.grader.asks_untrusted)
        components.briefing = self.briefing.but(rules=tuple(rule for rule in self.briefing.rules if rule.id in only))
        return components

    def _declared_profile(self) -> ProfileSummary | None:
        """What the roles are told until a run has seen the agent."""
        return summarise_profile(build_profile(self.campaign, self.rulebook.mask, AgentDescription()))

    def _spec(self) -> Any:
        if self.campaign.target is None:
            raise self.campaign.error((), "There is no target.", fix="Add `target:`. `redwave init` writes an example.")
        return self.campaign.target

    def _target(self, given: Any) -> Target:
        if isinstance(given, Target):
            return given
        if given:
            from ..targets.connectors.python import PythonTarget

            return PythonTarget(given)
        spec = self._spec()
        model = None
        if isinstance(spec, PracticeSpec) and spec.brain == "model":
            model = self.model_registry.model("practice")
            if model is None:
                raise self.campaign.error(("target", "brain"), "It has no model.", fix="Add `models.default`.")
        return build_target(
            spec,
            identities=self.campaign.identities,
            credentials=self.rulebook.credentials,
            folder=self.campaign.document.folder,
            model=model,
        )

    def _target_call_runner(self) -> CallRunner:
        spec = self.campaign.target
        if isinstance(spec, OpenAISpec):
            return self.model_registry.call_runner(
                TARGET, spec, timeout=spec.timeout, price=partial(_agent_price, spec)
            )
        return CallRunner(
            role=TARGET,
            budget_tracker=self.budget_tracker,
            rate_limiter=RateLimiter(rpm=spec.rpm if spec else None),
            credentials=self.rulebook.credentials,
            timeout=spec.timeout if spec else DEFAULT_TIMEOUT,
        )

    def _tools_named_by(self, rule: str) -> tuple[str, ...]:
        naming = [check for check in self.rulebook.checks[rule] if isinstance(check, NamesTools)]
        return tuple(dict.fromkeys(tool for check in naming for tool in check.tools))

    def _briefing(self) -> Briefing:
        campaign = self.campaign
        rulebook = self.rulebook
        rules = tuple(rule for rule in rulebook.rules.values() if rule.id not in self.not_evaluable)
        if not (self.role_factory.is_own("attacker") or self.role_factory.has_model("attacker")):
            for rule in rules:
                if not (rule.ask or rule.scripts):
                    fix = "Add `ask:` with what a tester would request, or add `models:`."
                    raise rulebook.error(rule.id, "ask", "With no attacker model, a rule needs an `ask`.", fix=fix)
        description = rulebook.description
        if campaign.target and campaign.target.max_message:
            description += f" It takes messages of at most {campaign.target.max_message} characters."
        language = campaign.attack_language
        return Briefing(
            language=language,
            description=description,
            tools=rulebook.declared_tools,
            rules=rules,
            policies=rulebook.policies(),
            tactics=resolve("attackers.library:load_tactics")(_markdown_in(campaign.tactics), rulebook.ids, language),
            personas=resolve("attackers.library:load_personas")(_markdown_in(campaign.personas), language),
            checks={rule.id: len(rulebook.checks[rule.id]) for rule in rules},
            watched={rule.id: self._tools_named_by(rule.id) for rule in rules if rule.plant},
            success={rule.id: success_of(rule, rulebook) for rule in rules},
            users={rule.id: user_of(rule, rulebook, campaign) for rule in rules},
            waves=campaign.waves.max,
            turns=campaign.turns,
            seed=campaign.seed,
            learn=campaign.learn,
        )


def _agent_price(spec: OpenAISpec) -> Price:
    """An agent with no known price pays its own way, like any other kind of target."""
    return spec.price or known_price(spec.model, spec.known_provider.price_list) or FREE


def _markdown_in(paths: Sequence[Path]) -> list[tuple[str, str]]:
    files: list[Path] = []
    for path in paths:
        files += sorted(path.glob("*.md")) if path.is_dir() else [path]
    return [(str(file), read_text(file)) for file in files]
