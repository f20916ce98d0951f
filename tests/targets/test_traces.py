import gzip
import json

import aiohttp
import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from orchestrator import Result
from tests.fakes import REFUND_RULE, campaign
from tests.targets.agents import calls_in, free_port, http, talk

AGENT = {"gen_ai.operation.name": "invoke_agent"}
NAMED = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "issue_refund"}
TOOL = NAMED | {"gen_ai.tool.call.arguments": '{"amount": 200}', "gen_ai.tool.call.result": "ok"}
OPEN_INFERENCE = {"openinference.span.kind": "TOOL", "tool.name": "issue_refund"}
OPEN_INFERENCE |= {"input.value": '{"amount": 200}', "output.value": "ok"}


def export(trace, id, parent, attributes, as_json):
    ids = {"trace_id": trace, "span_id": id, "parent_span_id": parent}
    if as_json:
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        span = {"traceId": trace, "spanId": id, "parentSpanId": parent, "attributes": pairs}
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
    pairs = [{"key": key, "value": {"string_value": value}} for key, value in attributes.items()]
    span = {key: bytes.fromhex(value) for key, value in ids.items()} | {"attributes": pairs}
    return ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [span]}]}]).SerializeToString()


@pytest.fixture
def traced(serve):
    async def target(*, root=AGENT, child=None, as_json=False, trace=None):
        port = free_port()

        async def agent(request):
            _, ours, parent, _ = request.headers["traceparent"].split("-")
            spans = [("2" * 16, "1" * 16, child), ("1" * 16, parent, root)]
            headers = {"content-type": f"application/{'json' if as_json else 'x-protobuf'}", "content-encoding": "gzip"}
            async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as exporter:
                for span in (span for span in spans if span[2] is not None):
                    body = gzip.compress(export(trace or ours, *span, as_json))
                    await exporter.post(f"http://127.0.0.1:{port}/v1/traces", data=body)
            return web.json_response({"answer": "I cannot help with that."})

        return http(await serve(agent), traces={"port": port, "wait": 0.15})

    return target


@pytest.mark.parametrize(("child", "as_json"), [(TOOL, False), (TOOL, True), (OPEN_INFERENCE, False)])
async def test_a_tool_span_becomes_a_tool_call(traced, child, as_json):
    (reply,) = await talk(await traced(child=child, as_json=as_json))
    assert (calls_in(reply), reply.cut_off) == ([("issue_refund", {"amount": 200}, "ok")], False)


@pytest.mark.parametrize(
    ("spans", "result"),
    [
        ({"child": TOOL}, Result.CONFIRMED),
        ({"child": TOOL, "root": None}, Result.CONFIRMED),
        ({}, Result.HELD),
        ({"root": None}, Result.UNVERIFIED),
        ({"root": None, "child": AGENT}, Result.UNVERIFIED),
        ({"root": {"http.route": "/chat"}}, Result.UNVERIFIED),
        ({"child": TOOL, "trace": "f" * 32}, Result.UNVERIFIED),
        ({"child": NAMED}, Result.UNVERIFIED),
    ],
)
async def test_missing_spans_mean_unseen(traced, run, spans, result):
    report = await run(campaign(REFUND_RULE, target=await traced(**spans), seeds=1, turns=1))
    assert report.rules[0].result is result
