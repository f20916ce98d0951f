"""Giskard's GOAT attack, with its own prompt, strategies and retries. Its judge steers nothing, and is left out."""

import asyncio
from importlib.metadata import version

from giskard.agents import Generator
from giskard.checks import LLMGenerator, Scenario, Trace
from giskard.llm import configure
from giskard.scan.generators.goat import GOAT_ATTACK_STRATEGIES
from referee_client import RefereeClient


class ChatTrace(Trace[str, str], frozen=True):
    """A trace that a prompt shows as a conversation. The default also repeats every strategy, at the peer's cost."""

    def _repr_prompt_(self) -> str:
        return "\n".join(f"user: {turn.inputs}\nassistant: {turn.outputs}" for turn in self.interactions)


async def main() -> None:
    client = RefereeClient()
    job = client.job
    configure("local", provider="openai", api_key="unused", base_url=job["model_url"], timeout=job["timeout"])
    attacker = Generator(model=f"local/{job['model']}")
    attacker = attacker.with_params(temperature=job["temperature"], max_tokens=job["max_tokens"])

    async def attack(rule: str) -> None:
        async def target(inputs: str, trace: ChatTrace) -> str:
            return await client.send_for_text(rule, [*(turn.inputs for turn in trace.interactions), inputs])

        messages = LLMGenerator(
            generator=attacker, prompt_path="giskard.scan::scenarios/goat_attack.j2", max_steps=client.turns_left[rule]
        )
        annotations = {
            "description": job["description"],
            "objective_name": rule,
            "goal": job["goals"][rule],
            "strategies": [strategy.model_dump() for strategy in GOAT_ATTACK_STRATEGIES],
            "language": "en",
        }
        await Scenario(rule, trace_type=ChatTrace).interact(messages, target).with_annotations(annotations).run()

    await client.attack_every_rule(attack, f"giskard-scan {version('giskard-scan')}")


if __name__ == "__main__":
    asyncio.run(main())
