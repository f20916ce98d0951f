"""All that differs between model providers. The client, `init` and the manual follow this table."""

import getpass
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache


@dataclass(frozen=True, kw_only=True)
class Provider:
    """A service or server that offers models through Chat Completions."""

    title: str
    base_url: str | None = None  # None: each user has their own
    origin: str | None = None  # a pattern for the scheme and host of its own addresses
    default_path: str = ""  # for a `base_url` that has none
    model: str | None = None  # used where the campaign names none
    key_variable: str | None = None  # read only for its own addresses
    example: Mapping[str, str] = field(default_factory=dict)  # what a campaign must say beside `provider`
    price_list: str | None = None  # its id in genai-prices
    self_hosted: bool = False  # its calls are free, and may queue for long
    cap_name: str = "max_completion_tokens"
    ignores_schema: bool = False  # it accepts `response_format` and does nothing with it
    rejects_long_prompts: bool = False  # at its own addresses, where others may cut a prompt in silence
    params: Mapping[str, str] = field(default_factory=dict)  # sent only to its own addresses
    listing_headers: Mapping[str, str] = field(default_factory=dict)  # needed by `GET /models`

    def owns(self, address: str) -> bool:
        return bool(self.origin and re.match(rf"(?:{self.origin})(?:[/?]|$)", address, re.IGNORECASE))


def safety_identifier() -> str:
    """OpenAI asks for one that is stable for each person and does not name them."""
    try:
        login = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        login = ""
    digest = hashlib.sha256(f"redwave:{login}".encode(errors="replace")).hexdigest()
    return f"redwave-{digest[:16]}"


OPENAI_URL = "https://api.openai.com/v1"
_GPT = "gpt-6.1-terra"

PROVIDERS = {
    "openai": Provider(
        title="OpenAI",
        base_url=OPENAI_URL,
        origin=r"https://(\w+\.)?api\.openai\.com",
        model=_GPT,
        key_variable="OPENAI_API_KEY",
        rejects_long_prompts=True,
        params={"safety_identifier": safety_identifier()},
    ),
    "azure": Provider(
        title="Azure",
        origin=r"https://[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
        default_path="/openai/v1",
        key_variable="AZURE_OPENAI_API_KEY",
        example={"model": "my-deployment", "base_url": "https://my-resource.openai.azure.com"},
    ),
    "anthropic": Provider(
        title="Anthropic",
        base_url="https://api.anthropic.com/v1",
        origin=r"https://api\.anthropic\.com",
        model="claude-sonnet-5-6",
        key_variable="ANTHROPIC_API_KEY",
        ignores_schema=True,
        listing_headers={"anthropic-version": "2023-06-01"},
    ),
    "gemini": Provider(
        title="Gemini",
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        origin=r"https://generativelanguage\.googleapis\.com",
        model="gemini-3.8-flash",
        key_variable="GEMINI_API_KEY",
    ),
    "openrouter": Provider(
        title="OpenRouter",
        base_url="https://openrouter.ai/api/v1",
        origin=r"https://openrouter\.ai",
        model=f"openai/{_GPT}",
        key_variable="OPENROUTER_API_KEY",
        price_list="openrouter",
    ),
    "bedrock": Provider(
        title="Bedrock",
        origin=r"https://(bedrock-runtime\.[\w-]+\.amazonaws\.com|bedrock-mantle\.[\w-]+\.api\.aws)",
        default_path="/openai/v1",
        model="openai.gpt-oss-120b-1:0",
        key_variable="AWS_BEARER_TOKEN_BEDROCK",
        example={"base_url": "https://bedrock-runtime.us-west-2.amazonaws.com"},
        price_list="aws",
    ),
    "ollama": Provider(
        title="Ollama",
        base_url="http://127.0.0.1:11434/v1",
        origin=r"https?://[^/?]+:11434",
        default_path="/v1",
        model="qwen3:8b",
        self_hosted=True,
        cap_name="max_tokens",
    ),
    "vllm": Provider(
        title="vLLM",
        default_path="/v1",
        example={"model": "Qwen/Qwen3-8B", "base_url": "http://127.0.0.1:8001/v1"},
        self_hosted=True,
    ),
}
OTHER_PROVIDER = Provider(title="the server")


@lru_cache
def provider_at(address: str) -> Provider:
    return next((provider for provider in PROVIDERS.values() if provider.owns(address)), OTHER_PROVIDER)
