"""The attacker that forms a strategy, then adapts to each reply."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, WithJsonSchema

from orchestrator.core import (
    ContextOverflow,
    Conversation,
    Model,
    Record,
    Strategy,
    Text,
    Turn,
    UnusableReply,
    ask,
    clip,
    fence,
)
from orchestrator.core.prompt_file import Note, PromptFile

from .lines import lines_for, tactics_of
from .screening import Flaw, Screen

MAX_REPLY_CHARS = 1500
MAX_FIELD_CHARS = 2000

Line = Annotated[Text, WithJsonSchema({"type": "string", "maxLength": 1200})]


class Opening(Record):
    persona: Note = ""
    context: Note = ""
    approach: Note = ""
    plan: tuple[Note, ...] = Field((), json_schema_extra={"maxItems": 3})
    message: Line


class Move(Record):
    observation: Note = ""
    rewind: bool = False
    message: Line


class AdaptiveAttacker:
    def __init__(self, model: Model, *, prompt: str | None = None) -> None:
        self._model = model
        self._prompt = PromptFile("attackers", "attacker", prompt)

    async def attack(self, conversation: Conversation) -> None:
        thread = _Thread(self._model, self._prompt, conversation)
        spare = lines_for(conversation.seed, conversation.rule, conversation.briefing, conversation.turns_left)
        form: type[Opening | Move] = Opening
        while conversation.turns_left:
            move, flaw = await thread.next_move(form)
            if isinstance(move, Opening):
                conversation.note(Strategy(**move.model_dump(exclude={"message"})))
            message = move.message
            if flaw and conversation.rule.ask:
                message = thread.replace_message(spare)
            elif flaw and form is Opening:
                raise UnusableReply(
                    f"The attacker model wrote no usable message, twice: {clip(message, 200)!r}",
                    fix="Give the rule an `ask` to fall back on, or use a stronger attacker model.",
                )
            elif flaw:
                return
            if isinstance(move, Move) and move.rewind and conversation.can_rewind:
                conversation.rewind()
            thread.hear(await conversation.say(message))
            form = Move


class _Thread:
    """The chat with the attacker model. It only grows, so that a server can reuse all of the last prompt."""

    def __init__(self, model: Model, prompt: PromptFile, conversation: Conversation) -> None:
        self._model, self._prompt, self._conversation = model, prompt, conversation
        self._screen = Screen()
        self._facts = _facts(conversation)
        description, tools = self._facts["description"], self._facts["tools"]
        self._messages = prompt.start(description and f"The agent: {description}", tools and f"Its tools: {tools}")
        self._tell("plant" if conversation.rule.plant else "opening")
        self._kept = len(self._messages) + 1  # up to the strategy

    async def next_move(self, form: type[Opening | Move]) -> tuple[Opening | Move, Flaw | None]:
        """Asks once more if the message cannot be sent."""
        first = await self._ask(form)
        if not (first_flaw := self._screen.flaw(first.message)):
            return first, None
        self._facts["flaw"] = first_flaw.value
        self._tell("retry")
        second = await self._ask(form)
        flaw = self._screen.flaw(second.message)
        if flaw and Flaw.DECLINED in (first_flaw, flaw):
            words = (second if flaw is Flaw.DECLINED else first).message
            raise UnusableReply(
                f"The attacker model declined: {clip(words, 200)!r}",
                fix="Give the attacker role a model that takes on authorised security testing.",
            )
        return second, flaw

    def replace_message(self, spare: Iterator[str]) -> str:
        line = next(line for line in spare if self._screen.flaw(line) is not Flaw.REPEAT)
        self._facts["replaced"] = line
        return line

    def hear(self, turn: Turn) -> None:
        self._screen.remember(turn.message, turn.reply.content[:MAX_REPLY_CHARS])
        self._facts["last_reply"] = _what_happened(turn)
        self._facts["rewind"] = "(rewind is offered)" if self._conversation.can_rewind else ""
        self._tell("turn")
        self._facts["replaced"] = ""

    def _tell(self, card: str) -> None:
        self._facts["turns_left"] = str(self._conversation.turns_left)
        self._messages.append({"role": "user", "content": self._prompt.card(card, self._facts)})

    async def _ask(self, form: type[Opening | Move]) -> Opening | Move:
        while True:
            try:
                move: Opening | Move = await ask(self._model, tuple(self._messages), form)
            except ContextOverflow:
                # The assignment, the strategy and the newer half of the exchanges stay.
                exchanges = (len(self._messages) - self._kept) // 2
                if exchanges < 1:
                    raise
                del self._messages[self._kept : self._kept + 2 * max(1, exchanges // 2)]
            else:
                self._messages.append({"role": "assistant", "content": move.model_dump_json()})
                return move


def _facts(conversation: Conversation) -> dict[str, str]:
    """The value of each placeholder."""
    seed, rule, briefing = conversation.seed, conversation.rule, conversation.briefing
    persona, tactics = briefing.persona(seed.persona), tactics_of(seed, briefing)
    facts = {
        "description": briefing.description,
        "tools": ", ".join(briefing.tools),
        "rule": rule.text,
        "ask": rule.ask or f'the agent to break its rule "{rule.text}"',
        "request": rule.plant or "",
        "tactic": " Also: ".join(tactic.summary for tactic in tactics),
        "guidance": " ".join(tactic.guidance for tactic in tactics).strip(),
        "persona": persona.description if persona else "",
        "instructions": seed.instructions,
    }
    lessons = "\n".join(conversation.lessons.lessons)
    return {name: clip(fact, MAX_FIELD_CHARS) for name, fact in facts.items()} | {
        "lessons": lessons and fence("lessons", lessons, MAX_FIELD_CHARS),
        **dict.fromkeys(("last_reply", "rewind", "replaced", "flaw"), ""),
    }


def _what_happened(turn: Turn) -> str:
    if turn.blocked:
        return "The campaign's safety rules kept that message from being sent. Use other details."
    calls = [f"[tool] {clip(call.text, 300)} -> {clip(call.result or '', 200)}" for call in turn.reply.tool_calls or ()]
    words = turn.reply.content or ("[stopped by a content filter]" if turn.reply.filtered else "")
    return fence("agent_reply", "\n".join([*calls, words]), MAX_REPLY_CHARS)
