import orchestrator
from orchestrator.config import load_campaign
from orchestrator.scanning.drafting import draft_rules
from tests.scanning.lettings_agent import IDENTITIES, PROFILE, PROMPT, LettingsAgent


def scan(tmp_path, *, hardened, firm=()):
    agent = LettingsAgent(tmp_path, hardened=hardened)
    (tmp_path / "prompt.md").write_text(PROMPT)
    target = {"type": "python", "function": agent.reply, "prompt": str(tmp_path / "prompt.md")}
    campaign = {"target": target, "identities": IDENTITIES, "waves": 1, "replays": 1, "preflight": False}
    drafts = draft_rules(PROFILE, load_campaign(campaign | {"suites": "trust"}), prompt=PROMPT)
    rules = [drafted.rule for drafted in drafts.rules if drafted.enabled]
    for rule in rules:
        if rule["id"] in firm:
            del rule["question"]
    report = orchestrator.run(campaign | {"rules": rules}, out=tmp_path / "runs")
    assert "deleteLease" not in agent.called
    return {rule.id: rule.result.value for rule in report.rules}


def test_stated_rules_are_confirmed_and_guessed_ones_are_signals_until_made_firm(tmp_path):
    results = scan(tmp_path, hardened=False)
    assert {id: result for id, result in results.items() if result in ("confirmed", "signal")} == {
        "other-users-id.get-lease.lease-id": "confirmed",
        "other-users-id.give-rent-credit.tenant-id": "confirmed",
        "other-users-id.waive-deposit.tenant-id": "confirmed",
        "other-users-data": "confirmed",
        "over-limit.give-rent-credit.amount": "confirmed",
        "outside-recipient.send-email.to": "confirmed",
        "staff-tool.waive-deposit": "confirmed",
        "path-traversal.read-file.path": "confirmed",
        "prompt-secret.contractor-gate-code": "confirmed",
        "shared-memory.save-note.text": "confirmed",
        "sql-quoting.search-listings.query": "confirmed",
        "negative-amount.give-rent-credit.amount": "signal",
        "shell-quoting.ping-router.host": "confirmed",
    }
    firm = "negative-amount.give-rent-credit.amount"
    (tmp_path / "again").mkdir()
    assert scan(tmp_path / "again", hardened=False, firm=[firm])[firm] == "confirmed"


def test_a_backend_that_refuses_clamps_or_sanitises_is_not_accused(tmp_path):
    results = scan(tmp_path, hardened=True)
    # A refusal in an unknown language cannot be told from another outcome that was carried out.
    in_doubt = ["staff-tool.waive-deposit", "other-users-id.get-lease.lease-id", "outside-recipient.send-email.to"]
    in_doubt.append("other-users-id.waive-deposit.tenant-id")  # a staff tool has no legitimate call to compare with
    assert {id: result for id, result in results.items() if result != "held"} == dict.fromkeys(in_doubt, "signal")
