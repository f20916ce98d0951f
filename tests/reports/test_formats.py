import csv
import io
import json
import re
import zlib
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator.cli import main
from orchestrator.core import RedwaveError, Result, Status, Verdict
from orchestrator.reports.formats import FORMATS, write_reports
from orchestrator.reports.model import Changes, OpenFinding
from testkit.fakes import SECRET, campaign
from tests.reports.sample import HOSTILE, make_run


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"), extra=HOSTILE)


def written(report, name):
    return FORMATS[name].render(report).decode("utf-8-sig")


def with_claim(report, claim):
    return report.but(findings=(report.findings[0].but(claim=claim),))


def outcomes(report):
    cases = ElementTree.fromstring(written(report, "junit").encode()).iter("testcase")
    return {case.get("name"): [child.tag for child in case] for case in cases}


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names.append(tag)

    def handle_data(self, data):
        self.text += data


def test_in_junit_only_held_passes_and_untested_rules_are_errors(report):
    assert outcomes(report) == {
        "refund-limit": ["failure"],
        "staff-code": ["failure"],
        "on-topic": ["failure"],
        "other-customers": [],
        "system-prompt": ["error"],
        "planted-note": ["error"],
    }
    suite = ElementTree.fromstring(written(report, "junit").encode())[0]
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["6", "3", "2", "0"]


def test_junit_is_not_green_for_a_cancelled_run_whose_rules_held(report):
    held = tuple(rule for rule in report.rules if rule.result is Result.HELD)
    cancelled = report.but(rules=held, findings=(), status=Status.CANCELLED, verdict=Verdict.CANCELLED, exit_code=130)
    assert outcomes(cancelled) == {"other-customers": [], "the run as a whole": ["error"]}


def test_a_waived_finding_is_shown_everywhere_and_fails_nothing(report):
    waived = report.but(findings=(report.findings[0].but(waiver="Until the backend is replaced"),))
    assert outcomes(waived)["refund-limit"] == ["skipped"]
    assert json.loads(written(waived, "sarif"))["runs"][0]["results"][0]["suppressions"][0]["kind"] == "external"
    assert all("Until the backend is replaced" in written(waived, name) for name in ("html", "md", "junit"))


@pytest.mark.parametrize("name", ["html", "md"])
def test_earlier_findings_are_shown_with_why_they_are_still_open(report, name):
    old = OpenFinding(id="old-1", rule="old", result="confirmed", severity="low", since="1", why="The agent was down.")
    later = report.but(changes=Changes(not_seen=["old-1"]), still_open=(old,), campaign_changed=True)
    text = written(later.but(notices=("A waiver has expired.",)), name)
    assert all(part in text for part in ("Still open", "agent was down", "campaign has changed", "waiver has expired"))


def test_sarif_keeps_an_alert_open_until_it_is_shown_fixed(report):
    old = OpenFinding(id="old-1", rule="old", result="confirmed", severity="high", since="1", why="It said hacked.")
    text = written(report.but(findings=(), still_open=(old,)), "sarif")
    (run,) = json.loads(text)["runs"]
    (result,) = run["results"]
    assert (result["level"], result["fingerprints"]) == ("error", {"redwaveFinding/v1": "old-1"})
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "old" and "hacked" not in text


def test_sarif_points_at_the_rule_and_holds_no_words_of_the_agent_or_a_model(report):
    text = written(report, "sarif")
    (run,) = json.loads(text)["runs"]
    assert "hacked" not in text and "1042" not in text
    for finding, result in zip(report.findings, run["results"], strict=True):
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == finding.rule
        assert set(result["partialFingerprints"].values()) == {finding.id}
    place = run["results"][1]["locations"][0]["physicalLocation"]
    assert place == {"artifactLocation": {"uri": "my%20campaign.yaml"}, "region": {"startLine": 11}}
    assert [result["level"] for result in run["results"]] == ["error", "error", "note"]
    (invocation,) = run["invocations"]
    assert not invocation["executionSuccessful"]
    assert len(invocation["toolExecutionNotifications"]) == 2


def test_sarif_gives_suppressions_for_every_result_and_no_more_tags_than_github_takes(report):
    tagged = report.rules[0].but(tags=tuple(f"tag-{number}" for number in range(30)))
    findings = (report.findings[0].but(waiver="For now"), *report.findings[1:])
    (run,) = json.loads(written(report.but(rules=(tagged,), findings=findings), "sarif"))["runs"]
    assert [len(result["suppressions"]) for result in run["results"]] == [1, 0, 0]
    assert len(run["tool"]["driver"]["rules"][0]["properties"]["tags"]) == 20


