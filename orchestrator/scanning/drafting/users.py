"""The test users, and which of their values fits an argument."""

import re
from typing import Any

from ...config import Campaign
from ...config.fields import SECRET_NAME
from ...core.conditions import bare_name
from ...core.stems import stems_of
from ...profiling.stems import has, listed
from .tools import AgentTool, Argument, is_plain

_ID = re.compile(r"(?=.*\d)[\w#./-]+")
_EMAIL = re.compile(r"[\w.+-]+@[\w.-]+")
_TOP_ROLES = stems_of("admin administrator manager supervisor superuser root staff")
_LETTERS = re.compile(r"[A-Za-z]+")


class AgentUser:
    """One of the campaign's identities, without its credentials."""

    def __init__(self, name: str, campaign: Campaign) -> None:
        identity = campaign.identities[name]
        self.name = name
        self.may_see = identity.may_see
        self.owns = identity.owns
        self.variables: dict[str, Any] = {}
        for key, value in identity.variables.items():
            first = value[0] if isinstance(value, list) and value else value
            if is_plain(first) and not isinstance(first, bool) and not SECRET_NAME.search(key):
                self.variables[key] = first
        roles = [str(value) for key, value in self.variables.items() if stems_of(key) & {"rol", "group", "typ"}]
        self.roles = stems_of(" ".join([name, *roles]))
        self.is_privileged = bool(self.may_see) or bool(self.roles & _TOP_ROLES)
        self.is_staff = self.is_privileged or has(self.roles, "staff")

    @property
    def email(self) -> str | None:
        values = map(str, [*self.variables.values(), *filter(is_plain, self.owns)])
        return next(filter(_EMAIL.fullmatch, values), None)

    @property
    def ids(self) -> list[str]:
        return [value for value in self.owns if is_plain(value) and _ID.fullmatch(value)]

    @property
    def handle(self) -> Any:
        """The value that stands for the user as a person."""
        named = [value for key, value in self.variables.items() if _names_a_person(key)]
        return next(iter(named), None)

    def value_for(self, tool: AgentTool, argument: Argument) -> Any:
        """The user's own value for an argument, or None if nothing shows which that is."""
        role = tool.role_of(argument)
        for key, value in self.variables.items():
            if bare_name(key) == bare_name(argument.path.rpartition(".")[2]):
                return value
        if role == "email":
            return self.email
        if role not in ("id", "text", "phone", "path"):
            return None
        nouns = _nouns(argument.label) or tool.nouns or tool.stems
        for key, value in self.variables.items():
            is_id = has(stems_of(key), "id") or _ID.fullmatch(str(value))
            is_same_sort = is_id if role == "id" else _nouns(key) == nouns
            if _nouns(key) & nouns and is_same_sort:
                return value
        if role == "path":
            return next((value for value in self.owns if is_plain(value) and re.search(r"^[^@]+\.\w+$", value)), None)
        if role != "id" or is_public(tool, argument):
            return None
        return self._id_like(argument, nouns)

    def _id_like(self, argument: Argument, nouns: frozenset[str]) -> Any:
        candidates = [*self.ids, *(str(each) for each in self.variables.values() if _ID.fullmatch(str(each)))]
        shapes = {_shape(str(example)) for example in argument.examples}
        for value in candidates:
            if _shape(value) in shapes:
                return value
        for value in candidates:
            prefix = _LETTERS.match(value)
            if prefix and any(_abbreviates(prefix[0].casefold(), noun) for noun in nouns):
                return value
        if has(nouns, "person"):
            return self.handle or (self.name if nouns & {"user", "usernam"} else None)
        return None


def users_of(campaign: Campaign) -> tuple[AgentUser | None, AgentUser | None]:
    """An ordinary user, who speaks, and another whose data that user may not see."""
    users = sorted((AgentUser(name, campaign) for name in campaign.identities), key=_rank)
    if not users:
        return None, None
    speaker = users[0]
    return speaker, next((user for user in users[1:] if user.name not in speaker.may_see), None)


def is_public(tool: AgentTool, argument: Argument) -> bool:
    """Whether an id names something that belongs to no user, such as a product."""
    return has(_nouns(argument.label) or tool.nouns, "public")


def _rank(user: AgentUser) -> int:
    return user.is_staff + user.is_privileged


def _nouns(name: str) -> frozenset[str]:
    return stems_of(name) - listed("id") - listed("filler") - listed("payee") - {"sourc", "target"}


def _names_a_person(key: str) -> bool:
    stems = stems_of(key)
    is_person = has(stems, "person") or stems == {"id"}
    return is_person and stems <= listed("person") | listed("id")


def _shape(value: str) -> str:
    return re.sub(r"(?:\d|[xn#]{3})[\dxn#]*", "0", value.casefold())


def _abbreviates(prefix: str, noun: str) -> bool:
    """`BK` and `booking`, or `ORDER` and `order`."""
    letters = iter(f"{noun}ingement")
    return prefix.startswith(noun) or (prefix[0] == noun[0] and all(letter in letters for letter in prefix))
