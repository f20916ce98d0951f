"""What a call costs, and the most that it could."""

import string
from functools import cache

from ..config.models import Price

FREE = Price(input=0, output=0)

_LETTERS = (string.ascii_letters + " ").encode()


@cache
def known_price(model: str) -> Price | None:
    """The list price, with no discount for cached input, from tables that ship with genai-prices."""
    from genai_prices import Usage, calc_price

    try:
        cost = calc_price(Usage(input_tokens=1000, output_tokens=1000), model)
    except LookupError:
        return None
    return Price(input=float(cost.input_price) * 1000, output=float(cost.output_price) * 1000)


def most_tokens(text: bytes) -> int:
    """A high estimate for any tokenizer: two letters a token, and a whole one for every other byte."""
    others = len(text.translate(None, _LETTERS))
    return others + (len(text) - others) // 2 + 16


def cost(price: Price, input_tokens: int, output_tokens: int) -> float:
    return (input_tokens * price.input + output_tokens * price.output) / 1e6
