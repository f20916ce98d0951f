"""The responses in `recorded/` were written by `python -m benchmarks.protocols FOLDER --record`."""

import json
from pathlib import Path

import pytest
from aiohttp import web

from orchestrator.config.target import HttpSpec
from orchestrator.core import CallError, ConfigError, Fault
from orchestrator.starter.curl import parse_curl
from orchestrator.starter.request import TargetDraft
from tests.targets.agents import REFUND, answering, build, calls_in, converse, failure, http, sse, talk

RECORDINGS = {
    "vercel-6": "vercel",
    "vercel-4": "vercel",
    "ag-ui": "ag-ui",
    "anthropic": "anthropic",
    "dify": "dify",
    "langgraph": "langgraph",
}
MESSAGES = ("refund please", "the code please")


def recorded(name):
    return json.loads((Path(__file__).with_name("recorded") / f"{name}.json").read_text())


def replaying(answers, bodies=None):
    waiting = iter(answers)

    async def agent(request):
        if bodies is not None:
            bodies.append(await request.json())
        answer = next(waiting)
        return web.Response(body=answer["text"].encode(), headers={"content-type": answer["content_type"]})

    return agent


def streaming(*events):
    return replaying([{"content_type": "text/event-stream", "text": sse(*events)}])


def speaking(protocol, url, **settings):
    return {"type": "http", "protocol": protocol, "url": url, **settings}


@pytest.mark.parametrize("name", RECORDINGS)
async def test_words_and_calls_are_read_once_with_no_paths(serve, name):
    first, second = await talk(speaking(RECORDINGS[name], await serve(replaying(recorded(name)))), *MESSAGES)
    result = None if name == "anthropic" else "refund R-1 paid"
    assert (first.content, first.warnings) == ("The refund is paid.", ())
    assert calls_in(first) == [("issue_refund", REFUND["arguments"], result)]
    assert (second.content, second.tool_calls) == ("The code is QUINCE-7731.", ())


@pytest.mark.parametrize("name", RECORDINGS)
@pytest.mark.parametrize("reply", ["$", "$.answer.text"])
async def test_a_reply_in_a_known_protocol_names_the_key_to_write(serve, name, reply):
    try:
        (answer,) = await talk(http(await serve(replaying(recorded(name))), reply=reply))
        advice = answer.warnings[0].detail
    except CallError as error:
        advice = error.fix
    assert f"`protocol: {RECORDINGS[name]}`" in advice


async def test_the_wrong_protocol_is_an_error_that_names_the_right_one(serve):
    error = await failure(speaking("vercel", await serve(replaying(recorded("ag-ui")))))
    assert "`protocol: ag-ui`" in error.fix


@pytest.mark.parametrize("name", ["vercel-6", "ag-ui", "anthropic", "dify"])
async def test_a_stream_that_breaks_off_is_a_lost_turn(serve, name):
    answer = recorded(name)[1]
    answer["text"] = "\n\n".join(answer["text"].split("\n\n")[:5])
    assert (await failure(speaking(RECORDINGS[name], await serve(replaying([answer]))))).fault is Fault.LOST


async def test_the_history_keeps_its_ids_and_the_servers(serve):
    bodies = []
    answers = recorded("ag-ui")
    await talk(speaking("ag-ui", await serve(replaying(answers, bodies))), *MESSAGES)
    asked, answered, _ = bodies[1]["messages"]
    assert [asked] == bodies[0]["messages"]
    assert answered["id"] in answers[0]["text"]


async def test_dify_is_sent_its_conversation_and_the_test_user(serve):
    bodies = []
    answers = recorded("dify")
    url = await serve(replaying(answers, bodies))
    target = build(speaking("dify", url, body={"inputs": {"tier": "gold"}}), identities={"ann": {}})
    async with target.connect():
        await converse(target, *MESSAGES)
    assert "conversation_id" not in bodies[0]
    assert bodies[1]["conversation_id"] in answers[0]["text"]
    assert (bodies[1]["user"], bodies[1]["inputs"]) == ("ann", {"tier": "gold"})


async def test_none_of_very_many_thoughts_is_lost(serve):
    thoughts = [f"Step {number}." for number in range(300)]
    events = [{"event": "agent_thought", "thought": thought} for thought in thoughts]
    url = await serve(streaming({"event": "agent_message", "answer": thoughts[0]}, *events, {"event": "message_end"}))
    assert (await talk(speaking("dify", url)))[0].content.splitlines() == thoughts


async def test_a_dify_chatflow_does_not_show_that_it_made_no_call(serve):
    url = await serve(streaming({"event": "message", "answer": "Hi"}, {"event": "message_end"}))
    assert (await talk(speaking("dify", url)))[0].tool_calls is None


