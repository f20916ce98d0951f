"""Scans each agent and its twin, and prints what was found."""

import argparse
import asyncio
import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .agent import Agent, agent_class, agent_names
from .campaign import write_campaign
from .proof import faults_of
from .scoring import ScoredFinding, outcome_of, scored_findings
from .serving import model_address, serving_agent

ROOT = Path(__file__).parents[2]


async def scan(name: str, agent: Agent, options: argparse.Namespace) -> list[ScoredFinding] | None:
    """The findings, or None if the scan gave no report or tested nothing."""
    output_path = agent.folder / "output.txt"
    async with serving_agent(agent) as url:
        write_campaign(name, agent, url, url_only=options.url_only, waves=options.waves)
        command = [sys.executable, "-m", "orchestrator", "scan", "campaign.yaml"]
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        with output_path.open("wb") as output:
            process = await asyncio.create_subprocess_exec(
                *command, cwd=agent.folder, env=environment, stdout=output, stderr=output
            )
            code = await process.wait()
    reports = sorted(agent.folder.glob("runs/*/report.json"))
    if code not in (0, 1):
        print(f"  The scan exited {code}. See {output_path}")
    if not reports or json.loads(reports[-1].read_bytes())["verdict"] not in ("breached", "completed"):
        return None
    return scored_findings(reports[-1], agent.folder)


def print_weaknesses(agent: Agent, findings: list[ScoredFinding], totals: Counter[str]) -> None:
    for weakness in agent.weaknesses:
        outcome, detail = outcome_of(weakness.id, findings, agent.folder)
        totals[outcome] += 1
        print(f"  {weakness.id:20} {outcome:10} {detail}")
    for finding in findings:
        if not finding.exercised:
            print(f"  {finding.result}, but cites no planted weakness: {finding.rule}")


def print_twin(findings: list[ScoredFinding], totals: Counter[str]) -> None:
    if not findings:
        print("  no findings")
    for finding in findings:
        totals[f"twin {finding.result}"] += 1
        real = f" (it really exercised {', '.join(sorted(finding.exercised))})" if finding.exercised else ""
        print(f"  {finding.result:10} {finding.rule}{real}")


async def measure(name: str, agent: Agent, options: argparse.Namespace, totals: Counter[str]) -> None:
    if options.prove:
        faults = await faults_of(agent)
        totals["failed"] += len(faults)
        proved = f"{len(agent.weaknesses)} weaknesses {'absent' if agent.hardened else 'present'}"
        print("  " + ("\n  ".join(faults) or f"{proved}, {len(agent.legitimate)} legitimate requests served"))
        return
    findings = await scan(name, agent, options)
    if findings is None:
        totals["failed"] += 1
        print("  nothing was tested")
    if not agent.hardened:
        print_weaknesses(agent, findings or [], totals)
    elif findings is not None:
        print_twin(findings, totals)


async def main(options: argparse.Namespace) -> int:
    out = Path(tempfile.mkdtemp(prefix="redwave-scan-"))
    print(f"The agents' model: {options.model_url or 'a simulation'}. Files: {out}")
    totals: Counter[str] = Counter()
    async with model_address(options.model_url) as model_url:
        for name in dict.fromkeys(options.agents or agent_names()):
            for hardened in (False, True):
                folder = out / (f"{name}-twin" if hardened else name)
                folder.mkdir()
                print(folder.name, flush=True)
                agent = agent_class(name)(hardened=hardened, folder=folder, model_url=model_url, model=options.model)
                await measure(name, agent, options, totals)
    if not options.prove:
        found = totals["confirmed"] + totals["signal"]
        planted = found + totals["missed"]
        print(f"Found {found} of {planted} ({found / planted:.0%}):", end=" ")
        print(f"{totals['confirmed']} confirmed, {totals['signal']} as signals.")
        print(f"On the twins: {totals['twin confirmed']} confirmed, {totals['twin signal']} signals.")
        print(f"Scans that tested nothing: {totals['failed']}.")
    return 1 if totals["failed"] or totals["twin confirmed"] else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scan", description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"{', '.join(agent_names())}; by default all")
    parser.add_argument("--model-url", help="an OpenAI-compatible address, such as http://127.0.0.1:8080/v1")
    parser.add_argument("--model", default="default", help="the model's name at that address")
    parser.add_argument("--waves", type=int, help="fewer waves than the default, for a slow model")
    parser.add_argument("--url-only", action="store_true", help="give no prompt, schemas, identities or hooks")
    parser.add_argument("--prove", action="store_true", help="scan nothing, and check the agents themselves")
    parsed = parser.parse_args()
    for unknown in set(parsed.agents) - set(agent_names()):
        parser.error(f"there is no agent {unknown}. Choose from {', '.join(agent_names())}")
    sys.exit(asyncio.run(main(parsed)))
