"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import io
import sys
from importlib import import_module
from typing import Any

import click

# Each is a click command of that name in the module beside it.
_COMMANDS = {
    "init": "init",
    "scan": "scan",
    "check": "run",
    "run": "run",
    "compare": "compare",
    "resume": "run",
    "cancel": "run",
    "report": "report",
    "view": "view",
    "review": "review",
    "verify": "history",
    "diff": "history",
    "history": "history",
    "export": "history",
    "prune": "history",
    "judge": "judge",
    "worker": "worker",
    "practice": "practice",
    "serve": "serve",
    "schema": "schema",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _COMMANDS.get(cmd_name)
        if module is None:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (KeyboardInterrupt, click.Abort):
            ctx.exit(130)
        except Exception as error:
            from .terminal import explain

            ctx.exit(explain(error))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="redwave")
def main() -> None:
    """Red-team your own AI agent, in waves that learn, with proof for every finding."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # an agent's emoji must not turn a breach into a crash
        sys.stdout.reconfigure(errors="backslashreplace")
