"""The `serve` command."""

import os
from pathlib import Path
from typing import Any

import click

_KEY_VARIABLE = "REDWAVE_SERVE_KEY"
_COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.argument("model")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, help="0 picks a free one.")
@click.option("--context", type=_COUNT, default=8192, help="Tokens for each request, prompt and reply together.")
@click.option(
    "--concurrency", "slots", type=click.IntRange(1, 256), default=1, help="Requests answered at once. Others wait."
)
@click.option("--threads", type=_COUNT, help="One for each core if left out.")
@click.option("--max-tokens", type=_COUNT, default=600, help="The longest reply, where a request sets no limit.")
@click.option("--temperature", type=click.FloatRange(min=0), help="For requests that state none.")
def serve(model: str, **options: Any) -> None:
    """Serve the embedded model on loopback, for your own agent.

    MODEL is a Hugging Face repository or a .gguf file. The key is $REDWAVE_SERVE_KEY, or else a random one.
    """
    import anyio

    _require_free_port(options["port"])
    if Path(model).is_file():
        model = str(Path(model).absolute())
    anyio.run(_serve_until_stopped, model, options)


def _require_free_port(port: int) -> None:
    """Checked first, since the download may take minutes."""
    import socket

    from ..core import ConfigError

    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise ConfigError(f"Port {port} cannot be used: {error.strerror}.", fix="Pick another with --port.") from error


async def _serve_until_stopped(model: str, options: dict[str, Any]) -> None:
    from ..core import ConfigError
    from ..models.embedded import server

    given_key = os.environ.get(_KEY_VARIABLE, "").strip()
    async with server.serve(model, api_key=given_key, **options) as endpoint:
        key = f"in ${_KEY_VARIABLE}" if given_key else endpoint.api_key
        click.echo(f"{model} is at {endpoint.base_url} (Ctrl-C stops it)\nIts key is {key}", err=True)
        exit_code = await endpoint.wait()
    fix = "Check that it fits in memory, or lower --context and --concurrency."
    raise ConfigError(f"The model's process ended with code {exit_code}.", fix=fix)
