"""The `worker` command, which runs conversations for a run on another machine."""

from pathlib import Path

import click

from .driver import drive, leave, tune_for_speed


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--concurrency",
    "--slots",
    "slots",
    type=click.IntRange(1),
    default=100,
    help="Conversations at once, for each file: 100.",
)
@click.option("--grace", type=click.FloatRange(0), default=20, help="Seconds to finish them in, when stopped: 20.")
@click.option("--target", "targets", multiple=True, metavar="NAME", help="Serve this one of `targets`. Repeatable.")
@click.option("-v", "--verbose", is_flag=True, help="Also log each job and each retry.")
def worker(files: tuple[Path, ...], slots: int, grace: float, targets: tuple[str, ...], verbose: bool) -> None:
    """Take these campaigns' attempts from Temporal."""
    tune_for_speed()
    import asyncio
    import logging
    from contextlib import AsyncExitStack

    from ..cluster import require_temporal
    from ..config import load_campaign

    campaigns = []
    for file in dict.fromkeys(files):
        campaigns += [load_campaign(file, target=name) for name in dict.fromkeys(targets or [None])]
    require_temporal()
    from ..cluster.worker import CampaignWorker

    workers = [CampaignWorker(campaign) for campaign in campaigns]
    logging.getLogger("redwave").addHandler(logging.StreamHandler())
    logging.getLogger("redwave").setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # a dropped job gets one line, not a trace
    stopped = asyncio.Event()
    loops: list[asyncio.AbstractEventLoop] = []  # has one once all are serving

    async def serve() -> None:
        async with AsyncExitStack() as stack:
            for campaign, served in zip(campaigns, workers, strict=True):
                await stack.enter_async_context(served.serving(slots=slots, grace=grace))
                where = f"`{served.connection.settings.task_queue}` at {served.connection.settings.address}"
                click.echo(f"Serving {campaign.document.name} on the task queue {where}.", err=True)
            loops.append(asyncio.get_running_loop())
            await stopped.wait()

    def stop() -> bool:
        """The first signal lets conversations finish. A second one does not wait."""
        if not loops:
            return False
        loops.pop().call_soon_threadsafe(stopped.set)
        return True

    drive(serve(), stop)
    leave(0)
