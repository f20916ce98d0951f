"""The viewer's web application and its routes."""

import asyncio
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from urllib.parse import parse_qsl, quote

from aiohttp import web
from aiohttp.typedefs import Handler

from ..core import ConfigError, RedwaveError
from ..reports.formats import FORMATS
from ..store.folder import request_cancel
from . import folder_pages, run_pages
from .guard import guard, protective_headers
from .site import Site

_SECONDS_BETWEEN_READS = 2
_LARGEST_FORM = 64 * 1024  # bytes
_FORM = "application/x-www-form-urlencoded"


def make_app(root: Path, token: str) -> web.Application:
    site = Site(root, token)

    def page(make: Callable[..., str]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            return _html(await asyncio.to_thread(make, site, request.query, **request.match_info))

        return handle

    async def version(request: web.Request) -> web.Response:
        folder = await asyncio.to_thread(site.snapshot)
        return web.Response(text=folder.version)

    async def download(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        format = FORMATS[request.match_info["format"]]
        body = await asyncio.to_thread(lambda: format.render(site.runs.report(site.find(name))))
        disposition = f"attachment; filename*=UTF-8''{quote(f'{name}-{format.file_name}', safe='')}"
        return web.Response(body=body, content_type=format.media_type, headers={"Content-Disposition": disposition})

    async def cancel(request: web.Request) -> web.Response:
        run = await asyncio.to_thread(site.find, request.match_info["name"])
        if run.live:
            request_cancel(run.folder)
        raise web.HTTPSeeOther(site.url("runs", run.name))

    async def review(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        id = request.match_info["id"]
        form = await _read_form(request)
        try:
            await asyncio.to_thread(run_pages.review, site, form, name, id)
        except ConfigError as error:
            return _html(await asyncio.to_thread(run_pages.finding, site, {}, name, id, form, error), 400)
        await asyncio.to_thread(site.read_ahead)  # other runs with this finding have changed too
        raise web.HTTPSeeOther(site.url("runs", name, "findings", id))

    @web.middleware
    async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPNotFound as error:
            return _html(await asyncio.to_thread(error_page, "Not found", error.text), 404)
        except (RedwaveError, OSError) as error:
            return _html(await asyncio.to_thread(error_page, "This cannot be shown", str(error)), 500)

    def error_page(title: str, message: str | None) -> str:
        return site.render("error.html", site.snapshot(), title=title, message=message)

    async def protect(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(protective_headers(site.policy))

    async def follow() -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_READS)
            await asyncio.to_thread(site.read_ahead)

    async def reading_ahead(app: web.Application) -> AsyncIterator[None]:
        await asyncio.to_thread(site.read_ahead)
        following = asyncio.create_task(follow())
        yield
        following.cancel()

    app = web.Application(middlewares=[guard(token), explain], client_max_size=_LARGEST_FORM)
    app.cleanup_ctx.append(reading_ahead)
    app.on_response_prepare.append(protect)
    app.add_routes(
        [
            web.get("/", page(folder_pages.home)),
            web.get("/version", version),
            web.get("/agents/{key}", page(folder_pages.agent)),
            web.get("/runs/{name}", page(run_pages.progress)),
            web.get("/runs/{name}/report", page(run_pages.report)),
            web.get("/runs/{name}/attempts", page(run_pages.attempts)),
            web.get("/runs/{name}/attempts/{id}", page(run_pages.attempt)),
            web.get("/runs/{name}/findings/{id}", page(run_pages.finding)),
            web.post("/runs/{name}/findings/{id}", review),
            web.get(f"/runs/{{name}}/download/{{format:{'|'.join(FORMATS)}}}", download),
            web.post("/runs/{name}/cancel", cancel),
        ]
    )
    return app


def _html(text: str, status: int = 200) -> web.Response:
    return web.Response(text=text, status=status, content_type="text/html")


async def _read_form(request: web.Request) -> dict[str, str]:
    """Only a plain form, in UTF-8 as the pages are. An upload would be written to a temporary file."""
    if request.content_type != _FORM:
        raise web.HTTPUnsupportedMediaType(text=f"Send the form as {_FORM}.")
    body = await request.read()
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
