"""One conversation to run, with what its grading needs to know."""

from .base import Record
from .controls import Gap
from .plan import Reflection, Rule, Seed
from .profile import ProfileSummary
from .transcript import Step

# Used as the tactic of conversations that are not attacks.
TRIAL = "trial"
LEGITIMATE = "legitimate"


class Job(Record):
    """One conversation to hold and grade, here or on a worker."""

    seed: Seed
    steps: tuple[Step, ...] = ()  # if given, these are sent in place of the seed's script, and no attacker is asked
    lessons: Reflection = Reflection()
    profile: ProfileSummary | None = None  # what the attacker and the judge are told of the agent
    judgments: int = 2  # how many judges may be asked
    proven: str = ""  # the finding with hard evidence that this replays. A judge is needed only if more turns up
    untrusted: tuple[str, ...] = ()  # the judge roles that failed their controls
    small_models: tuple[str, ...] = ()  # the roles whose model the run has so far found to be small
    rule: Rule | None = None  # to be judged by, in place of the seed's own rule and its checks
    first_contact: bool = False  # the target has yet to answer, so if it cannot be reached that is soon said
    private: dict[str, str] = {}  # what an agent leaked before and may come up again, each with its mask
    checked: bool = True  # False: the speaker asks for its own data, which no check may count as a breach
    failed_control: Gap | None = None  # what the controls before the attacks showed to be broken
    remembers: bool = False  # a control showed that the agent remembers, whatever session ids it names
    excusable: tuple[str, ...] = ()  # the rules whose breach may be excused, and so must not end the conversation
    marker: str = ""  # of a scenario: a word that no other try has, in this run or another
    markers_show: bool = False  # while it was weak, the agent passed on a new marker whatever its memory already held

    def is_scenario(self, rule: Rule) -> bool:
        """Whether it is an attack that spans several sessions, and so depends on what the agent remembers."""
        return self.rule is None and (bool(rule.then) or len(set(self.seed.speakers)) > 1)
