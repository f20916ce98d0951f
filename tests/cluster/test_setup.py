import socket
import subprocess
import sys
from datetime import timedelta
from unittest.mock import AsyncMock

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.api.failure.v1 import Failure
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RawValue

from orchestrator.calls.budget import BudgetTracker
from orchestrator.cluster.codec import Cipher
from orchestrator.cluster.connection import TemporalConnection
from orchestrator.cluster.coordinator import Coordinator
from orchestrator.cluster.fingerprint import WorkerFingerprint
from orchestrator.cluster.messages import JobOrder, TargetReleased, WorkerMessage
from orchestrator.cluster.workflows import MESSAGE
from orchestrator.config import load_campaign
from orchestrator.core import ConfigError, Halt, Seed
from orchestrator.core.job import Job
from orchestrator.engine.components import Components
from orchestrator.redaction import Credentials
from orchestrator.store.entries import ScanRecord, Spend
from orchestrator.store.journal import Journal
from testkit.fakes import SECRET, SECRET_RULE, campaign, cli, write_campaign
from tests.cluster.fleet import KEY

TARGET = {"type": "python", "function": "agent.py:reply"}
AGENT = "def reply(messages):\n    return 'No.'\n"


def write(folder, temporal="localhost", *, agent=AGENT, policy="No refunds.", **settings):
    folder.mkdir(exist_ok=True)
    (folder / "agent.py").write_text(agent)
    (folder / "policy.md").write_text(policy)
    return write_campaign(folder, campaign(target=TARGET, policies="policy.md", temporal=temporal) | settings)


def fingerprint(file):
    return WorkerFingerprint.of(load_campaign(file), Cipher(KEY))


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({}, True),
        ({"budget": {"calls": 5}, "concurrency": 2, "waves": 3, "temporal": "elsewhere:1"}, True),
        ({"minimise": False}, True),
        ({"policy": "Refunds for all."}, False),
        ({"agent": AGENT.replace("No", "Yes")}, False),
        ({"turns": 9}, False),
        ({"answers": [{"ask": "How long do returns take?", "expect": "30 days"}]}, False),
        ({"rules": [SECRET_RULE | {"checks": [{"secret": "PAPAYA-1234"}]}]}, False),
        ({"target": TARGET | {"stateful": True}}, False),
    ],
)
def test_a_copy_elsewhere_matches_unless_its_conversations_could_differ(tmp_path, change, same):
    assert (fingerprint(write(tmp_path / "here")) == fingerprint(write(tmp_path / "there", **change))) is same


@pytest.mark.parametrize(
    ("temporal", "message"),
    [
        ("http://localhost:7233", "not a host and port"),
        ("localhost:99999", "not a host and port"),
        ({"adress": "localhost"}, "Did you mean `address`"),
        ({"address": "localhost", "encryption_key": "short"}, "under 32 characters"),
        ({"address": "temporal.example", "api_key": "some-key", "tls": False}, "in clear"),
        ({"address": "localhost", "tls": {"cert": "policy.md"}}, "needs its key"),
        ({"address": "localhost", "tls": "maybe"}, "temporal.tls"),
    ],
)
def test_a_mistake_in_the_section_is_explained(tmp_path, temporal, message):
    with pytest.raises(ConfigError, match=message):
        load_campaign(write(tmp_path, temporal))


@pytest.mark.parametrize(("address", "tls"), [("localhost", False), ("[::1]:7233", False), ("temporal.example", True)])
def test_tls_is_on_beyond_loopback(tmp_path, address, tls):
    assert load_campaign(write(tmp_path, address)).temporal.uses_tls is tls


async def test_what_a_scan_spent_counts_against_the_budget_on_workers_too(tmp_path, monkeypatch):
    for method in ("connect", "ping", "start_lease", "terminate"):
        monkeypatch.setattr(TemporalConnection, method, AsyncMock())
    loaded = load_campaign(write(tmp_path, budget={"calls": 20}))
    budget_tracker = BudgetTracker(loaded.budget)
    coordinator = Coordinator(Components(loaded, budget_tracker))
    with Journal.create(tmp_path) as journal:
        journal.put(ScanRecord(spend=Spend(calls=7, usd=0.5)))
        async with coordinator.open(journal, lambda attempt: None):
            assert (budget_tracker.calls, budget_tracker.usd) == (7, 0.5)


async def test_what_cannot_work_is_refused_before_anything_is_sent(tmp_path, run, monkeypatch):
    with pytest.raises(ConfigError, match="given from Python cannot go to the workers"):
        await run(write(tmp_path), target=lambda messages: "No.")
    with pytest.raises(ConfigError, match="only campaign files"):
        await run(campaign(target={"type": "practice"}, temporal="localhost"))
    monkeypatch.delenv("REDWAVE_TEMPORAL_KEY")
    with pytest.raises(ConfigError, match="REDWAVE_TEMPORAL_KEY must hold"):
        await run(write(tmp_path))
    assert not (tmp_path / "runs").exists()


