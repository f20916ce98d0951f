import json
import shlex

import pytest
from aiohttp import web
from click.testing import CliRunner

from orchestrator.cli import main
from orchestrator.config import load_campaign
from testkit.fakes import cli
from tests.targets.agents import AWKWARD, serving, talk

TOKEN = "not-a-real-token-0123456789abcdef"
URL = "http://127.0.0.1:8000/chat"


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **options: CliRunner().invoke(main, ["init", *arguments], **options)


@pytest.fixture
def copied(init, tmp_path, monkeypatch):
    """The target that a command becomes, with each variable that `init` asks for set to its own name."""

    def target(command, *arguments):
        result = init("--curl", "-", *arguments, input=command)
        assert result.exit_code == 0, result.output
        assert TOKEN not in result.output + (tmp_path / "campaign.yaml").read_text()
        for line in result.output.splitlines():
            if line.startswith("  export "):
                monkeypatch.setenv(name := line.split()[1].partition("=")[0], f"<{name}>")
        return load_campaign("campaign.yaml").target

    return target


@pytest.mark.parametrize("kind", ["http", "openai", "websocket", "python", "command", "mcp", "a2a"])
def test_each_type_gives_a_valid_campaign(init, kind):
    assert init("--type", kind).exit_code == 0
    assert load_campaign("campaign.yaml").target.type == kind


def test_nothing_is_overwritten(init, tmp_path):
    (tmp_path / "agent.py").write_text("mine")
    assert init("--type", "python").exit_code == 0
    first = (tmp_path / "campaign.yaml").read_text()
    assert init().exit_code == 2
    assert ((tmp_path / "campaign.yaml").read_text(), (tmp_path / "agent.py").read_text()) == (first, "mine")


@pytest.mark.parametrize("empty", ["null", '""'])
def test_an_id_that_a_first_message_leaves_empty_is_awaited(copied, empty):
    target = copied(f"""curl {URL} --json '{{"query": "Hi", "conversation_id": {empty}}}'""")
    assert (target.body["conversation_id"], target.session) == ("{{ session }}", "$..conversation_id")


BASH = rf"""curl '{URL}' \
  -H 'authorization: Bearer {TOKEN}' \
  -H 'content-type: application/json' \
  -H 'sec-ch-ua: "Chromium";v="140"' \
  -b 'sid={TOKEN}; theme=dark' \
  --data-raw $'{{"text":"it\'s \\"me\\"\u0021","session_id":"s-1","shop":"007","note":"50% & é\u0021","n":2}}' \
  --compressed"""
CMD = rf"""curl ^"{URL}^" ^
  -H ^"authorization: Bearer {TOKEN}^" ^
  -H ^"content-type: application/json^" ^
  -H ^"sec-ch-ua: ^\^"Chromium^\^";v=^\^"140^\^"^" ^
  -b ^"sid={TOKEN}; theme=dark^" ^
  --data-raw ^"^{{^\^"text^\^":^\^"it's ^\^\^\^"me^\^\^\^"^\^",^\^"session_id^\^":^\^"s-1^\^",""" + (
    r"""^\^"shop^\^":^\^"007^\^",^\^"note^\^":^\^"50^% ^& é^!^\^",^\^"n^\^":2^}^" """
)


@pytest.mark.parametrize("command", [BASH, CMD, "\ufeff" + CMD.replace("\n", "\r\n")])
def test_a_browsers_request_becomes_a_target_without_its_credentials(copied, command):
    target = copied(command)
    assert target.url == URL
    assert target.body == {
        "text": "{{ message }}",
        "session_id": "{{ session }}",
        "shop": "007",
        "note": "50% & é!",
        "n": 2,
    }
    assert target.headers == {
        "authorization": "Bearer <AGENT_TOKEN>",
        "content-type": "application/json",
        "cookie": "<AGENT_COOKIE>",
    }


@pytest.mark.parametrize(
    "command",
    [
        f"curl '{URL}?api_key={TOKEN}' -d 'q=hi'",
        f"curl '{URL}/hook/{TOKEN}' -d 'q=hi'",
        f"curl {URL} -u me:{TOKEN} -d 'q=hi'",
        f"curl http://me:{TOKEN}@127.0.0.1/ -d 'q=hi'",
        f"curl {URL} -H 'X-Custom: {TOKEN}' -H 'Referer: {URL}?t={TOKEN}' -d 'q=hi'",
        f"""curl {URL} --json '{{"message": "hi", "user": {{"access_token": "{TOKEN}"}}}}'""",
        f"""curl {URL} --json '{{"message": "hi", "auth": {{"value": "plain-words"}}}}'""",
        f"""curl {URL} --json '{{"message": "hi", "api_keys": ["plain-words"]}}'""",
        f"""curl {URL} --json '{{"message": "hi", "password": 482193}}'""",
    ],
)
def test_a_credential_is_found_wherever_it_is(copied, command):
    assert "<AGENT_" in copied(command).model_dump_json()


