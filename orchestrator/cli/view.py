"""The `view` command."""

import sys
from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any that is free.")
@click.option("--open/--no-open", "browse", default=None, help="Open a browser. Default: only from a terminal.")
def view(folder: Path | None, port: int, browse: bool | None) -> None:
    """Follow and read the runs in DIR (default: runs) in a browser."""
    import secrets
    import socket
    import threading
    import webbrowser
    from urllib.parse import quote

    from aiohttp import web

    from ..core import ConfigError
    from ..store.journal import FILE_NAME
    from ..viewer.server import make_app

    root = (folder or Path("runs")).resolve()
    page = ""
    if (root / FILE_NAME).is_file():
        page = f"runs/{quote(root.name)}"
        root = root.parent
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise ConfigError(f"Port {port} cannot be used: {error.strerror}.", fix="Leave out --port.") from error
    token = secrets.token_urlsafe(24)
    app = make_app(root, token)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/{page}?token={token}"
    if browse is None:
        browse = sys.stdout.isatty()

    async def announce(app: web.Application) -> None:
        """Runs once the folder has been read, so that the first page is as quick as the rest."""
        click.echo(address)
        waiting = "" if root.exists() else ", which does not exist yet"
        access = "Whoever has this address on this machine can read it and review findings."
        click.echo(f"Showing {root}{waiting}. {access} Ctrl-C stops.", err=True)
        if browse:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    app.on_startup.append(announce)
    web.run_app(app, sock=listener, print=None, access_log=None, shutdown_timeout=1)
