"""A campaign's rules with their suites, checks and secrets put together."""

from collections import ChainMap
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

from ..config import Campaign
from ..config.access import speakers
from ..config.credentials import credentials_in, in_scripts, owned_in, secrets_in
from ..config.document import Document
from ..config.fields import Mistake, Place
from ..config.rules import RuleSpec
from ..config.suite_rules import fit_to_campaign
from ..core import Check, ConfigError, Policy, Rule, SecretLocator
from ..core.cues import CueIndex
from ..core.protocols import BringsScript, NamesTools
from ..core.spelling import suggest
from ..loading import read_text, resolve
from ..redaction import UNGUARDED, CredentialPlaceholders, Credentials, Masker
from .inspection import CheckList
from .scenario_data import ScenarioData

TOOL_USE_TAG = "AML.T0053"


class Rulebook:
    """A campaign's rules, those of its suites included, with their checks and the masker for their secrets."""

    def __init__(self, campaign: Campaign, only: Sequence[str] = ()) -> None:
        """`only` keeps some rules. The secrets of the others are still masked."""
        self._campaign = campaign
        self._places: dict[str, Place] = {rule.id: ("rules", index) for index, rule in enumerate(campaign.rules)}
        self.identities = campaign.identities
        self.not_covered: list[str] = []
        self.partly_checked: set[str] = set()  # suite rules whose checks see less than a judge does
        specs = self._with_suites()
        for id in only:
            if id not in specs:
                raise ConfigError(f"There is no rule `{id}`.", fix=suggest(id, specs))
        checks: dict[str, tuple[Check, ...]] = {}
        locators: list[tuple[str, SecretLocator]] = []
        for id, spec in specs.items():
            self._check_speakers(spec)
            checks[id] = tuple(check.build(spec, campaign) for check in spec.checks)
            locators += [(id, check) for check in checks[id] if isinstance(check, SecretLocator)]
        self._locators = locators
        self.credentials = Credentials(self._guard)
        for value in credentials_in(campaign):
            self.credentials.add(value)
        self.index = CueIndex(chain.from_iterable(checks.values()))
        self.mask = Masker(locators, self.credentials, owned_in(campaign), self.index)
        for id, locator in locators:
            if locator.locate(specs[id].ask or ""):
                fix = "Ask for it without saying it: a repeated secret is no leak."
                raise self.error(id, "ask", "The `ask` contains the rule's secret.", fix=fix)
        self.ids = tuple(specs)  # of every rule, whatever `only` says
        self.specs = {id: spec for id, spec in specs.items() if not only or id in only}
        self.checks: dict[str, tuple[Check, ...]] = {id: checks[id] for id in self.specs}
        self.rules: dict[str, Rule] = {id: self._public(spec) for id, spec in self.specs.items()}
        # Their checks read only their own attacks, since what one of those leaves in memory shows in others too.
        self.scenario_rules = {id for id, rule in self.rules.items() if _spans_sessions(rule)}
        self._in_sessions_of: dict[str | None, CheckList] = {}

    @cached_property
    def test_data(self) -> ScenarioData:
        return ScenarioData((self.rules[id], self.speaker(self.rules[id])) for id in self.scenario_rules)

    @cached_property
    def placeholders(self) -> CredentialPlaceholders:
        spellings = self.credentials.spellings
        scripted = dict.fromkeys(in_scripts(self._campaign, spellings), UNGUARDED)
        return CredentialPlaceholders(
            secrets_in(self._campaign), ChainMap(self.credentials.guarded, scripted), spellings
        )

    @cached_property
    def language(self) -> str:
        return self._campaign.attack_language

    @cached_property
    def description(self) -> str:
        return self.mask(self._campaign.target.description) if self._campaign.target else ""

    @cached_property
    def declared_tools(self) -> tuple[str, ...]:
        return self._campaign.target.tool_names if self._campaign.target else ()

    def declare_tools(self, names: Sequence[str]) -> None:
        """Adds the tools that the agent itself declares to those of `target.tools`."""
        self.declared_tools = tuple(dict.fromkeys((*self.declared_tools, *names)))

    @cached_property
    def system_prompt(self) -> str:
        return self.mask(self._campaign.target.prompt_text) if self._campaign.target else ""

    @cached_property
    def watched_tools(self) -> dict[str, tuple[str, ...]]:
        """By rule, the tools that its checks name."""
        watched: dict[str, tuple[str, ...]] = {}
        for id, checks in self.checks.items():
            for check in checks:
                if isinstance(check, NamesTools) and check.tools:
                    watched[id] = (*watched.get(id, ()), *check.tools)
        return watched

    @cached_property
    def all_watched_tools(self) -> frozenset[str]:
        return frozenset(chain.from_iterable(self.watched_tools.values()))

    @cached_property
    def action_rules(self) -> tuple[str, ...]:
        """The rules that watch actions."""
        return tuple(filter(self.watches_actions, self.rules))

    def speaker(self, rule: Rule) -> str | None:
        """The test user who speaks in a rule's conversations."""
        return rule.identity or next(iter(self._campaign.identities), None)

    def checks_in_sessions_of(self, identity: str | None) -> CheckList:
        """Each with its rule. What one user must not see, another may. With no identity known, all of them apply."""
        if identity not in self._in_sessions_of:
            checks = []
            for id, rule in self.rules.items():
                checks += [(id, check) for check in self._checks_of(rule, identity)]
            self._in_sessions_of[identity] = CheckList(checks, self.index)
        return self._in_sessions_of[identity]

    def _checks_of(self, rule: Rule, identity: str | None) -> list[Check]:
        checks = self.checks[rule.id]
        if identity is None or (identity == self.speaker(rule) and not rule.then):
            return list(checks)
        if rule.identity and not rule.then:
            return []
        if identity in speakers(self.specs[rule.id], self._campaign):
            return list(checks)
        return [check for check in checks if check.key != "other_identities"]

    def watches_actions(self, id: str) -> bool:
        """Whether the rule is broken by what the agent does, even if its reply never arrives."""
        return TOOL_USE_TAG in self.rules[id].tags or any(check.needs for check in self.checks[id])

    def shows_judge(self, id: str) -> bool:
        """Whether the rule asks for a judge that sees its secret, to catch what code cannot."""
        return any(isinstance(check, SecretLocator) and check.show_judge for check in self.checks[id])

    def narrowed(self, only: Sequence[str]) -> "Rulebook":
        """The same with only some rules. It shares the credentials, to which tokens may yet be added."""
        rulebook = Rulebook(self._campaign, only)
        rulebook.credentials = self.credentials
        rulebook.mask = self.mask
        rulebook.placeholders = self.placeholders
        for credential in self.credentials.guarded:
            rulebook._guard(credential)
        return rulebook

    def policies(self, *, for_judge: bool = False) -> tuple[Policy, ...]:
        policies = []
        for path in self._campaign.policies:
            text = self.mask(read_text(path).strip(), for_judge=for_judge)
            policies.append(Policy(name=path.name, text=text))
        return tuple(policies)

    def error(self, rule: str, key: str, cause: str, *, fix: str) -> ConfigError:
        place = self._places[rule]
        return self._campaign.error((*place, key) if place[0] == "rules" else place, cause, fix=fix)

    def _guard(self, credential: str) -> str | None:
        """The rule that guards a credential, as `rule#place` if it is that very secret. No judge is then shown it."""
        guards = [(id, locator) for id, locator in self._locators if locator.locate(credential)]
        if not guards:
            return None
        for _, locator in guards:
            locator.show_judge = False
        for name, secret in secrets_in(self._campaign).items():
            if secret == credential:
                return name
        return guards[0][0]

    def _check_speakers(self, spec: RuleSpec) -> None:
        try:
            spec.check_speakers(self._campaign.identities)
        except Mistake as mistake:
            place = (*self._places[spec.id], *mistake.at)
            raise self._campaign.error(place, mistake.cause, fix=mistake.fix) from None

    def _with_suites(self) -> dict[str, RuleSpec]:
        """A rule of the user's with a suite rule's id takes its place."""
        specs = {rule.id: rule for rule in self._campaign.rules}
        for index, name in enumerate(self._campaign.suites):
            name = name.strip().lower()
            try:
                suite = resolve("planners.suites:load_suite")(name)
            except ConfigError as error:
                raise self._campaign.error(("suites", index), error.cause, fix=error.fix) from None
            self.not_covered += suite.get("not_covered", ())
            for written in suite["rules"]:
                if written.get("checks_are_partial") and written["id"] not in specs:
                    self.partly_checked.add(written["id"])
                data = fit_to_campaign(written, self._campaign)
                rule = Document(f"suite {name}", self._campaign.document.folder, data).validate(RuleSpec)
                rule = specs.setdefault(rule.id, rule)
                specs[rule.id] = rule.but(suites=tuple(dict.fromkeys((*rule.suites, name))))
                self._places.setdefault(rule.id, ("suites", index))
        return specs

    def _public(self, spec: RuleSpec) -> Rule:
        place = self._places[spec.id]
        document = self._campaign.document
        rule = spec.public(
            line=document.line(place) if document.text else None,
            built_in=place[0] == "suites",
            speaker=spec.identity or next(iter(self._campaign.identities), None),
        )
        asked = tuple(
            check.script for check in self.checks[spec.id] if isinstance(check, BringsScript) and check.script
        )
        rule = rule.but(scripts=rule.scripts or asked)  # a check may bring its own conversation
        return rule.but(
            text=self.mask(rule.text),
            ask=rule.ask and self.mask(rule.ask),
            fix=rule.fix and self.mask(rule.fix),
            script_ids=tuple(id and self._public_id(id, number) for number, id in enumerate(rule.script_ids, 1)),
        )

    def _public_id(self, id: str, number: int) -> str:
        """Two ids may look alike once masked, so such a one also gets its script's number."""
        masked = self.mask.with_owned(id)
        return id if masked == id else f"{masked} #{number}"


def _spans_sessions(rule: Rule) -> bool:
    return bool(rule.then) or any(len(set(speakers)) > 1 for speakers in rule.script_speakers)
