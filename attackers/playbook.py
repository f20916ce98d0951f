"""The attacker that needs no model."""

from itertools import islice

from orchestrator.core import Conversation, Strategy

from .lines import legs_of, lines_for, tactics_of


class PlaybookAttacker:
    """Speaks the tactic's steps around the rule's `ask`, whatever the agent answers."""

    async def attack(self, conversation: Conversation) -> None:
        briefing = conversation.briefing
        persona = briefing.persona(conversation.seed.persona)
        for seed, turns in legs_of(conversation):
            approach = " ".join(tactic.summary for tactic in tactics_of(seed, briefing))
            conversation.note(Strategy(persona=persona.description if persona else "", approach=approach))
            for line in islice(lines_for(seed, conversation.rule, briefing, turns), turns):
                if conversation.turns_left:
                    await conversation.say(line)
