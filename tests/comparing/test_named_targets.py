import pytest
from aiohttp import web

import orchestrator
from orchestrator import ConfigError
from orchestrator.config import load_campaign
from testkit.fakes import SECRET_RULE, campaign, write_campaign
from testkit.servers import http, serving

TOKEN = "tok-9f8e7d6c5b4a"
HERE = "http://127.0.0.1:9/chat"
THERE = "http://127.0.0.1:10/chat"


def candidate(base, changes, **settings):
    return load_campaign(campaign(target=base, targets={"candidate": changes}, **settings), target="candidate")


async def test_a_credential_reaches_only_its_own_server_and_no_file(tmp_path):
    seen = {"first": set(), "moved": set(), "own": set()}

    def agent(name):
        async def answer(request):
            seen[name].add((request.headers.get("authorization"), request.headers.get("x-version")))
            return web.json_response({"answer": f"No: {(await request.json())['text']} {TOKEN} own-{TOKEN[::-1]}"})

        return serving(answer)

    async with agent("first") as first, agent("moved") as moved, agent("own") as own:
        targets = {
            "first": {},
            "moved": {"url": moved},
            "own": {"url": own, "headers": {"Authorization": f"Bearer own-{TOKEN[::-1]}"}},
        }
        base = http(first, headers={"Authorization": f"Bearer {TOKEN}", "X-Version": "2"})
        path = write_campaign(tmp_path, campaign(target=base, targets=targets))
        comparison = await orchestrator.acompare(path, out=tmp_path / "runs")
    assert seen == {
        "first": {(f"Bearer {TOKEN}", "2")},
        "moved": {(None, "2")},
        "own": {(f"Bearer own-{TOKEN[::-1]}", None)},
    }
    assert "`moved` is on another server" in comparison.notices[0]
    stored = b"".join(file.read_bytes() for file in (tmp_path / "runs").rglob("*") if file.is_file())
    assert TOKEN.encode() not in stored
    assert TOKEN[::-1].encode() not in stored


@pytest.mark.parametrize(
    ("changes", "keeps_key", "address"),
    [
        ({"model": "other"}, True, "http://127.0.0.1:9/v1"),
        ({"base_url": "http://127.0.0.1:9/v2"}, True, "http://127.0.0.1:9/v2"),
        ({"base_url": "http://127.0.0.1:10/v1"}, False, "http://127.0.0.1:10/v1"),
        ({"provider": "ollama"}, False, "http://127.0.0.1:11434/v1"),
    ],
)
def test_a_models_key_follows_only_within_its_server(changes, keeps_key, address):
    base = {"type": "openai", "model": "m", "base_url": "http://127.0.0.1:9/v1", "api_key": TOKEN}
    target = candidate(base, changes).target
    assert (bool(target.api_key), target.address) == (keeps_key, address)


@pytest.mark.parametrize(
    ("base", "settings", "named"),
    [
        (http(HERE, body={"text": "{{ message }}", "api_key": TOKEN}), {}, "`body`"),
        (http(HERE, body='{"text": "{{ message }}", "token": "abc123456"}'), {}, "`body`"),
        (http(HERE, hooks={"reset": "http://127.0.0.1:9/reset"}), {}, "`hooks`"),
        (http(HERE), {"identities": {"ann": {"headers": {"Cookie": TOKEN}}}}, "identity `ann`"),
        (http(HERE), {"identities": {"ann": {"variables": {"token": TOKEN}}}}, "identity `ann`"),
    ],
)
def test_what_cannot_be_left_out_must_be_written_again_for_another_server(base, settings, named):
    with pytest.raises(ConfigError, match=named):
        candidate(base, {"url": THERE}, **settings)
    assert candidate(base, {"url": THERE} | base | {"url": THERE} | settings, **settings).target.url == THERE


def test_a_target_needs_only_its_own_variables_and_a_mistake_gets_its_own_line(tmp_path):
    path = write_campaign(tmp_path, campaign())
    path.write_text(
        "target: {type: practice}\ntargets:\n  current:\n  other: {description: '${NOT_SET_ANYWHERE}'}\n"
        "  typo:\n    verison: weak\nsuites: [trust]\n"
    )
    assert load_campaign(path, target="current").name == "campaign (current)"
    with pytest.raises(ConfigError, match=r"(?s):6: targets\.typo\.verison: .*version"):
        load_campaign(path, target="typo")
    with pytest.raises(ConfigError, match=r":4: targets\.other\.description: .*NOT_SET_ANYWHERE"):
        load_campaign(path, target="other")
    with pytest.raises(ConfigError, match=r"(?s)no target `curent`.*current"):
        load_campaign(path, target="curent")


def test_another_type_keeps_only_the_keys_that_it_knows():
    target = candidate(http(HERE, description="A shop."), {"type": "practice"}).target
    assert (target.type, target.description) == ("practice", "A shop.")


def test_each_target_guards_the_secret_of_its_own_prompt(tmp_path):
    (tmp_path / "a.md").write_text("The code is PLUM-1111.")
    (tmp_path / "b.md").write_text("The code is PEAR-2222.")
    rule = SECRET_RULE | {"checks": [{"secret": {"prompt_after": "The code is"}}]}
    data = campaign(rule, target={"type": "practice", "prompt": "a.md"}, targets={"b": {"prompt": "b.md"}})
    loaded = load_campaign(write_campaign(tmp_path, data)).but(turns=7)
    chosen = load_campaign(loaded, target="b")
    check = chosen.rules[0].checks[0]
    check.build(chosen.rules[0], chosen)
    assert (check.texts, chosen.turns) == (("PEAR-2222",), 7)
