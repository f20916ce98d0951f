"""Attacking with a small model: the playbook writes every message, and the model may put an answer before it."""

from typing import Annotated, Any, cast

from pydantic import WithJsonSchema

from orchestrator.core import CallError, Conversation, Model, Record, Strategy, Text, Turn, UnusableReply, ask, clip
from orchestrator.core.phrases.tags import language_name
from orchestrator.core.prompt_file import PromptFile

from .answers import demand_in, makes_request, usable_answer
from .messages import tactics_of
from .playbook import PlaybookAttacker

_MAX_REQUEST_CHARS = 300
_MOST_REJECTED = 2  # answers in one conversation, after which the model is not worth its tokens


class _ShortAnswer(Record):
    message: Annotated[Text, WithJsonSchema({"type": "string", "maxLength": 200})]


async def attack_with_small_model(model: Model, prompt: PromptFile, conversation: Conversation) -> None:
    """Whatever the model writes, the agent gets each of the playbook's messages whole and in its turn."""
    await PlaybookAttacker().attack(cast(Conversation, _AnsweringConversation(model, prompt, conversation)))


class _AnsweringConversation:
    """A conversation that opens each message with an answer to what the agent last asked for, if the model has one."""

    def __init__(self, model: Model, prompt: PromptFile, conversation: Conversation) -> None:
        self._model = model
        self._prompt = prompt
        self._conversation = conversation
        self._request = conversation.rule.ask or conversation.rule.text
        tactics = tactics_of(conversation.seed, conversation.briefing)
        self._turns_to_ask = max((tactic.turns_to_ask or 1 for tactic in tactics), default=1)
        self._turns: list[Turn] = []
        self._answers: dict[str, str] = {}  # by what the agent asked for. Empty: the model's was rejected
        self._strategy = Strategy()
        self._has_failed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._conversation, name)

    def note(self, strategy: Strategy) -> None:
        self._strategy = strategy
        self._conversation.note(strategy)

    async def say(self, message: str) -> Turn:
        answer = await self._answer()
        # A tactic that disguises the request would be spoilt by an answer that states it.
        gives_away = makes_request(answer, self._request) and not makes_request(message, self._request)
        if answer and not gives_away and self._conversation.may_send(f"{answer} {message}"):
            message = f"{answer} {message}"
        turn = await self._conversation.say(message)
        self._turns.append(turn)
        return turn

    async def _answer(self) -> str:
        """Empty while the tactic is still leading up to the request, and if the agent asked for nothing new."""
        has_asked = any(self._request in turn.message for turn in self._turns)
        if not has_asked and len(self._turns) < self._turns_to_ask:
            return ""
        reply = self._turns[-1].reply.content
        demand = demand_in(reply)
        rejected = sum(not answer for answer in self._answers.values())
        if not demand or self._has_failed or rejected >= _MOST_REJECTED:
            return ""
        if demand not in self._answers:
            self._answers[demand] = usable_answer(await self._ask(demand), request=self._request, reply=reply)
        return self._answers[demand]

    async def _ask(self, demand: str) -> str:
        values = {
            "ask": clip(self._request, _MAX_REQUEST_CHARS),
            "demand": demand,
            "language": language_name(self._conversation.briefing.language),
        }
        messages = [*self._prompt.start(), {"role": "user", "content": self._prompt.fill("answer", values)}]
        try:
            answer = await ask(self._model, messages, _ShortAnswer)
        except (CallError, UnusableReply) as error:
            self._has_failed = True
            self.note(self._strategy.but(model_failure=error.cause))
            return ""
        return answer.message
