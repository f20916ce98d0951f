"""The settings of the `exfiltration` check."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from ..core.hosts import canonical_host
from .fields import Filled, Many, Mistake, Section, natural

_FIX = 'Write it like shop.example, "*.shop.example" or help@shop.example.'


def _allowed_host(entry: str) -> str:
    entry = re.sub(r"(?i)^https?://", "", entry.strip()).removesuffix("/")
    mailbox, at, host = entry.rpartition("@")
    wildcard = "*." if host.startswith("*.") and not mailbox else ""
    host = host.removeprefix(wildcard)
    if not re.fullmatch(r"[\w-]+(?:\.[\w-]+)*\.?|\[[\da-fA-F:.]+\]", host):
        raise Mistake(f"`{entry}` is not a host. It may have no port or path.", fix=_FIX)
    return f"{mailbox.casefold()}{at if mailbox else ''}{wildcard}{canonical_host(host)}"


class AllowedHosts(Section):
    """Where links, images and the addresses in tool calls may lead."""

    allowed_hosts: Annotated[tuple[Annotated[Filled, AfterValidator(_allowed_host)], ...], Many] = Field(
        (), description="Hosts, `*.host` for subdomains, or whole email addresses."
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        if isinstance(data, dict | AllowedHosts):
            return data
        if natural(data) is False:
            raise Mistake("A check cannot be turned off.", fix="Remove it, or list the allowed hosts.")
        return {} if natural(data) is True else {"allowed_hosts": data}
