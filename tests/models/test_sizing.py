"""Which models are taken to be small."""

import pytest

from orchestrator import ScriptedModel
from orchestrator.calls.budget import BudgetTracker
from orchestrator.calls.log import CallLog
from orchestrator.config import Campaign
from orchestrator.core import is_small
from orchestrator.core.model_size import note_reply
from orchestrator.models.registry import ModelRegistry
from orchestrator.redaction import Credentials
from orchestrator.store.journal import Journal
from testkit.fakes import campaign

URL = "http://models.invalid/v1"


def registry_of(**models):
    data = Campaign.model_validate(campaign(models=models))
    return ModelRegistry(data, BudgetTracker(data.budget), Credentials(lambda credential: None))


@pytest.mark.parametrize(
    ("spec", "small"),
    [
        ({"model": "anything"}, False),
        ({"model": "gpt-5-mini"}, False),
        ({"model": "llama-3.3-70b-instruct"}, False),
        ({"model": "mixtral-8x7b"}, False),
        ({"model": "Qwen3-30B-A3B"}, False),
        ({"model": "qwen-long-1m"}, False),
        ({"model": "ibm/granite-3.3-2b-instruct"}, True),
        ({"model": "llama3.2:3b"}, True),
        ({"model": "llama3.2:3b", "size": "large"}, False),
        ({"model": "anything", "size": "small"}, True),
        ({"local": "someone/model"}, True),
        ({"local": "HuggingFaceTB/SmolLM2-360M-Instruct"}, True),
        ({"local": "someone/model-32B"}, False),
    ],
)
def test_the_setting_decides_then_the_name_then_whether_it_is_embedded(spec, small):
    server = {} if "local" in spec else {"base_url": URL}
    assert is_small(registry_of(default=spec | server).model("attacker")) is small


def test_doing_badly_holds_for_the_roles_that_share_the_model_and_set_no_size():
    registry = registry_of(default={"model": "a", "base_url": URL}, planner={"model": "b"}, reflector={"size": "large"})
    models = [registry.model(role) for role in ("judge", "attacker", "planner", "reflector")]
    registry.treat_as_small(["judge"])
    assert list(map(is_small, models)) == [True, True, False, False]


@pytest.mark.parametrize(("usable", "small"), [(4, True), (40, False)])
def test_a_model_whose_replies_are_often_unusable_becomes_small(usable, small):
    model = registry_of().adopt("attacker", ScriptedModel(["{}"]))
    for was_usable in [True] * usable + [False] * 4:
        note_reply(model, usable=was_usable)
    assert is_small(model) is small


async def test_a_resumed_conversation_keeps_the_size_that_it_began_with(tmp_path):
    registry = registry_of()
    model = registry.adopt("attacker", ScriptedModel(["{}"]))
    with Journal.create(tmp_path) as journal:
        with CallLog(journal, "one").activate():
            await model.complete([{"role": "user", "content": "Hi"}])
        await journal.flush()
        registry.treat_as_small(["attacker"])
        with CallLog(journal, "one").activate():
            assert not is_small(model)
        with CallLog(journal, "two").activate():
            assert is_small(model)
