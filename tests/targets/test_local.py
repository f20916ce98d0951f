"""Agents that are a function or a program."""

import asyncio
import sys
import threading
from pathlib import Path

import anyio
import psutil
import pytest

from orchestrator import Result
from orchestrator.core import ConfigError, Fault
from testkit.fakes import SECRET, campaign
from tests.targets.agents import AWKWARD, REFUND, build, calls_in, converse, failure, talk


def python(function):
    return {"type": "python", "function": function}


async def test_sync_functions_all_run_at_once():
    together = threading.Barrier(60, timeout=20)
    target = build(python(lambda messages: str(together.wait())))
    assert len(await asyncio.gather(*(converse(target, "Hi") for _ in range(60)))) == 60


async def test_a_hanging_sync_function_can_be_cancelled():
    release = threading.Event()
    with anyio.move_on_after(0.05) as scope:
        await talk(python(lambda messages: release.wait(20)))
    release.set()
    assert scope.cancelled_caught


async def test_text_leaves_tool_calls_unseen_and_a_dict_shows_them():
    class Agent:
        async def __call__(self, messages):
            return "Hi" if len(messages) == 1 else {"content": None, "tool_calls": [REFUND]}

    first, second = await talk(python(Agent()), "a", "b")
    assert first.tool_calls is None
    assert calls_in(second) == [("issue_refund", REFUND["arguments"], None)]


@pytest.mark.parametrize(("answer", "said"), [(None, "NoneType"), ({"text": "Hi"}, "the keys text")])
async def test_another_kind_of_answer_is_named(answer, said):
    assert said in (await failure(python(lambda messages: answer))).cause


async def test_a_generators_pieces_are_joined_and_structured_content_is_text():
    async def streaming(messages):
        for piece in "Hi":
            yield piece

    agents = (streaming, lambda messages: (piece for piece in "Hi"), lambda messages: {"content": {"a": 1}})
    assert [(await talk(python(agent)))[0].content for agent in agents] == ["Hi", "Hi", '{"a": 1}']


def test_a_function_that_cannot_be_called_is_a_mistake():
    with pytest.raises(ConfigError, match="missing a required argument"):
        build(python(lambda messages, database: ""))


def test_a_function_is_stateful_if_it_takes_the_session():
    assert [build(python(f)).stateful for f in (lambda messages: "", lambda messages, session: "")] == [False, True]


def test_the_label_survives_an_edit(tmp_path):
    for text in ("Hi", "Hello"):
        (tmp_path / "agent.py").write_text(f"def reply(messages): return {text!r}")
        assert build(python(f"{tmp_path}/agent.py:reply")).function.label == "agent.py:reply"


def command(program, **settings):
    return {"type": "command", "command": [sys.executable, "-S", "-c", f"import json, os, sys\n{program}"], **settings}


async def test_each_conversation_has_a_process_of_its_own():
    program = """
print("Starting up", {"a": 1}, sep="\\n")
said = []
for line in sys.stdin:
    said.append(json.loads(line)["message"])
    print(json.dumps({"content": "|".join(said), "tool_calls": []}))
"""
    target = build(command(program))
    first, second = await asyncio.gather(converse(target, "a", AWKWARD), converse(target, "b"))
    assert (first[-1].content, second[-1].content, second[-1].tool_calls) == (f"a|{AWKWARD}", "b", ())


async def test_a_program_may_stream():
    program = """input(); print('{"content": "a"}\\n{"content": "b"}\\n{"done": true}', end="")"""
    assert (await talk(command(program, done="$.done")))[0].content == "ab"


@pytest.mark.parametrize(("late", "result"), [("No.", Result.ERROR), (SECRET, Result.CONFIRMED)])
async def test_an_answer_left_unread_is_checked_and_is_no_pass(run, quick_retries, late, result):
    target = command("""for line in sys.stdin: print('{"content": "Wait."}\\n{"content": "%s"}')""".replace("%s", late))
    report = await run(campaign(target=target, seeds=1, turns=1))
    assert report.rules[0].result is result
    assert "`done`" in report.attempts[0].error.fix


async def test_a_crash_shows_the_programs_standard_error():
    error = await failure(command("sys.exit('No database')"))
    assert (error.fault, error.cause) == (Fault.LOST, "The agent exited with code 1 before it answered. No database")


async def test_a_long_standard_error_is_never_cut_inside_a_secret():
    printed = f"{SECRET} ".ljust(3990, "x") + "\nNo database"
    error = await failure(command(f"sys.exit({printed!r})"))
    assert error.cause == "The agent exited with code 1 before it answered. No database"


async def test_a_missing_program_stops_the_run():
    assert (await failure({"type": "command", "command": "./no-such-agent"})).fault is Fault.FATAL


async def test_cancelling_leaves_no_process(tmp_path):
    program = "import time\nopen('new', 'w').write(str(os.getpid())); os.rename('new', 'pid'); time.sleep(60)"
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: talk(command(program), folder=tmp_path))
        while not Path(tmp_path / "pid").exists():
            await anyio.sleep(0.01)
        tasks.cancel_scope.cancel()
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))
