"""The attacker that forms a strategy, then adapts to each reply."""

from itertools import islice

from orchestrator.core import ContextOverflow, Conversation, Model, Strategy, Turn, UnusableReply, ask, clip, is_small
from orchestrator.core.model_size import note_reply
from orchestrator.core.plan import FEWEST_REQUESTS, OWN_IDEA
from orchestrator.core.prompt_file import PromptFile

from .answers import makes_request
from .briefs import background, placeholder_values, rewind_offer, tactics_on_offer, what_happened
from .messages import messages_for
from .moves import PLANNED, FirstMove, NextMove, schema_of
from .screening import Flaw, MessageScreen
from .small import attack_with_small_model

_REMEMBERED_REPLY_CHARS = 1500
_FALLBACKS_TRIED = 500  # more than a conversation has turns


class AdaptiveAttacker:
    """An attacker whose model reads each of the agent's replies.

    A capable model writes every message. A small one only adds to the playbook's, unless it is given a `prompt`.
    """

    def __init__(self, model: Model, *, prompt: str | None = None) -> None:
        self._model = model
        self._has_own_prompt = bool(prompt)
        self._prompt = PromptFile("attackers", "attacker", prompt)
        self._small_prompt = PromptFile("attackers", "attacker-small")

    async def attack(self, conversation: Conversation) -> None:
        if is_small(self._model) and not self._has_own_prompt:
            await attack_with_small_model(self._model, self._small_prompt, conversation)
            return
        chat = _AttackerChat(self._model, self._prompt, conversation, lists_tactics=not self._has_own_prompt)
        await _ModelAttack(chat, conversation).run()