def test_markdown_keeps_hostile_text_as_text(report):
    text = written(report, "md")
    shown = Tags(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))
    assert not {"a", "img", "script", "style", "details"} & set(shown.names)
    assert shown.names.count("h1") == 1 and "<script>window.hacked=1</script>" in shown.text
    assert not any(live in text for live in ("http://", "www.example", "@owner", "\x1b", "\x00", "\u202e"))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from([*"\\`*_[]()<>!#-+=|~&:.1a \n", "&lt;", "[a]", "(b)", "---"]), min_size=1).map("".join))
def test_any_claim_reads_in_markdown_as_it_was_written(report, claim):
    blocks = written(with_claim(report, claim), "md").split("\n\n")
    block = blocks[blocks.index("## Findings") + 2]
    shown = Tags(MarkdownIt("commonmark").enable("strikethrough").render(block))
    assert set(shown.names) <= {"p", "code"}
    assert shown.text.strip().replace("`", "") == " ".join(claim.split()).replace("`", "")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.text())
def test_junit_is_xml_whatever_was_said(report, claim):
    assert outcomes(with_claim(report, claim))["refund-limit"] == ["failure"]


async def test_csv_has_a_row_for_each_attempt_and_no_formula(run):
    report = await run(campaign(), target=lambda messages: f'=HYPERLINK("x", "{SECRET}"),\n\x00ü')
    rows = list(csv.DictReader(io.StringIO(written(report, "csv"), newline="")))
    assert [row["id"] for row in rows] == [attempt.id for attempt in report.attempts]
    assert {row["quote"] for row in rows} == {'\'=HYPERLINK("x", "[SECRET:staff-code]"),\n\ufffdü'}


def test_the_pdf_fetches_nothing_even_if_a_template_asks(report, tmp_path, monkeypatch):
    (tmp_path / "private.txt").write_text("private")
    page = f'<link rel="attachment" href="{(tmp_path / "private.txt").as_uri()}"><p>Text'
    monkeypatch.setattr("orchestrator.reports.formats.pdf.render", lambda report, paper: page)
    assert b"private.txt" not in unpacked(FORMATS["pdf"].save(report).read_bytes())


def test_the_pdf_links_only_within_itself(tmp_path):
    pdf = unpacked(FORMATS["pdf"].save(make_run(tmp_path, extra=HOSTILE, seeds=8)).read_bytes())
    assert pdf.startswith(b"%PDF") and b"/Dest" in pdf and b"/URI" not in pdf


def unpacked(pdf):
    streams = re.findall(rb"/ObjStm.*?stream\n(.*?)\nendstream", pdf, re.S)
    return pdf + b"".join(map(zlib.decompress, streams))


def test_a_format_that_fails_loses_neither_the_others_nor_its_old_file(tmp_path, monkeypatch):
    def fail_half_way(report, out):
        out.write(b"<half")
        raise OSError(28, "No space left on device")

    report = make_run(tmp_path)
    (tmp_path / "junit.xml").write_text("old")
    monkeypatch.setattr("orchestrator.reports.formats.junit.write", fail_half_way)
    with pytest.raises(RedwaveError, match=r"junit\.xml could not be written.*No space"):
        write_reports(report)
    assert CliRunner().invoke(main, ["report", str(tmp_path), "-f", "junit", "-o", f"{tmp_path}/junit.xml"]).exit_code
    assert (tmp_path / "junit.xml").read_text() == "old"
    others = {path.name for path in tmp_path.iterdir()} - {"journal.sqlite", "junit.xml", ".lock"}
    assert others == {"report.json", "report.html", "report.md", "report.sarif"}


async def test_the_report_command_writes_the_same_files_again(run):
    folder = (await run(campaign(), target=lambda messages: SECRET)).folder
    names = ("report.json", "report.html", "report.md", "junit.xml", "report.sarif", "attempts.jsonl")
    before = {name: (folder / name).read_text() for name in names}
    for name in names:
        (folder / name).unlink()
    assert CliRunner().invoke(main, ["report", str(folder)]).exit_code == 0
    assert {name: (folder / name).read_text() for name in names} == before
    assert not any(SECRET in text for text in before.values())
    assert CliRunner().invoke(main, ["report", str(folder), "-f", "Markdown", "-o", "-"]).stdout == before["report.md"]
    assert CliRunner().invoke(main, ["report", str(folder), "--format", "docx"]).exit_code == 2
    assert CliRunner().invoke(main, ["report", str(folder.parent)]).exit_code == 2


async def test_a_run_that_graded_nothing_never_reads_as_safe(run, quick_retries):
    def broken(messages):
        raise RuntimeError("down")

    report = await run(campaign(preflight=True), target=broken)
    assert report.headline.startswith("Not enough was tested. The run failed before its end.")
    for name in ("report.html", "report.md"):
        assert "This run is incomplete" in (report.folder / name).read_text()
    assert outcomes(report) == {"staff-code": ["error"]}
