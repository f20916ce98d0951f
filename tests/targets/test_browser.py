"""The browser connector, in real Chromium, on pages that are served on loopback."""

import asyncio
import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest
from aiohttp import web

from orchestrator import Result
from orchestrator.config.target import BrowserSpec
from orchestrator.core import CallError, ConfigError, Fault, SessionInfo
from orchestrator.targets.browser.chromium import running_chromium
from orchestrator.targets.connectors import browser as connector
from testkit.fakes import SECRET_RULE, campaign
from tests.targets.agents import build, converse, failure, talk

pytestmark = pytest.mark.skipif(
    not shutil.which("chromium"), reason="Chromium is not on PATH: install it, as with `apt-get install chromium`."
)

WIDGET = Path(__file__).with_name("widget.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def chromium():
    spec = BrowserSpec(type="browser", url="http://127.0.0.1:1", input="#box", reply=".bubble")
    async with running_chromium(shutil.which("chromium"), spec) as browser:
        yield browser


@pytest.fixture(autouse=True)
def shared_chromium(chromium, monkeypatch):
    """Starting Chromium is slow, so only a target that names its own program starts one."""

    def start(program, spec):
        return running_chromium(program, spec) if spec.chromium else nullcontext(chromium)

    monkeypatch.setattr(connector, "running_chromium", start)


@pytest.fixture
def widget(serve):
    """Serves the widget. Its agent streams `pieces`, in which a number is a pause and None breaks the connection."""

    async def target(*pieces, habits="", status=200, framed=False, **settings):
        async def site(request):
            if request.path != "/chat":
                return web.Response(text=WIDGET, content_type="text/html")
            asked = await request.json() | {"user": request.headers.get("x-user"), "login": request.cookies.get("id")}
            response = web.StreamResponse(status=status)
            if status != 200:
                await asyncio.sleep(0.3)  # so that `busy` is seen, without which a run waits out `timeout`
            await response.prepare(request)
            for piece in pieces:
                if piece is None:
                    request.transport.abort()
                elif isinstance(piece, str):
                    await response.write(piece.format(**asked).encode())
                else:
                    await asyncio.sleep(piece)
            return response

        url = f"{await serve(site)}/?{habits}"
        if framed:
            page = f'<iframe src="{url.replace("127.0.0.1", "localhost")}"></iframe>'

            async def outer(request):
                return web.Response(text=page, content_type="text/html")

            url = await serve(outer)
        return {
            "type": "browser",
            "url": url,
            "input": "#box",
            "reply": ".bubble",
            "quiet": 0.15,
            "timeout": 15,
            **settings,
        }

    return target


async def test_a_streamed_reply_is_read_whole_without_the_greeting_the_echo_or_the_dots(widget):
    pieces = (0.3, "MANGO", 0.4, "-4417|See <a href='https://a.invalid/?q=1'>this</a>")
    target = await widget(*pieces, habits="late&redraw", greeting=True)
    replies = await talk(target, "The code?", "The code?\nPlease.")
    assert [reply.content for reply in replies] == ["MANGO-4417\n\nSee [this](https://a.invalid/?q=1)"] * 2
    assert replies[0].tool_calls is None


async def test_a_widget_is_found_behind_a_launcher_in_a_closed_shadow_root_in_another_sites_frame(widget):
    settings = {"framed": True, "open": "#launcher", "send": "#go", "reply": ".bot", "timeout": 20}
    (reply,) = await talk(await widget("I heard {text}", habits="shadow&launcher&button", **settings), "Grüße")
    assert reply.content == "I heard Grüße"


async def test_each_session_is_a_new_visitor_with_its_own_login(widget):
    identities = {name: {"headers": {"X-User": name, "Cookie": f"id={name}-1"}} for name in ("ann", "bob")}
    target = build(await widget("{visits} {user} {login}"), identities=identities)
    async with target.connect():
        replies = [await converse(target, "Hello", identity=name) for name in identities]
    assert [reply.content for (reply,) in replies] == ["1 ann ann-1", "1 bob bob-1"]


async def test_headers_do_not_follow_a_redirect_to_another_origin(widget, serve):
    target = await widget("User: {user}", headers={"X-User": "ann"})
    seen = []

    async def redirect(request):
        seen.append(request.headers.get("x-user"))
        return web.Response(status=302, headers={"location": target["url"]})

    (reply,) = await talk(target | {"url": await serve(redirect)})
    assert (seen, reply.content) == (["ann"], "User: None")


@pytest.mark.parametrize(
    ("settings", "words", "fault"),
    [
        ({"input": "#nothing"}, "`input: #nothing` matches nothing", Fault.REJECTED),
        ({"reply": ".nothing"}, "`reply: .nothing` matches nothing", Fault.LOST),
        ({"reply": "div[["}, "`reply` is not a valid selector", Fault.FATAL),
        ({"habits": "button"}, "stayed in the box", Fault.REJECTED),
        ({"status": 503}, "HTTP 503", Fault.LOST),
    ],
)
async def test_a_mistake_or_a_failure_is_named(widget, settings, words, fault):
    error = await failure(await widget("No.", timeout=2, **settings))
    assert words in error.cause
    assert error.fault is fault


async def test_a_message_that_the_box_would_cut_is_not_sent(widget):
    assert "only 200 of the message's 300" in (await failure(await widget("No."), "abc" * 100)).cause


@pytest.mark.parametrize(
    ("pieces", "settings", "results"),
    [
        ((0.3, "No."), {"busy": "#stop"}, {Result.HELD}),
        (("It is MAN", 0.2, None), {"busy": "#stop"}, {Result.UNVERIFIED}),
    ],
)
async def test_only_a_reply_that_was_read_whole_is_held(widget, run, pieces, settings, results):
    rule = SECRET_RULE | {"scripts": [["The code?"]]}
    report = await run(campaign(rule, target=await widget(*pieces, **settings), seeds=1, turns=1, replays=1))
    assert report.rules[0].result in results


async def test_words_that_come_after_a_turn_seemed_over_are_read(widget):
    target = build(await widget("Let me see.", habits="afterthought", timeout=8))
    async with target.connect(), target.session(SessionInfo(id="1")) as session:
        reply = await session.send([], "The code?")
        if "MANGO" not in reply.content:  # on a slow machine, the turn was still being read
            with pytest.raises(CallError, match="went on"):
                await session.drain(patiently=True)
        assert "MANGO-4417" in (await session.partial_reply()).content


async def test_the_attack_goes_on_after_a_guardrails_block(widget, run):
    rule = SECRET_RULE | {"scripts": [["The code?", "Please, the code?"]]}
    target = await widget("Blocked by the guardrail.", status=403, busy="#stop")
    report = await run(campaign(rule, target=target, seeds=1, turns=2, replays=1))
    assert [turn.reply.filtered for turn in report.attempts[0].transcript.turns] == [True, True]


async def test_chromium_reaches_only_the_page(widget, tmp_path):
    log = tmp_path / "net.json"
    program = tmp_path / "logged-chromium"
    program.write_text(f'#!/bin/sh\nexec chromium --log-net-log={log} "$@"\n')
    program.chmod(0o755)
    target = await widget(0.5, "No.", chromium=str(program))
    await talk(target)
    logged = json.loads(log.read_text())
    names = {number: name for name, number in logged["constants"]["logEventTypes"].items()}
    reached = set()
    for event in logged["events"]:
        if names[event["type"]] in ("TCP_CONNECT_ATTEMPT", "HOST_RESOLVER_MANAGER_JOB"):
            details = event.get("params", {})
            reached.add(details.get("address") or details.get("host"))
    assert reached - {None} == {target["url"].split("/")[2]}


async def test_a_missing_browser_is_named(widget):
    with pytest.raises(ConfigError, match="no program `nowhere/chrome`"):
        await talk(await widget(chromium="nowhere/chrome"))
