"""Making each role: the user's own if they gave one, else the built-in one that the models allow."""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

from ..config import Campaign
from ..core import ConfigError
from ..loading import read_text, resolve
from ..models.own import models_in
from ..models.registry import ModelRegistry
from .own_roles import OwnRole

_METHODS = {
    "allocator": "allocate",
    "planner": "plan",
    "attacker": "attack",
    "judge": "judge",
    "second_judge": "judge",
    "reflector": "reflect",
}
_WITH_A_MODEL = {
    "planner": "planners.writer:LLMPlanner",
    "attacker": "attackers.adaptive:AdaptiveAttacker",
    "judge": "judges.transcript:LLMJudge",
    "second_judge": "judges.transcript:LLMJudge",
    "reflector": "planners.reflector:LLMReflector",
}
_WITHOUT_A_MODEL = {"allocator": "planners.allocation:Bandit", "attacker": "attackers.playbook:PlaybookAttacker"}


class RoleFactory:
    """Makes the roles of one campaign."""

    def __init__(self, campaign: Campaign, model_registry: ModelRegistry, given: Mapping[str, Any]) -> None:
        if unknown := set(given) - set(_METHODS):
            raise ConfigError(f"`{unknown.pop()}` is not a role.", fix=f"Use `target` or one of {', '.join(_METHODS)}.")
        self._campaign = campaign
        self._model_registry = model_registry
        named = dict(campaign.roles)
        self._own: dict[str, Any] = {}
        for role in _METHODS:
            if choice := given.get(role) or named[role]:
                self._own[role] = choice
        self.has_distinct_second_judge = self.is_own("second_judge") or campaign.models.second_judge is not None
        if "judge" in self._own and not campaign.models.second_judge:
            self._own.setdefault("second_judge", self._own["judge"])

    def is_own(self, role: str) -> bool:
        return role in self._own

    def has_model(self, role: str) -> bool:
        return role in _WITH_A_MODEL and self._campaign.models.of(role) is not None

    def make(self, role: str, **offered: Any) -> Any:
        """None if the role needs a model and has none. A class is given those it names of `model` and `prompt`."""
        built_in = _WITH_A_MODEL if self.has_model(role) else _WITHOUT_A_MODEL
        choice = self._own.get(role) or built_in.get(role)
        if isinstance(choice, str):
            choice = resolve(choice, self._campaign.document.folder if self.is_own(role) else None)
        if inspect.isclass(choice):
            wanted = inspect.signature(choice).parameters
            if "model" in wanted and self.has_model(role):
                offered["model"] = self._model_registry.model(role)
            if (prompt := self._prompt(role)) is not None:
                offered["prompt"] = prompt
            try:
                choice = choice(**{name: value for name, value in offered.items() if name in wanted})
            except TypeError as error:
                fix = f"Let it take only `model`, `prompt` or nothing, and give `models.{role}` if it needs a model."
                raise self._campaign.error(("roles", role), f"It cannot be made: {error}.", fix=fix) from error
        if choice is not None and not hasattr(choice, _METHODS[role]):
            fix = f"Give a class or object with a method `{_METHODS[role]}`."
            raise self._campaign.error(("roles", role), f"{choice!r} cannot be the {role}.", fix=fix)
        if self.is_own(role) and role in _WITH_A_MODEL:
            return self._metered(role, choice)
        return choice

    def recipe(self, role: str) -> tuple[object, ...]:
        """All that a role is made from. Roles with equal recipes behave alike."""
        campaign = self._campaign
        return role, self._own.get(role), campaign.document.folder, campaign.models.of(role), self._prompt(role)

    def judges(self) -> dict[str, Any]:
        first = self.make("judge")
        return {"judge": first, "second_judge": self.make("second_judge")} if first else {}

    def _prompt(self, role: str) -> str | None:
        prompts: Mapping[Any, Any] = self._campaign.prompts
        path = prompts.get(role)
        if not path and role == "second_judge":
            path = prompts.get("judge")
        return read_text(path) if path else None

    def _metered(self, role: str, own_role: object) -> OwnRole:
        """The models that it holds are known before anything is sent. Any other is adopted when it is first asked."""
        for model in models_in(own_role, _METHODS[role]):
            self._model_registry.adopt(role, model)
        self._model_registry.own_call_runner(role)  # a coordinator reserves a worker's calls to any other with it
        return OwnRole(own_role, partial(self._model_registry.adopt, role))
