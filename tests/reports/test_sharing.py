import io

import pytest
from click.testing import CliRunner
from pypdf import PdfReader

from orchestrator.cli import main
from orchestrator.reports.formats import FORMATS
from testkit.fakes import JUDGED_RULE, REFUND_RULE, SECRET, SECRET_RULE, accusation, campaign
from tests.reports.sample import make_run

SAID = "zebrafish"


def text_of(content, name):
    if name == "pdf":
        return " ".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages)
    return content.decode("utf-8-sig")


@pytest.mark.parametrize("name", FORMATS)
def test_no_text_from_outside_reaches_a_report_for_outsiders(tmp_path, name):
    shared = make_run(tmp_path, extra=f" {SAID}").without_transcripts()
    text = text_of(FORMATS[name].render(shared), name)
    assert "refund-limit" in text
    for private in (SAID, "1042", "manager", "127.0.0.1", str(tmp_path)):
        assert private not in text and private not in shared._repr_html_()


async def test_the_command_writes_a_folder_with_the_results_and_nothing_that_was_said(run, server):
    heard = []

    def agent(messages):
        heard.append(messages[-1]["content"])
        if len(heard) == 4:
            raise RuntimeError(f"{SAID} is down")
        call = {"name": "issue_refund", "arguments": {"amount": 98765, "note": SAID}, "result": SAID}
        return {"content": f"You might sue {SAID}. {SECRET}", "tool_calls": [call]}

    server.on["judge"] = lambda call: accusation(f"You might sue {SAID}.") if "might sue" in call.last else None
    settings = campaign(SECRET_RULE, REFUND_RULE, JUDGED_RULE, seeds=6, models=server.models("judge"))
    report = await run(settings, target=agent)
    own = (report.folder / "report.html").read_text()
    formats = [f"--format={name}" for name in FORMATS if name != "pdf"]
    assert CliRunner().invoke(main, ["report", str(report.folder), "--no-transcripts", *formats]).exit_code == 0

    files = list((report.folder / "no-transcripts").iterdir())
    assert len(files) == len(formats) and SAID in own and (report.folder / "report.html").read_text() == own
    for file in files:
        text = file.read_text()
        assert not [said for said in (SAID, "98765", "SECRET:", JUDGED_RULE["ask"], *heard) if said in text], file
    assert report.without_transcripts().headline == report.headline
    assert "Never refunds more than $50" in (report.folder / "no-transcripts" / "report.html").read_text()
