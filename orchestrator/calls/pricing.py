"""What a call costs, and the most that it could."""

import string
from collections import Counter, deque
from collections.abc import Sequence
from functools import cache

from ..config.models import Price
from ..core import Usage

FREE = Price(input=0, output=0)

_LETTERS = (string.ascii_letters + " ").encode()

_PROMPTS_REMEMBERED = 6  # enough to hold the opening of a conversation, which is unlike its later turns


class CachedUsage(Usage):
    """A request's tokens, where some of the input was read from the provider's cache or written to it."""

    cached_tokens: int = 0
    cache_write_tokens: int = 0


@cache
def known_price(model: str, price_list: str | None = None) -> Price | None:
    """The list price, from tables that ship with genai-prices. `price_list` names a reseller's table."""
    import genai_prices

    def per_million(**tokens: int) -> float:
        listed = genai_prices.calc_price(genai_prices.Usage(**tokens), model, provider_id=price_list)
        return float((listed.input_price + listed.output_price) * 1000)

    try:
        return Price(
            input=per_million(input_tokens=1000),
            output=per_million(output_tokens=1000),
            cached_input=per_million(input_tokens=1000, cache_read_tokens=1000),
            cache_write=per_million(input_tokens=1000, cache_write_tokens=1000),
        )
    except LookupError:
        return known_price(model) if price_list else None


def most_tokens(text: bytes) -> int:
    """A high estimate for any tokenizer: two letters a token, and a whole one for every other byte."""
    others = len(text.translate(None, _LETTERS))
    return others + (len(text) - others) // 2 + 16


class PromptMeter:
    """An upper bound on a prompt's tokens: the server's count for a recent prompt, plus an estimate of new parts."""

    def __init__(self) -> None:
        self._recent: deque[tuple[Counter[bytes], int]] = deque(maxlen=_PROMPTS_REMEMBERED)

    def note(self, parts: Sequence[bytes], tokens: int) -> None:
        """Remembers a prompt, and the tokens that the server counted in it."""
        self._recent.append((Counter(parts), tokens))

    def most_tokens(self, parts: Sequence[bytes]) -> int:
        wanted = Counter(parts)
        bound = most_tokens(b"".join(parts))
        for known, tokens in self._recent:
            bound = min(bound, tokens + most_tokens(b"".join((wanted - known).elements())))
        return bound


def cost(price: Price, input_tokens: int, output_tokens: int) -> float:
    return (input_tokens * price.input + output_tokens * price.output) / 1e6


def usage_cost(price: Price, usage: Usage) -> float:
    """Cached input costs as much as any other, unless the price says otherwise."""
    usd = cost(price, usage.input_tokens, usage.output_tokens)
    if type(usage) is not CachedUsage:  # `isinstance` is slow on pydantic's classes
        return usd
    if price.cached_input is not None:
        usd += usage.cached_tokens * (price.cached_input - price.input) / 1e6
    if price.cache_write is not None:
        usd += usage.cache_write_tokens * (price.cache_write - price.input) / 1e6
    return max(usd, 0)
