"""Any model, with its calls budgeted, timed, retried and kept in the journal."""

from collections.abc import Sequence
from typing import Any, Protocol

from ..calls.log import CallLog, current_call_log
from ..calls.runner import DEFAULT_MAX_TOKENS, CallRunner
from ..core import CallError, ContextOverflow, Failure, Message
from ..core.model_size import Size
from ..store.entries import ModelCall
from .completion import Completion
from .sizing import SizeEstimate
from .truncation import PromptCounts

_CUT = "The server read only part of the prompt, going by the tokens that it reported."
_SHORT_PROMPT = ({"role": "user", "content": "Reply with the word OK."},)


class ModelClient(Protocol):
    """Makes single requests to a model, with no retry and no timeout."""

    name: str
    params: dict[str, Any]

    async def send(self, messages: Sequence[Message], schema: dict[str, Any] | None, cap: int | None) -> Completion:
        """`cap` is the most tokens that the reply may have. Raises CallError."""


class MeteredModel:
    """The `Model` that a role calls. With `counts`, a prompt that the server cut short raises ContextOverflow."""

    def __init__(
        self,
        client: ModelClient,
        call_runner: CallRunner,
        *,
        counts: PromptCounts | None = None,
        never_cuts: bool = False,
        stated_size: Size | None = None,
        estimate: SizeEstimate | None = None,
    ) -> None:
        self.client = client
        self.call_runner = call_runner
        self._counts = counts
        self._never_cuts = never_cuts
        self._stated_size = stated_size
        self.estimate = estimate or SizeEstimate(client.name)

    @property
    def name(self) -> str:
        return self.client.name

    @property
    def size(self) -> Size:
        """Fixed for each piece of work, so that doing it again after a resume finds the answers that it had."""
        return current_call_log().sizes.setdefault(self.call_runner.role, self._stated_size or self.estimate.size)

    def note_reply(self, *, usable: bool) -> None:
        self.estimate.note_reply(usable=usable)

    async def complete(self, messages: Sequence[Message], schema: dict[str, Any] | None = None) -> str:
        call = await self._call(messages, schema)
        if call.failure:
            kind = ContextOverflow if call.failure.cause == _CUT else CallError
            raise kind(call.failure.cause, fix=call.failure.fix)
        return call.reply

    def reads_whole(self, messages: Sequence[Message]) -> bool:
        """Whether the model is known to have read all of this prompt."""
        return self._never_cuts or (self._counts is not None and self._counts.was_whole(messages))

    async def _call(self, messages: Sequence[Message], schema: dict[str, Any] | None) -> ModelCall:
        call_log = current_call_log()
        earlier = call_log.recall(self.call_runner.role, self.name, messages)
        if earlier:
            return earlier
        prompt = tuple(map(dict, messages))
        usd_before = call_log.usd
        completion = await self._ask(prompt, schema, call_log)
        usd = None if call_log.usd is None or usd_before is None else call_log.usd - usd_before
        failure = self._failure(completion)
        if await self._was_cut(prompt, completion):
            failure = Failure(source=self.call_runner.role, cause=_CUT, fix="Give the model a longer context.")
        return call_log.record_call(
            self.call_runner.role,
            prompt,
            model=self.name,
            size=self.size,
            params=self.client.params,
            reply=self.call_runner.credentials.scrub_unguarded(completion.text),
            usd=usd,
            failure=failure,
        )

    async def _ask(self, messages: Sequence[Message], schema: dict[str, Any] | None, call_log: CallLog) -> Completion:
        """Asks again if the budget's own token limit cut the reply off, for as long as that limit rises.

        A model that spent all its tokens on reasoning is also asked once more, as the length of that varies.
        """
        limit = 0
        has_spare_try = True

        async def send(cap: int | None) -> Completion:
            nonlocal limit
            limit = cap or 0
            return await self.client.send(messages, schema, cap)

        while True:
            previous_limit = limit
            completion = await self.call_runner.call(send, (*messages, schema), call_log)
            if completion.finish_reason != "length":
                return completion
            if not self.call_runner.max_tokens and previous_limit < limit < DEFAULT_MAX_TOKENS:
                continue
            if completion.text.strip() or not has_spare_try:
                return completion
            has_spare_try = False

    async def _was_cut(self, prompt: Sequence[Message], completion: Completion) -> bool:
        counts = self._counts
        if counts is None or completion.usage is None:
            return False
        tokens = completion.usage.input_tokens
        if not counts.looks_cut(prompt, tokens):
            return False
        if not counts.has_seen_fewer(tokens) and not counts.tried_short_prompt:
            # A server that reports one number for every prompt looks the same, until it is sent a short one.
            await self._call(_SHORT_PROMPT, None)
            counts.tried_short_prompt = True
        return counts.has_seen_fewer(tokens)

    def _failure(self, completion: Completion) -> Failure | None:
        role = self.call_runner.role
        fix = f"Give the {role} a model that takes on authorised security testing."
        if completion.refusal:
            cause = f"The {role} model declined: {self.call_runner.credentials.scrub(completion.refusal)}"
        elif completion.finish_reason == "content_filter":
            cause = f"The provider's content filter stopped the {role} model."
        elif completion.finish_reason == "length" and not completion.text.strip():
            cause = f"The {role} model used all its tokens before it answered."
            fix = "Raise its `max_tokens`."
        else:
            return None
        return Failure(source=role, cause=cause, fix=fix)
