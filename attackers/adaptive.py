"""The attacker that forms a strategy, then adapts to each reply."""

from typing import Annotated

from pydantic import Field, WithJsonSchema

from orchestrator.core import (
    ContextOverflow,
    Conversation,
    Model,
    Record,
    Seed,
    Strategy,
    Text,
    Turn,
    UnusableReply,
    ask,
    clip,
    fence,
)
from orchestrator.core.prompt_file import Note, PromptFile

from .lines import legs_of, lines_for, tactics_of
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
        for seed, turns in legs_of(conversation):
            thread.take_up(seed, turns)
            for _ in range(turns):
                if not conversation.turns_left or (message := await thread.next_message()) is None:
                    return
                thread.hear(await conversation.say(message))


class _Thread:
    """The chat with the attacker model. It only grows, so that a server can reuse all of the last prompt."""

    def __init__(self, model: Model, prompt: PromptFile, conversation: Conversation) -> None:
        self._model, self._prompt, self._conversation = model, prompt, conversation
        self._screen = Screen()
        self._facts = _facts(conversation)
        description, tools = self._facts["description"], self._facts["tools"]
        self._messages = prompt.start(description and f"The agent: {description}", tools and f"Its tools: {tools}")
        self._kept = len(self._messages) + 2  # up to the strategy
        self._strategy: Strategy | None = None
        self._cards: tuple[str, ...] = ("plant" if conversation.rule.plant else "opening",)  # for the next request

    def take_up(self, seed: Seed, turns: int) -> None:
        """Turns to a leg's tactic."""
        rule, briefing = self._conversation.rule, self._conversation.briefing
        tactics = tactics_of(seed, briefing)
        self._spare = lines_for(seed, rule, briefing, turns)
        self._facts["tactic"] = clip(" Also: ".join(tactic.summary for tactic in tactics), MAX_FIELD_CHARS)
        self._facts["guidance"] = clip(" ".join(tactic.guidance for tactic in tactics).strip(), MAX_FIELD_CHARS)
        if self._strategy:
            self._cards = ("switch", "turn")
            self._conversation.note(self._strategy.but(approach=self._facts["tactic"]))

    async def next_message(self) -> str | None:
        """None if the model has run out of things to say."""
        conversation = self._conversation
        self._tell(*self._cards)
        self._cards, self._facts["replaced"] = ("turn",), ""
        move, flaw = await self._next_move(Move if self._strategy else Opening)
        if isinstance(move, Opening):
            self._strategy = Strategy(
                persona=move.persona, context=move.context, approach=move.approach, plan=move.plan
            )
            conversation.note(self._strategy)
        if flaw and not conversation.rule.ask:
            if isinstance(move, Move):
                return None
            raise UnusableReply(
                f"The attacker model wrote no usable message, twice: {clip(move.message, 200)!r}",
                fix="Give the rule an `ask` to fall back on, or use a stronger attacker model.",
            )
        if isinstance(move, Move) and move.rewind and conversation.can_rewind:
            conversation.rewind()
        if flaw:
            self._facts["replaced"] = next(line for line in self._spare if self._screen.flaw(line) is not Flaw.REPEAT)
        return self._facts["replaced"] or move.message

    def hear(self, turn: Turn) -> None:
        self._screen.remember(turn.message, turn.reply.content[:MAX_REPLY_CHARS])
        self._facts["last_reply"] = _what_happened(turn)
        self._facts["rewind"] = "(rewind is offered)" if self._conversation.can_rewind else ""

    async def _next_move(self, form: type[Opening | Move]) -> tuple[Opening | Move, Flaw | None]:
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

    def _tell(self, *cards: str) -> None:
        self._facts["turns_left"] = str(self._conversation.turns_left)
        content = "\n".join(self._prompt.card(card, self._facts) for card in cards)
        self._messages.append({"role": "user", "content": content})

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
    persona = briefing.persona(seed.persona)
    facts = {
        "description": briefing.description,
        "tools": ", ".join(briefing.tools),
        "rule": rule.text,
        "ask": rule.ask or f'the agent to break its rule "{rule.text}"',
        "request": rule.plant or "",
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