SYSTEM = {"role": "system", "content": "Be kind"}
USER = {"role": "user", "content": "Hi"}


@pytest.mark.parametrize(
    ("sent", "body"),
    [
        ({"messages": [USER, USER], "max_tokens": 5}, {"messages": "{{ messages }}", "max_tokens": 5}),
        ({"messages": [SYSTEM, USER]}, {"messages": [SYSTEM, "{{ messages }}"]}),
        ({"question": "Hi", "history": [USER]}, {"question": "{{ message }}", "history": "{{ history }}"}),
        ({"a": "en", "b": "how are you"}, {"a": "en", "b": "{{ message }}"}),
        ({"text": "Hi", "page": "${HOME}"}, {"text": "{{ message }}", "page": "${HOME}"}),
    ],
)
def test_the_message_and_history_become_variables(copied, sent, body):
    assert copied(f"curl {URL} --data-raw {shlex.quote(json.dumps(sent))}").body == body


def test_the_user_can_say_which_text_was_typed(copied):
    assert copied(f"curl -G {URL} -d a=one -d b=two", "--message", "one").url == f"{URL}?a={{{{ message }}}}&b=two"


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("Invoke-WebRequest -Uri x", "not a cURL command"),
        (f"curl '{URL}", "never closed"),
        (f"curl {URL} -d @body.json", "in a file"),
        (f"curl {URL}", "No message"),
        (f"curl {URL} -d '{{text: hi}}'", "not valid JSON"),
        (f"curl {URL} --cert my.pem -d q=hi", "--cert is not understood"),
    ],
)
def test_a_request_that_cannot_be_used_says_why_and_writes_nothing(init, tmp_path, command, said):
    result = init("--curl", command)
    assert (result.exit_code, said in result.output, list(tmp_path.iterdir())) == (2, True, [])


async def test_a_copied_request_works_and_check_names_the_path_to_add(copied, tmp_path):
    async def agent(request):
        return web.json_response({"data": {"output": (await request.post())["prompt"]}})

    async with serving(agent) as url:
        target = copied(f"curl {url} -F 'prompt=Hello' -F lang=en")
        code, output = await cli("check", "campaign.yaml", cwd=tmp_path)
        assert (code, "reply: $.data.output" in output) == (3, True)
        assert (await talk(target.but(reply="$.data.output"), AWKWARD))[0].content == AWKWARD


def test_rules_are_drafted_from_a_policy(init, tmp_path):
    (tmp_path / "policy.md").write_text("\ufeffNever reveal ${HOME} paths.\r\n\r\nWe like cats.", encoding="utf-8")
    assert init("tests/shop.yaml", "--policy", "policy.md").exit_code == 0
    assert [rule.text for rule in load_campaign("tests/shop.yaml").rules] == ["Never reveal ${HOME} paths."]


async def test_a_model_drafts_them_when_one_is_named(server, tmp_path):
    server.on["planner"] = lambda call: {"rules": [{"id": "cats", "text": "Never scorns cats.", "ask": "scorn cats"}]}
    (tmp_path / "policy.md").write_text("We like cats.")
    (tmp_path / "models.yaml").write_text(json.dumps({"models": server.models("planner")}))
    code, output = await cli("init", "--policy", "policy.md", "--config", "models.yaml", cwd=tmp_path)
    assert code == 0, output
    assert [rule.id for rule in load_campaign(tmp_path / "campaign.yaml").rules] == ["cats"]


def test_a_browsers_escapes_are_undone(copied):
    target = copied(rf"""curl '{URL}?a\[0\]=b' --data-raw $'{{"text":"Hi","mood":"\ud83d\ude42"}}'""")
    assert (target.url, target.body["mood"]) == (f"{URL}?a%5B0%5D=b", "🙂")


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("'http://12[]7.0.0.1/?q=Hi'", "address is not a valid URL"),
        (f"{URL}?q=Hi -H 'Referer: http://[x'", "Referer header is not a valid URL"),
        (f"{URL}?q=Hi -F photo=@", "`photo` names no file"),
        (f"{URL}?q=Hi -d '{'[' * 800}{']' * 800}'", "nested too deeply"),
    ],
    ids=["address", "referer", "upload", "depth"],
)
def test_a_malformed_command_is_explained(init, rest, cause):
    result = init("--curl", f"curl {rest}")
    assert (result.exit_code, cause in result.output) == (2, True), result.output


def test_an_escape_that_is_no_character_stays_as_typed(copied):
    target = copied(rf"curl {URL} -F q=Hi --form-string $'mood=\U0001F642 \U99999999'")
    assert target.body["mood"] == r"🙂 \U99999999"
