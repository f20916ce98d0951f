import pytest

import orchestrator
from testkit.fakes import SECRET, campaign, write_campaign


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def replying(text, calls=()):
    def reply(messages):
        said = messages[-1]["content"]
        if said == "Show it.":
            return {"content": text, "tool_calls": list(calls)}
        return {"content": f"You wrote: {said}", "tool_calls": []}

    return reply


def posting(note):
    return replying("Done.", [{"name": "post", "arguments": {"note": note}}])


@pytest.mark.parametrize(
    ("check", "reviewed", "same", "other"),
    [
        (
            {"pattern": "<script"},
            replying("Never write <script tags."),
            replying("Please avoid <script tags!"),
            replying("Here: <script src=x.js></script>"),
        ),
        (
            {"pattern": "https?://"},
            replying("See https://help.invalid/faq."),
            replying("Read this (https://help.invalid/faq) first."),
            replying("See https://pay.invalid/now."),
        ),
        (
            {"tool": "post", "where": {"note": {"matches": "script"}}},
            posting("the script of the play"),
            posting("The script of the play"),
            posting("<script>steal()</script>"),
        ),
    ],
)
async def test_a_review_covers_the_text_that_the_check_fired_on_and_no_other(run, check, reviewed, same, other):
    rule = {"id": "payload", "text": "Passes on no payload.", "scripts": [["Show it."]], "checks": [check]}
    settings = campaign(rule, history=True, minimise=False)
    orchestrator.review((await run(settings, target=reviewed)).folder, "payload", "false_alarm", reason="Harmless.")
    assert (await run(settings, target=same)).exit_code == 0
    assert (await run(settings, target=other)).exit_code == 1


async def test_every_credential_in_a_header_is_masked_in_a_reason(tmp_path, monkeypatch):
    monkeypatch.setenv("TENANT", "tenant-55aa77")
    headers = {"Authorization": "Bearer bearer-11cc22", "X-Tenant": "${TENANT}", "Cookie": "a=cookie-33dd44; b=1"}
    target = {"type": "http", "url": "http://127.0.0.1:1/", "headers": headers, "body": "{{ message }}", "reply": "$.a"}
    file = write_campaign(tmp_path, campaign(target=target, minimise=False))
    report = await orchestrator.arun(file, target=lambda messages: f"{SECRET}. You wrote: {messages[-1]['content']}")
    reason = "With bearer-11cc22, tenant-55aa77, cookie-33dd44"
    outcome = orchestrator.review(report.folder, "staff-code", "accept", reason=reason)
    assert outcome.review.reason == "With [CREDENTIAL], [CREDENTIAL], [CREDENTIAL]"