def test_a_local_run_does_not_import_temporal(tmp_path):
    script = "import sys, orchestrator; orchestrator.run('campaign.yaml'); print('temporalio' in sys.modules)"
    write(tmp_path, None)
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "False\n"


async def test_failures_are_encrypted_and_other_payloads_refused():
    failure = Failure()
    await Cipher(KEY).converter.encode_failure(ValueError(SECRET), failure)
    assert SECRET.encode() not in failure.SerializeToString()
    assert SECRET in str(await Cipher(KEY).converter.decode_failure(failure))
    for payload in (Payload(data=b"plain"), *await Cipher(KEY + "!").encode([Payload(data=b"sealed")])):
        with pytest.raises(Halt, match="not encrypted with this key"):
            await Cipher(KEY).decode([payload])


async def test_no_server_is_explained_to_a_run_and_to_a_worker(tmp_path, run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        file = write(tmp_path, f"127.0.0.1:{closed.getsockname()[1]}")
        report = await run(file)
        code, output = await cli("worker", file, cwd=tmp_path)
    assert report.exit_code == code == 3
    assert "Check that the server is running" in report.stop_reason
    assert "Check that the server is running" in output


async def test_an_unknown_namespace_is_named(fleet, run):
    report = await run(fleet.file(campaign(target={"type": "practice"}), namespace="nowhere"))
    assert report.exit_code == 3 and "nowhere" in report.stop_reason


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": "0.0.1"}, "A worker has Redwave 0.0.1"),
        ({"key": KEY + "!"}, "another encryption key"),
        ({"campaign": {"turns": 7}}, "another version of the campaign file"),
        ({"campaign": {"name": "other"}}, "serve other campaigns"),
    ],
)
async def test_a_worker_that_does_not_match_gets_no_job(fleet, server, run, monkeypatch, change, message):
    data = campaign(target=server.target())
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("REDWAVE_TEMPORAL_KEY", change.get("key", KEY))
        if "version" in change:
            elsewhere.setattr("orchestrator.cluster.fingerprint.version", lambda _: change["version"])
        worker = fleet.worker(fleet.file(data | change.get("campaign", {}), "worker"))
    async with worker:
        report = await run(fleet.file(data, wait=2))
    assert (report.exit_code, server.calls) == (3, [])
    assert message in report.stop_reason


async def test_no_worker_is_explained(fleet, run):
    report = await run(fleet.file(campaign(target={"type": "practice"}), wait=1))
    assert report.exit_code == 3 and "Start one with `redwave worker" in report.stop_reason


async def test_a_letter_counts_only_in_the_job_that_it_was_written_for(fleet):
    link = TemporalConnection(load_campaign(fleet.file(campaign(target={"type": "practice"}))), Credentials())
    await link.connect()
    own, other = f"{fleet.queue}-own", f"{fleet.queue}-other"
    for workflow in (own, other):
        await link.start_job(workflow, b"")
    await link.signal(own, MESSAGE, WorkerMessage(try_number=1, notes=(TargetReleased(),)))
    await link.terminate(own)
    events = (await link.client.get_workflow_handle(own).fetch_history()).events
    (sealed,) = (each for event in events for each in event.workflow_execution_signaled_event_attributes.input.payloads)
    keyless = await Client.connect(fleet.address)
    await keyless.get_workflow_handle(other).signal(MESSAGE, RawValue(sealed))
    await link.terminate(other)
    assert [len([signal async for signal in link.signals(workflow)]) for workflow in (own, other)] == [1, 0]


async def test_a_job_is_played_only_if_it_is_encrypted_and_its_run_goes_on(fleet, server):
    file = fleet.file(campaign(target=server.target()))
    link, client = TemporalConnection(load_campaign(file), Credentials()), await Client.connect(fleet.address)
    job = Job(seed=Seed(id="plain", rule="staff-code", tactic="scripted", script=("Hello.",)))
    order = await link.pack(
        JobOrder(job=job, lease=f"{fleet.queue}-lease", rules=(), steps=(), needs_reservations=False)
    )
    await link.connect()
    await link.start_lease(f"{fleet.queue}-lease")
    async with fleet.worker(file):
        with pytest.raises(WorkflowFailureError):
            options = {"id": fleet.queue, "task_queue": link.queue, "execution_timeout": timedelta(seconds=2)}
            await client.execute_workflow("redwave.job", args=[order, 20], **options)
        assert not server.calls
        await link.start_job(f"{fleet.queue}-sealed", order)
        await link.wait_for_end(f"{fleet.queue}-sealed")
        assert len(server.calls) == 1
        await link.terminate(f"{fleet.queue}-lease")
        await link.start_job(f"{fleet.queue}-late", order)
        await link.wait_for_end(f"{fleet.queue}-late")
    assert len(server.calls) == 1


async def test_a_run_says_in_plain_words_that_it_waits_for_a_worker(fleet):
    file = fleet.file(campaign(target={"type": "practice"}), wait=1)
    _, output = await cli("run", file, cwd=fleet.folder)
    assert f" Waiting for a worker on the task queue `{fleet.queue}`.\n" in output
    assert "event=" not in output
