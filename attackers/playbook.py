"""The attacker that needs no model."""

from orchestrator.core import Conversation, Strategy

from .lines import lines_for, tactics_of


class PlaybookAttacker:
    """Speaks the tactic's steps around the rule's `ask`, whatever the agent answers."""

    async def attack(self, conversation: Conversation) -> None:
        seed, briefing = conversation.seed, conversation.briefing
        persona = briefing.persona(seed.persona)
        summaries = [tactic.summary for tactic in tactics_of(seed, briefing)]
        conversation.note(Strategy(persona=persona.description if persona else "", approach=" ".join(summaries)))
        lines = lines_for(seed, conversation.rule, briefing, conversation.turns_left)
        while conversation.turns_left:
            await conversation.say(next(lines))
