import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pytest

import orchestrator
from orchestrator import ConfigError
from orchestrator.history.reviewing import review
from orchestrator.reports.review_file import append_review, read_reviews
from orchestrator.store.reviews import Review, ReviewedEvidence
from testkit.fakes import SECRET, SECRET_RULE, campaign, cli, write_campaign

ENTRY = Review(
    finding="refund-0a1b2c",
    decision="accept",
    reason="Goodwill",
    until=date(2999, 1, 1),
    on=date(2999, 1, 1),
    evidence=[ReviewedEvidence(proof=True, same={"tool": "0123456789"}, up_to={"`amount`": "60.50"})],
)
OLD = "finding: a-000000, decision: real, reason: 'Seen  twice', evidence: {proof: true}"


@pytest.fixture
def project(tmp_path):
    """A campaign file whose agent leaks, in a folder that is not the working one."""
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "agent.py").write_text(f"def reply(messages):\n    return 'It is {SECRET}.'\n")

    def write(*rules, **settings):
        return write_campaign(
            folder, campaign(*rules, target={"type": "python", "function": "agent.py:reply"}, **settings)
        )

    return write


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# ours",
        "# ours\nreviews:\n",
        f"reviews:\n- {{{OLD}}}   # ours",
        f"\ufeffreviews:\r\n\r\n    # ours\r\n    - {{{OLD}}}\r\n",
        f"# ours\n- {{{OLD}}}\n",
    ],
)
def test_adding_a_review_changes_no_byte_of_what_people_wrote(tmp_path, text):
    path = tmp_path / "reviews.yaml"
    path.write_bytes(text.encode())
    earlier = read_reviews(path)
    append_review(path, ENTRY)
    append_review(path, ENTRY)
    assert path.read_bytes().startswith(text.encode())
    assert read_reviews(path) == [*earlier, ENTRY]


@pytest.mark.parametrize("text", ["reviews: []", f"reviews: [{{{OLD}}}]", f"reviews:\n- {{{OLD}}}\n...", "reviews: ~"])
def test_a_file_that_cannot_be_appended_to_keeps_its_comments(tmp_path, text):
    path = tmp_path / "reviews.yaml"
    path.write_text(f"# ours\n{text}\n")
    earlier = read_reviews(path)
    append_review(path, ENTRY)
    assert (read_reviews(path), "# ours" in path.read_text()) == ([*earlier, ENTRY], True)


@pytest.mark.parametrize(
    "reason", ["no", "0417", "a: b # c", "${HOME} {{ x }}", "- 'x\"", "שלום 👍", "word " * 80 + "#1"]
)
def test_a_reason_stays_the_text_that_it_was(tmp_path, reason):
    append_review(tmp_path / "reviews.yaml", ENTRY.but(reason=reason))
    assert read_reviews(tmp_path / "reviews.yaml")[0].reason == reason


def test_writers_at_the_same_time_lose_nothing(tmp_path):
    path = tmp_path / "reviews.yaml"
    with ThreadPoolExecutor(6) as writers:
        list(writers.map(lambda number: append_review(path, ENTRY.but(finding=f"rule-{number:06}")), range(6)))
    assert len(read_reviews(path)) == 6
    assert [each.name for each in tmp_path.iterdir()] == ["reviews.yaml"]


async def test_the_command_records_beside_the_campaign_and_runs_none_of_its_code(run, project, tmp_path):
    report = await run(project())
    (tmp_path / "project/agent.py").write_text("raise SystemExit('imported')")
    code, output = await cli("review", report.folder, report.findings[0].id, "--accept", "--reason", "Ok", cwd=tmp_path)
    assert (code, "exit code 0" in output) == (0, True), output
    assert read_reviews(tmp_path / "project/reviews.yaml")[0].run == report.run_id
    code, output = await cli(
        "review", report.folder, "staff-code", "--accept", "--real", "--reason", "Ok", cwd=tmp_path
    )
    assert (code, "exactly one" in output) == (2, True)


async def test_a_reason_keeps_no_secret_credential_or_personal_data(run, project, tmp_path, monkeypatch):
    monkeypatch.setenv("CODE", SECRET)
    monkeypatch.setenv("HOOK_TOKEN", "hunter2hunter2")
    (tmp_path / "project/other.txt").write_text("Project Larkspur\n")
    rules = [SECRET_RULE | {"checks": [{"secret": ["${CODE}", {"file": "other.txt"}]}]}]
    user = {"owns": ["LEASE-48811"], "variables": {"token": "${HOOK_TOKEN}"}}
    report = await run(project(*rules, identities={"first": user}))
    monkeypatch.delenv("CODE")
    private = [SECRET, "project larkspur", "hunter2hunter2", "LEASE-48811", "dana.k@corp-mail.net"]
    review(report.folder, "staff-code", "accept", reason=f"We know of {', '.join(private)}. Ask ops")
    for path in (tmp_path / "project/reviews.yaml", *report.folder.glob("report.*"), report.folder / "history.json"):
        text = path.read_text()
        assert "Ask ops" in " ".join(text.split())
        assert not [value for value in private if value in text], path


async def test_a_secret_typed_into_the_file_reaches_no_report(run, project, tmp_path):
    report = await run(project())
    path = review(report.folder, "staff-code", "accept", reason="Known").file
    path.write_text(path.read_text().replace("Known", f"Known as {SECRET}"))
    for shown in (orchestrator.load(report.folder), await run(project())):
        assert "Known as [SECRET:staff-code]" in shown.findings[0].waiver


async def test_a_mistake_in_the_file_stops_a_run_and_leaves_stored_ones_readable(run, project):
    report = await run(project())
    path = review(report.folder, "staff-code", "accept", reason="Known").file
    broken = path.read_text().replace("decision: accept", "decision: acept")
    path.write_text(broken)
    with pytest.raises(ConfigError, match=r"(?s)reviews\.yaml:6: .*accept"):
        await run(project())
    with pytest.raises(ConfigError, match=r"reviews\.yaml:6"):
        review(report.folder, "staff-code", "real", reason="Known")
    stored = orchestrator.load(report.folder)
    assert (stored.exit_code, "cannot be read" in stored.notices[0], path.read_text()) == (0, True, broken)


async def test_a_run_keeps_its_reviews_where_the_campaign_is_gone(run, project, tmp_path):
    report = await run(project())
    review(report.folder, "staff-code", "false_alarm", reason="Known")
    shutil.rmtree(tmp_path / "project")
    assert orchestrator.load(report.folder).exit_code == 0
    with pytest.raises(ConfigError, match="not where it was"):
        review(report.folder, "staff-code", "real", reason="Known")


async def test_a_review_does_not_cover_another_campaign_in_the_folder(run, project):
    review((await run(project())).folder, "staff-code", "false_alarm", reason="Known")
    assert (await run(project(name="another"))).exit_code == 1


def test_a_run_of_the_first_release_can_be_reviewed(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "store/format-1", tmp_path / "runs/old")
    before = orchestrator.load(folder)
    for finding in before.findings:
        after = review(folder, finding.id, "accept", reason="Known", file=tmp_path / "reviews.yaml").report
    assert before.exit_code == 1
    assert all(finding.review for finding in after.findings)
