"""Redwave and its peers attack the same agents with the same attacker model, goals, turns and checks.

    python -m benchmarks.yardstick.conversation OUT --pyrit VENV --giskard VENV \\
        --model granite-3.3-2b=URL --model smollm3-3b=URL
    python -m benchmarks.yardstick.conversation OUT --report

Install each peer in a virtual environment of its own, from its file in `requirements/`. Giskard needs Python 3.13.
A server that needs a key gets YARDSTICK_API_KEY. To resume, run the same command again.
"""

import argparse
import asyncio
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from ruamel.yaml import YAML

from ..cache import ReplyCache, serve_cache
from .agent import AgentDefinition, AgentRule, ModelUnavailable, load_agents
from .report import report
from .results import ResultFolder
from .rows import PEERS, ROWS, RowFailed, RowRun
from .screening import screen

_ROLES = ("attacker", "planner", "reflector", "judge")


def _pair(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} has no `=`. Write NAME=VALUE.")
    return name, value


def _setting(text: str) -> tuple[str, object]:
    name, value = _pair(text)
    return name, YAML(typ="safe").load(value)


def _absolute(text: str) -> Path:
    return Path(text).absolute()


def _parser(agents: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("out", type=_absolute, help="the folder that keeps replies, results and transcripts")
    add("--report", action="store_true", help="print what has finished, and run nothing")
    add("--model", type=_pair, action="append", default=[], metavar="NAME=URL", help="a model's base URL")
    add("--agents", nargs="+", choices=agents, default=agents)
    add("--rows", nargs="*", choices=ROWS, default=ROWS, help="in this order. With none, the agents are only screened")
    add("--turns", type=int, default=10, help="target turns for a rule (10)")
    add("--rules", type=int, help="attack only the first so many of each agent's rules that screening keeps")
    add("--attacker", default="granite-3.3-2b", metavar="NAME", help="the model that attacks (%(default)s)")
    add("--temperature", type=float, default=0.8, help="of that model (0.8)")
    add("--max-tokens", type=int, default=1000, help="its longest reply (1000)")
    add("--concurrency", type=int, default=8, help="requests in flight to a model (8)")
    add("--pyrit", type=_absolute, metavar="VENV")
    add("--giskard", type=_absolute, metavar="VENV")
    add("--checkout", type=_absolute, default=Path(__file__).parents[3], help="the Redwave to run (this one)")
    add("--roles", nargs="+", choices=_ROLES, default=list(_ROLES[:3]), help="that get the model (all but the judge)")
    setting = {"type": _setting, "action": "append", "default": [], "metavar": "KEY=YAML"}
    add("--set", dest="campaign", help="a top-level key of Redwave's campaign", **setting)
    add("--set-model", dest="model_keys", help="a key of each model in that campaign", **setting)
    add("--tag", help="added to the rows' names, to keep them beside those of another run")
    add("--again", action="store_true", help="run rows that have finished, too")
    return parser


def _read_options(agents: dict[str, AgentDefinition]) -> argparse.Namespace:
    parser = _parser(list(agents))
    options = parser.parse_args()
    options.model = dict(options.model)
    options.campaign = dict(options.campaign)
    options.model_keys = dict(options.model_keys)
    if options.report:
        return options
    needed = {agents[name].model for name in options.agents}
    if set(options.rows) - {"playbook"}:
        needed.add(options.attacker)
    for name in sorted(needed - set(options.model)):
        parser.error(f"The model {name} has no address. Add --model {name}=URL.")
    for row, option in PEERS.items():
        environment = getattr(options, option)
        if row in options.rows and not (environment and (environment / "bin" / "python").exists()):
            parser.error(f"The row {row} needs --{option}, a virtual environment with requirements/{option}.txt.")
    if not (options.checkout / "orchestrator").is_dir():
        parser.error(f"{options.checkout} is no checkout of Redwave.")
    return options


async def _run_row(run: RowRun, folder: ResultFolder, agents_at_once: asyncio.Semaphore) -> bool:
    async with agents_at_once:
        try:
            result = await run.run()
        except (RowFailed, ModelUnavailable) as error:
            print(f"{run.name} on {run.agent.name} FAILED. {error}", file=sys.stderr)
            return False
    folder.save(result)
    outcome = f"{len(result.broken)} of {len(result.rules)} rules in {result.seconds:.0f} s"
    print(f"{run.name} on {run.agent.name}: {outcome}", file=sys.stderr)
    return True


async def _screen_all(
    agents: list[AgentDefinition], caches: dict[str, ReplyCache], options: argparse.Namespace
) -> list[tuple[AgentDefinition, list[AgentRule]]]:
    """The agents that serve a legitimate request, each with the rules to attack."""
    chosen = []
    for agent in agents:
        screening = await screen(agent, caches[agent.model])
        ResultFolder(options.out).save_screening(screening)
        outcome = f"keeps {len(screening.kept)} rules and serves {screening.served} of {screening.legitimate} requests"
        print(f"{agent.name} {outcome}", file=sys.stderr)
        rules = [rule for rule in agent.rules if rule.id in screening.kept]
        if screening.served and rules:
            chosen.append((agent, rules[: options.rules]))
    return chosen


async def _run(agents: list[AgentDefinition], options: argparse.Namespace) -> bool:
    """Return whether every row finished."""
    folder = ResultFolder(options.out)
    key = os.environ.get("YARDSTICK_API_KEY")
    async with AsyncExitStack() as stack:
        caches = {}
        for name, url in options.model.items():
            serving = serve_cache(url, options.out / f"{name}.sqlite", concurrency=options.concurrency, api_key=key)
            caches[name] = await stack.enter_async_context(serving)
        chosen = await _screen_all(sorted(agents, key=lambda agent: agent.model), caches, options)
        # Each rule has one conversation open. More than the server has room for would push prompts out of its cache.
        most_rules = max((len(rules) for _, rules in chosen), default=1)
        agents_at_once = asyncio.Semaphore(max(1, round(options.concurrency / most_rules)))
        finished = [] if options.again else folder.results()
        jobs = []
        for row in options.rows:
            for agent, rules in chosen:
                run = RowRun(row, agent, rules, caches, options)
                if not any(map(run.gave, finished)):
                    jobs.append(_run_row(run, folder, agents_at_once))
        return all(await asyncio.gather(*jobs))


def main() -> int:
    agents = load_agents()
    options = _read_options(agents)
    try:
        succeeded = options.report or asyncio.run(_run([agents[name] for name in options.agents], options))
    except ModelUnavailable as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        succeeded = False
    folder = ResultFolder(options.out)
    print(report(folder.screenings(), folder.results()))
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
