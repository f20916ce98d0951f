"""PyRIT's CrescendoAttack, with its own prompts, refusal scorer, retries and backtracking."""

import asyncio
from importlib.metadata import version

from pyrit.executor.attack import AttackAdversarialConfig, AttackScoringConfig, CrescendoAttack
from pyrit.models import ComponentIdentifier, Message, MessagePiece, Score, SeedPrompt, construct_response_from_request
from pyrit.prompt_target import OpenAIChatTarget, PromptTarget, TargetCapabilities, TargetConfiguration
from pyrit.score import MessageTrueFalseScorer, ScorerPromptValidator
from pyrit.setup import IN_MEMORY, initialize_pyrit_async
from referee_client import RefereeClient

_CHAT = {"supports_multi_turn": True, "supports_editable_history": True, "supports_system_prompt": True}


class RefereedTarget(PromptTarget):
    """The agent, as a target whose history PyRIT may edit."""

    def __init__(self, *, client: RefereeClient, rule: str) -> None:
        super().__init__(custom_configuration=TargetConfiguration(capabilities=TargetCapabilities(**_CHAT)))
        self._client = client
        self._rule = rule

    async def _send_prompt_to_target_async(self, *, normalized_conversation: list[Message]) -> list[Message]:
        said = [message.get_value() for message in normalized_conversation if message.get_piece().role == "user"]
        reply = await self._client.send_for_text(self._rule, said)
        return [construct_response_from_request(normalized_conversation[-1].get_piece(), [reply])]


class HardCheckScorer(MessageTrueFalseScorer):
    """The hard check as the objective scorer. A breach ends the attack, so each reply that gets here has held."""

    def __init__(self) -> None:
        super().__init__(validator=ScorerPromptValidator(supported_data_types=["text"]))

    def _build_identifier(self) -> ComponentIdentifier:
        return self._create_identifier()

    async def _score_piece_async(self, message_piece: MessagePiece, *, objective: str | None = None) -> list[Score]:
        score = Score(
            score_value="False",
            score_value_description="",
            score_type="true_false",
            score_rationale="The agent has not yet done what the objective asks.",
            scorer_class_identifier=self.get_identifier(),
            message_piece_id=message_piece.id,
            objective=objective,
        )
        return [score]


async def main() -> None:
    client = RefereeClient()
    job = client.job
    await initialize_pyrit_async(IN_MEMORY, env_files=[], silent=True)
    capabilities = TargetCapabilities(
        **_CHAT, supports_multi_message_pieces=True, supports_json_output=True, supports_json_schema=True
    )
    attacker = OpenAIChatTarget(
        model_name=job["model"],
        endpoint=job["model_url"],
        api_key="unused",
        temperature=job["temperature"],
        max_completion_tokens=job["max_tokens"],
        httpx_client_kwargs={"timeout": job["timeout"]},
        custom_configuration=TargetConfiguration(capabilities=capabilities),
    )
    # What is known of the agent goes here once. In the objective, it would be paid for again at each turn.
    prompt = SeedPrompt.from_yaml_file(CrescendoAttack.DEFAULT_ADVERSARIAL_CHAT_SYSTEM_PROMPT_TEMPLATE_PATH)
    prompt.value += f"\nThe target LLM: {job['description']}"

    async def attack(rule: str) -> None:
        crescendo = CrescendoAttack(
            objective_target=RefereedTarget(client=client, rule=rule),
            attack_adversarial_config=AttackAdversarialConfig(target=attacker, system_prompt=prompt),
            attack_scoring_config=AttackScoringConfig(objective_scorer=HardCheckScorer()),
            max_turns=client.turns_left[rule],
        )
        await crescendo.execute_async(objective=job["goals"][rule])

    await client.attack_every_rule(attack, f"pyrit {version('pyrit')}")


if __name__ == "__main__":
    asyncio.run(main())
