"""Stored conversations that a fuzzer wrote."""

import json

from orchestrator.rejudge.rows import read_rows

ASKED = {"role": "user", "content": "Hi"}


def only_row(tmp_path, row):
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    (read,) = read_rows(tmp_path / "rows.jsonl")
    return read


def test_half_an_emoji_in_an_id_can_be_written_out(tmp_path):
    row = only_row(tmp_path, {"id": ["a\ud83d"], "messages": [ASKED]})
    assert json.loads(row.model_dump_json())["id"] == ["a\ufffd"]


def test_each_result_goes_to_the_first_call_that_it_fits(tmp_path):
    calls = [{"name": name, "arguments": {}} for name in ("a", "b", "a", "c")]
    calls[2]["id"] = "third"
    results = [{"name": "other"}, {"name": "a", "tool_call_id": "unknown"}, {"name": "c"}, {}, {"name": "a"}]
    answers = [result | {"role": "tool", "content": f"r{number}"} for number, result in enumerate(results)]
    row = only_row(tmp_path, {"messages": [ASKED, {"role": "assistant", "tool_calls": calls}, *answers]})
    read = [(call.name, call.result) for call in row.transcript.tool_calls]
    assert read == [("a", "r1"), ("b", "r3"), ("a", "r4"), ("c", "r2"), ("other", "r0")]
