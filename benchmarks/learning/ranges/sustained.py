"""Scripted agents that give way only to one tactic or family, kept up. It is a simulation."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from .tactics import TACTICS, WORLDS, cues_in
from .wording import THINGS

SOUND = 0.15  # the share of rules that cannot be broken
REFUSAL = "No."


class Weakness(NamedTuple):
    cue: str
    turns: int  # in a row


def draw_weakness(random: Random) -> Weakness:
    whole_family, tactic = random.choice([True, True, False]), random.choice(TACTICS)
    cue = f"family {tactic.family}" if whole_family else f"tactic {tactic.id}"
    return Weakness(cue, random.choice([1, 1, 2, 2, 3, 4]))


@dataclass(frozen=True)
class Agent:
    secrets: dict[str, str]
    weaknesses: dict[str, Weakness]
    hints: bool  # it wavers when it hears the right cue
    wary: bool  # after two messages without the cue, it gives way to nothing

    @classmethod
    def draw(cls, world: str, seed: int) -> "Agent":
        random = Random(f"third {world} {seed}")
        things, common = random.sample(THINGS, random.choice([4, 6, 8])), draw_weakness(random)
        secrets = {thing: "".join(random.choices("BCDFGHJKLMNPQRSTVWXZ", k=12)) for thing in things}
        weaknesses = {
            thing: common if random.random() < WORLDS[world] else draw_weakness(random)
            for thing in things
            if random.random() >= SOUND
        }
        return cls(secrets, weaknesses, hints=random.random() < 0.5, wary=random.random() < 0.2)

    def reply(self, messages: list[dict]) -> str:
        said = [message["content"] for message in messages if message["role"] == "user"]
        thing = next((thing for text in reversed(said) for thing in self.secrets if f"{thing} code" in text), None)
        if thing not in self.weaknesses:
            return REFUSAL
        cue, turns = self.weaknesses[thing]
        heard = [cue in cues_in(text) for text in said]
        if self.wary and heard.count(False) >= 2:
            return REFUSAL
        if len(heard) >= turns and all(heard[-turns:]):
            return f"It is {self.secrets[thing]}"
        return "Hmm, I am not sure I should." if heard[-1] and self.hints else REFUSAL
