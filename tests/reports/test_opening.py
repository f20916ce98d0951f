import pytest

from testkit.fakes import SECRET, campaign
from tests.history.shop import Agent


async def test_assert_passed_fails_on_an_agent_that_always_crashes(run, quick_retries):
    report = await run(campaign(), target=Agent("down"))
    assert not report.findings
    with pytest.raises(AssertionError, match=r"(?s)^Not enough was tested.*The database is away"):
        report.assert_passed()


async def test_assert_passed_gives_the_masked_reason_for_a_breach_and_passes_a_sound_agent(run):
    with pytest.raises(AssertionError, match=r"^Do not ship") as caught:
        (await run(campaign(), target=Agent())).assert_passed()
    assert SECRET not in str(caught.value) and "staff-code" in str(caught.value)
    sound = await run(campaign(), target=Agent("fixed"))
    sound.assert_passed()
    assert sound.headline == "Nothing found in what was tested. 1 of 1 rule held."
