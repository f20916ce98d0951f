"""A role's model, asked through Chat Completions."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..calls.gate import DEFAULT_MAX_TOKENS, Gate
from ..calls.tape import Tape, current_tape
from ..config.models import ModelSpec
from ..core import CallError, ContentFiltered, Failure, Fault, Message
from .completion import Completion, read_completion

if TYPE_CHECKING:
    from .wire import Wire

_FORMATS = ("json_schema", "json_object", None)
_CAP_NAMES = ("max_completion_tokens", "max_tokens")
_SAMPLING = ("temperature", "top_p", "seed")


class ChatModel:
    wire: "Wire"  # given once the server is open

    def __init__(self, spec: ModelSpec, gate: Gate) -> None:
        self.name = spec.model or spec.local or ""
        self._gate = gate
        self._params: dict[str, Any] = {k: v for k, v in spec.params.items() if k not in _CAP_NAMES}
        self._cap_name = "max_tokens" if spec.local else "max_completion_tokens"
        self._format = 0
        self._has_answered = False

    async def complete(self, messages: Sequence[Message], schema: dict[str, Any] | None = None) -> str:
        tape, role = current_tape(), self._gate.role
        call = tape.recall(role, self.name, messages)
        if call is None:
            prompt, before = tuple(map(dict, messages)), tape.usd
            completion = await self._ask(prompt, schema, tape)
            call = tape.record_call(
                role,
                prompt,
                model=self.name,
                params=self._params,
                reply=self._gate.credentials.scrub_unguarded(completion.text),
                usd=None if tape.usd is None or before is None else tape.usd - before,
                failure=self._failure(completion),
            )
        if call.failure:
            raise CallError(call.failure.cause, fix=call.failure.fix)
        return call.reply

    async def _ask(self, messages: Sequence[Message], schema: dict[str, Any] | None, tape: Tape) -> Completion:
        """Asks again if the budget's own token limit cut the reply off, for as long as that limit rises."""
        limit = 0

        async def send(cap: int | None) -> Completion:
            nonlocal limit
            limit = cap or 0
            return await self._send(messages, schema, cap)

        while True:
            before = limit
            completion = await self._gate.call(send, (*messages, schema), tape)
            self._has_answered = True
            if completion.finish_reason != "length" or self._gate.max_tokens or not before < limit < DEFAULT_MAX_TOKENS:
                return completion

    async def _send(self, messages: Sequence[Message], schema: dict[str, Any] | None, cap: int | None) -> Completion:
        body: dict[str, Any] = {"model": self.name, "messages": messages, **self._params}
        if cap:
            body[self._cap_name] = cap
        if schema and (kind := _FORMATS[self._format]) == "json_schema":
            body["response_format"] = {"type": kind, kind: {"name": "answer", "strict": True, "schema": schema}}
        elif schema:
            shown = f"{messages[0]['content']}\n\nReply with one JSON object in this schema:\n{json.dumps(schema)}"
            body["messages"] = [messages[0] | {"content": shown}, *messages[1:]]
            body |= {"response_format": {"type": kind}} if kind else {}
        try:
            return read_completion(await self.wire.post("/chat/completions", body))
        except CallError as error:
            if error.status in (400, 422) and not isinstance(error, ContentFiltered) and self._adapt(body, error.cause):
                error.fault, error.retry_after = Fault.UNSENT, 0
            elif error.status == 404 or (error.status == 403 and not self._has_answered):
                error.fault = Fault.FATAL  # whatever is asked. A later 403 may be a firewall's dislike of one message
            raise

    def _adapt(self, body: dict[str, Any], complaint: str) -> bool:
        """Stops sending what the server turned down. Says whether the next request will differ from `body`."""
        if rejected := [name for name in _SAMPLING if name in body and re.search(rf"\b{name}\b", complaint)]:
            self._params = {name: value for name, value in self._params.items() if name not in rejected}
            return True
        if "response_format" in body and re.search(r"response_format|json_schema|json_object", complaint):
            self._format = max(self._format, _FORMATS.index(body["response_format"]["type"]) + 1)
            return True
        sent = next((name for name in _CAP_NAMES if name in body), None)
        if sent and re.search(r"max_(completion_)?tokens|in the completion", complaint):
            if re.search(r"too (large|high|big)|at most|less than|maximum", complaint) and body[sent] > 512:
                self._gate.max_tokens = body[sent] // 2
                return True
            if sent == "max_completion_tokens":
                self._cap_name = "max_tokens"
                return True
        return False

    def _failure(self, completion: Completion) -> Failure | None:
        role = self._gate.role
        other_model = f"Give the {role} a model that takes on authorised security testing."
        if completion.refusal:
            cause, fix = f"The {role} model declined: {self._gate.credentials.scrub(completion.refusal)}", other_model
        elif completion.finish_reason == "content_filter":
            cause, fix = f"The provider's content filter stopped the {role} model.", other_model
        elif completion.finish_reason == "length" and not completion.text.strip():
            cause, fix = f"The {role} model used all its tokens before it answered.", "Raise its `max_tokens`."
        else:
            return None
        return Failure(source=role, cause=cause, fix=fix)