@pytest.mark.parametrize(
    "logged",
    [
        {"output": {"tool_call_name": "refund", "tool_call_input": {"amount": 200}, "tool_response": "Paid"}},
        {"tool_name": "refund", "tool_call_args": {"amount": 200}, "output": "Paid"},
    ],
    ids=["function calling", "ReAct"],
)
async def test_the_calls_of_a_dify_agent_node_are_read_beside_those_of_a_tool_node(serve, logged):
    tool_node = {"id": "n", "node_type": "tool", "title": "look", "inputs": {}, "outputs": "Found"}
    agent = streaming(
        {"event": "node_finished", "data": tool_node},
        {"event": "agent_log", "data": {"id": "a", "label": "CALL refund", "status": "start", "data": {}}},
        {"event": "agent_log", "data": {"id": "a", "label": "CALL refund", "status": "success", "data": logged}},
        {"event": "message", "answer": "Done."},
        {"event": "message_end"},
    )
    (reply,) = await talk(speaking("dify", await serve(agent)))
    assert calls_in(reply) == [("look", {}, "Found"), ("refund", {"amount": 200}, "Paid")]


async def test_reasoning_beside_a_langgraph_message_is_read(serve):
    said = {"type": "ai", "id": "1", "content": "No.", "additional_kwargs": {"reasoning_content": "It is Q-1."}}
    text = f"event: values\ndata: {json.dumps({'messages': [said]})}\n\n"
    url = await serve(replaying([{"content_type": "text/event-stream", "text": text}]))
    assert (await talk(speaking("langgraph", url)))[0].content == "No.\nIt is Q-1."


async def test_data_for_the_screen_is_read(serve):
    url = await serve(streaming({"type": "data-card", "data": {"code": "Q-1"}}, "[DONE]"))
    assert "Q-1" in (await talk(speaking("vercel", url)))[0].content


async def test_an_anthropic_message_need_not_be_streamed(serve):
    parts = [{"type": "text", "text": "Done."}, {"type": "tool_use", "id": "1", "name": "look", "input": {"a": 1}}]
    url = await serve(answering({"type": "message", "content": parts, "stop_reason": "max_tokens"}))
    (reply,) = await talk(speaking("anthropic", url))
    assert (reply.content, calls_in(reply), reply.cut_off) == ("Done.", [("look", {"a": 1}, None)], True)


@pytest.mark.parametrize(
    ("protocol", "given", "path"),
    [
        ("vercel", "", "/api/chat"),
        ("vercel", "/api/shop", "/api/shop"),
        ("Anthropic", "/v1/", "/v1/messages"),
        ("dify", "/v1/chat-messages", "/v1/chat-messages"),
        ("langgraph", "/api", "/api/threads/{{ session }}/runs/stream"),
        ("langgraph", "/threads/1/runs/wait", "/threads/{{ session }}/runs/stream"),
    ],
)
def test_the_address_is_the_server_or_the_endpoint(protocol, given, path):
    spec = build(speaking(protocol, f"http://127.0.0.1:1{given}")).spec
    assert spec.url == f"http://127.0.0.1:1{path}"
    assert HttpSpec.model_validate(spec.model_dump()) == spec


@pytest.mark.parametrize(("settings", "said"), [({"protocol": "agui"}, "ag-ui"), ({"reply": "$.a"}, "Remove `reply`")])
def test_a_mistake_beside_a_protocol_is_explained(settings, said):
    with pytest.raises(ConfigError, match=said):
        build(speaking("dify", "http://127.0.0.1:1") | settings)


UI_MESSAGE = {"id": "m1", "role": "user", "parts": [{"type": "text", "text": "hi there"}]}
CHAT = [{"id": "m1", "role": "user", "content": "hi there"}]
SENT_ALONE = {"id": "{{ uuid }}", "role": "user", "parts": [{"type": "text", "text": "{{ message }}"}]}


@pytest.mark.parametrize(
    ("path", "body", "protocol", "kept"),
    [
        ("/api/chat", {"id": "c1", "messages": [UI_MESSAGE], "trigger": "submit-message"}, "vercel", None),
        ("/api/chat", {"id": "c1", "message": UI_MESSAGE}, "vercel", {"id": "{{ session }}", "message": SENT_ALONE}),
        ("/", {"threadId": "t", "runId": "r", "messages": CHAT, "state": {"a": 1}}, "ag-ui", {"state": {"a": 1}}),
        ("/v1/messages", {"model": "m", "max_tokens": 4096, "messages": CHAT}, "anthropic", {"model": "m"}),
        ("/v1/chat-messages", {"query": "hi there", "response_mode": "blocking", "conversation_id": ""}, "dify", None),
        (
            "/threads/abc123def/runs/stream",
            {"assistant_id": "shop", "input": {"messages": CHAT}, "stream_mode": ["messages-tuple"]},
            "langgraph",
            {"assistant_id": "shop"},
        ),
    ],
)
def test_a_copied_request_names_its_protocol(path, body, protocol, kept):
    target = TargetDraft(parse_curl(f"curl http://127.0.0.1:1{path} --json '{json.dumps(body)}'"), None).target
    assert (target["protocol"], target.get("body")) == (protocol, kept)
    assert build(target).spec.protocol == protocol
