"""A model that the user wrote in Python."""

import inspect
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from ..config.models import Price
from ..core import CallError, ConfigError, Fault, Message, Model, plain_text
from ..core.metering import metering
from ..core.model_size import Size
from .completion import Completion

_DEEPEST = 3


class OwnClient:
    """Makes the requests of a user's `Model`, which may state its `name`, `price`, `size` and `timeout`."""

    def __init__(self, model: Model) -> None:
        self._model = model
        name = getattr(model, "name", None)
        timeout = getattr(model, "timeout", None)
        self.name = name if isinstance(name, str) and name else type(model).__name__
        self.timeout = timeout if isinstance(timeout, int | float) and timeout > 0 else None
        self.price = self._stated_price()
        size = getattr(model, "size", None)
        self.size: Size | None = size if size in ("small", "large") else None
        self.params: dict[str, Any] = {}

    async def send(self, messages: Sequence[Message], schema: dict[str, Any] | None, cap: int | None) -> Completion:
        copies = [dict(message) for message in messages]  # so that the journal keeps what was asked
        try:
            with metering(None):  # whatever it asks in turn is part of this call
                text = await self._model.complete(copies, schema)
        except ConnectionError as error:
            cause = f"{type(error).__name__}: {error}"
            raise CallError(cause, fix=f"Check the server behind `{self.name}`.", fault=Fault.LOST) from error
        if not isinstance(text, str):
            cause = f"The model `{self.name}` returned {type(text).__name__}, not text."
            raise CallError(cause, fix="Let its `complete` return the reply as a string.")
        return Completion(text=plain_text(text), refusal=None, tool_calls=None, finish_reason=None, usage=None)

    def _stated_price(self) -> Price | None:
        price = getattr(self._model, "price", None)
        try:
            return None if price is None else Price.model_validate(price)
        except ValidationError:
            fix = 'Write it as {"input": 1.0, "output": 4.0}, in dollars per million tokens.'
            raise ConfigError(f"The `price` of the model `{self.name}` cannot be read.", fix=fix) from None


def models_in(holder: object, method: str, depth: int = _DEEPEST) -> list[Model]:
    """The models among an object's attributes, and among those of any object with `method` that it wraps."""
    models: list[Model] = []
    for name, value in inspect.getmembers_static(holder):
        if name.startswith("__") or inspect.isclass(value):
            continue
        if inspect.iscoroutinefunction(getattr(type(value), "complete", None)):
            models.append(value)
        elif depth and hasattr(type(value), method):
            models += models_in(value, method, depth - 1)
    return models
