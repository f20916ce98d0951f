"""The `temporal` section, which sends conversations to workers."""

import re
from typing import Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator

from ..net import is_loopback
from .fields import Credential, Filled, Mistake, Section, TextFile

KEY_VARIABLE = "REDWAVE_TEMPORAL_KEY"
SHORTEST_KEY = 32
MAKE_A_KEY = "Make one with `openssl rand -hex 32`, and give the same to the run and to every worker."

_ADDRESS = re.compile(r"(?P<host>[A-Za-z0-9_.-]+|\[[0-9a-fA-F:]+\])(:(?P<port>\d{1,5}))?")


class TemporalTls(Section):
    """The certificates for a TLS connection to the Temporal server."""

    ca: TextFile | None = Field(None, description="A PEM file to trust, in place of the system's.")
    cert: TextFile | None = Field(None, description="A client certificate, as PEM.")
    key: TextFile | None = Field(None, description="Its private key.")
    server_name: Filled | None = Field(None, description="The name in the server's certificate.")

    @model_validator(mode="after")
    def _a_pair(self) -> Self:
        if bool(self.cert) != bool(self.key):
            raise Mistake("A client certificate needs its key.", fix="Give both `cert` and `key`, or neither.")
        return self


class Temporal(Section):
    """The Temporal server through which conversations are sent to workers."""

    address: str = Field(description="The server's host and port (7233 unless given).")
    namespace: Filled = Field("default", description="The Temporal namespace.")
    task_queue: Filled = Field(
        "redwave", max_length=200, description="A queue that campaigns can share, but other applications cannot."
    )
    encryption_key: Credential | None = Field(
        None, description=f"At least {SHORTEST_KEY} random characters, read from `{KEY_VARIABLE}` if left out."
    )
    api_key: Credential | None = Field(None, description="Sent as a bearer token.")
    tls: bool | TemporalTls | None = Field(
        None, description="`true`, `false` or certificates; it is on except on loopback."
    )
    wait: PositiveFloat = Field(30, description="Seconds without any worker before the run stops.")
    failover: float = Field(20, ge=1, description="Seconds of a worker's silence before another takes over.")
    max_jobs: PositiveInt = Field(500, description="The most conversations with the workers at once.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"address": data} if isinstance(data, str) else data

    @field_validator("address")
    @classmethod
    def _host_and_port(cls, address: str) -> str:
        match = _ADDRESS.fullmatch(address.strip())
        if not match or not 0 < int(match["port"] or 7233) < 65536 or match[0].lower() in ("true", "false"):
            raise Mistake("This is not a host and port.", fix="Write it like localhost:7233, with no scheme.")
        return f"{match['host']}:{match['port'] or 7233}"

    @field_validator("tls", mode="wrap")
    @classmethod
    def _switch_or_files(cls, tls: Any, handler: Any, info: Any) -> Any:
        """Picks the form first, so that a mistake is explained once and not for each form."""
        return TemporalTls.model_validate(tls, context=info.context) if isinstance(tls, dict) else handler(tls)

    @field_validator("encryption_key")
    @classmethod
    def _long_enough(cls, key: SecretStr) -> SecretStr:
        if len(key.get_secret_value()) < SHORTEST_KEY:
            raise Mistake(f"The key has under {SHORTEST_KEY} characters.", fix=MAKE_A_KEY)
        return key

    @model_validator(mode="after")
    def _api_key_is_not_exposed(self) -> Self:
        if self.api_key and self.tls is False and not self._is_local:
            raise Mistake("The API key would cross the network in clear.", fix="Drop `tls: false`.", at=("tls",))
        return self

    @property
    def uses_tls(self) -> bool:
        return not self._is_local if self.tls is None else bool(self.tls)

    @property
    def _is_local(self) -> bool:
        return is_loopback(f"//{self.address}")