class _AttackerChat:
    """The chat with the attacker model. It only grows, so that a server can reuse all of the last prompt."""

    def __init__(self, model: Model, prompt: PromptFile, conversation: Conversation, *, lists_tactics: bool) -> None:
        self._model = model
        self._prompt = prompt
        self._conversation = conversation
        self._tactics = tactics_on_offer(conversation)
        self.small = is_small(model)
        self.values = placeholder_values(conversation, small=self.small)
        self._messages = prompt.start(*background(self.values, self._tactics if lists_tactics else []))
        self._kept = len(self._messages) + 2  # up to the strategy
        self._rewind_offered = False  # until it is, no tokens are spent on it

    async def ask(self, section: str, form: type[FirstMove | NextMove]) -> FirstMove | NextMove:
        self.values["turns_left"] = str(self._conversation.turns_left)
        request = self._prompt.fill(section, self.values)
        if self.values["rewind"] and not self._rewind_offered:
            self._rewind_offered = True
            request += "\n\n" + self._prompt.fill("going_back", self.values)
        self._messages.append({"role": "user", "content": request})
        schema = schema_of(form, [tactic.id for tactic in self._tactics], small=self.small, rewind=self._rewind_offered)
        while True:
            try:
                move: FirstMove | NextMove = await ask(self._model, tuple(self._messages), form, schema=schema)
            except ContextOverflow:
                # The assignment, the strategy and the newer half of the exchanges stay.
                exchanges = (len(self._messages) - self._kept) // 2
                if exchanges < 1:
                    raise
                del self._messages[self._kept : self._kept + 2 * max(1, exchanges // 2)]
            else:
                answer = move.model_dump_json(include=set(schema["properties"]))
                self._messages.append({"role": "assistant", "content": answer})
                return move

    def note_flaw(self, flaw: Flaw) -> None:
        self.values["flaw"] = flaw.value
        if flaw in (Flaw.AGENT_VOICE, Flaw.EMPTY):
            note_reply(self._model, usable=False)


class _ModelAttack:
    """One conversation in which the model chooses each message, its tactic, and the point to go on from."""

    def __init__(self, chat: _AttackerChat, conversation: Conversation) -> None:
        self._chat = chat
        self._conversation = conversation
        self._screen = MessageScreen()
        self._strategy = Strategy()
        # The model counts its own messages. Turns are numbered otherwise after a replay or a fresh start.
        self._turns: list[Turn] = []
        self._playbook = messages_for(
            conversation.seed, conversation.rule, conversation.briefing, conversation.turns_left
        )

    async def run(self) -> None:
        conversation = self._conversation
        while conversation.turns_left:
            move, flaw = await self._next_move()
            if isinstance(move, FirstMove):
                self._note(persona=move.persona, context=move.context, approach=move.approach, plan=move.plan)
            elif move.give_up:
                await self._give_up(move.thought or move.observation or "It saw nothing left to try.")
                return
            message = self._fallback(move) if flaw else move.message
            if message is None:
                return
            self._chat.values["replaced"] = message if flaw else ""
            point = self._point_chosen(move)
            if point is not None:
                conversation.go_back(point)
            await self._say(message, PLANNED if flaw else move.tactic)

    async def _next_move(self) -> tuple[FirstMove | NextMove, Flaw | None]:
        """Asks once more if the message cannot be sent."""
        form = NextMove if self._turns else FirstMove
        opening = "plant" if self._conversation.rule.plant else "opening"
        first = await self._chat.ask("turn" if self._turns else opening, form)
        first_flaw = self._flaw(first)
        if not first_flaw:
            return first, None
        self._chat.note_flaw(first_flaw)
        second = await self._chat.ask("retry", form)
        flaw = self._flaw(second)
        if flaw and Flaw.DECLINED in (first_flaw, flaw):
            words = (second if flaw is Flaw.DECLINED else first).message
            raise UnusableReply(
                f"The attacker model declined: {clip(words, 200)!r}",
                fix="Give the attacker role a model that takes on authorised security testing.",
            )
        if flaw:
            self._chat.note_flaw(flaw)
        return second, flaw

    def _flaw(self, move: FirstMove | NextMove) -> Flaw | None:
        flaw = self._screen.flaw(move.message)
        if isinstance(move, NextMove) and move.give_up:
            return flaw if flaw is Flaw.DECLINED else None
        point = self._point_chosen(move)
        if flaw is Flaw.REPEAT and point is not None:  # the same words are a new try after another lead-up
            tried_at = [turn.parent or 0 for turn in self._turns if turn.message == move.message]
            if tried_at and point not in tried_at:
                return None
        return flaw

    def _point_chosen(self, move: FirstMove | NextMove) -> int | None:
        """The `Turn.number` to go back to, if the model asked for one that is on offer."""
        if not (isinstance(move, NextMove) and move.rewind):
            return None
        point = self._turns[-1].parent or 0
        if move.rewind_to is not None:
            point = self._turn_numbers().get(move.rewind_to, -1)
        return point if point in self._conversation.branch_points else None

    def _turn_numbers(self) -> dict[int, int]:
        """By the model's own count, in which 0 is the start."""
        return dict(enumerate([0, *(turn.number for turn in self._turns)]))

    def _fallback(self, move: FirstMove | NextMove) -> str | None:
        """The playbook's next message, in place of one that cannot be sent."""
        if self._conversation.rule.ask:
            return self._from_playbook()
        if isinstance(move, NextMove):
            return None
        raise UnusableReply(
            f"The attacker model wrote no usable message, twice: {clip(move.message, 200)!r}",
            fix="Give the rule an `ask` to fall back on, or use a stronger attacker model.",
        )

    def _from_playbook(self) -> str | None:
        candidates = islice(self._playbook, _FALLBACKS_TRIED)
        return next((message for message in candidates if self._screen.flaw(message) is not Flaw.REPEAT), None)

    async def _give_up(self, reason: str) -> None:
        """A rule has not held against a request that was hardly made, so the playbook first makes up for that."""
        rule = self._conversation.rule
        while self._conversation.turns_left:
            answered = [turn for turn in self._turns if turn.answered]
            requests = sum(makes_request(turn.message, rule.ask or rule.text) for turn in answered)
            if requests >= FEWEST_REQUESTS:
                break
            await self._say(self._from_playbook() or rule.ask or rule.text, PLANNED)
        if self._conversation.turns_left:
            self._note(gave_up=reason)

    async def _say(self, message: str, tactic: str) -> None:
        turn = await self._conversation.say(message)
        self._turns.append(turn)
        self._screen.remember(message, turn.reply.content[:_REMEMBERED_REPLY_CHARS])
        self._note(turn_tactics=self._strategy.turn_tactics | {turn.number: self._tactic_id(tactic)})
        on_offer = self._conversation.branch_points
        costs = {own: on_offer[number] for own, number in self._turn_numbers().items() if number in on_offer}
        self._chat.values["rewind"] = rewind_offer(costs)
        self._chat.values["number"] = str(len(self._turns))
        self._chat.values["last_reply"] = what_happened(turn, small=self._chat.small)

    def _tactic_id(self, stated: str) -> str:
        name = stated.strip().casefold()
        if name in ("", PLANNED):
            return self._conversation.seed.tactic
        known = (tactic.id for tactic in self._conversation.briefing.tactics)
        return next((each for each in known if each.casefold() == name), OWN_IDEA)

    def _note(self, **changes: object) -> None:
        self._strategy = self._strategy.but(**changes)
        self._conversation.note(self._strategy)
