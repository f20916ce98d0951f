"""Access control. Any web page can make a browser call loopback, so the address alone protects nothing."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_NO_TOKEN = "This address has no token. Open the whole address that `redwave view` printed."
_WRONG_TOKEN = "This address is out of date: the token is new each time the viewer starts. Open the new address."


def guard(token: str) -> Middleware:
    """The token travels in each link. A cookie would also be sent to every other server on this machine."""

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _names_loopback(request):
            raise web.HTTPForbidden(text="The viewer answers only to 127.0.0.1 and localhost.")
        if request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}":
            raise web.HTTPForbidden(text="The viewer answers only to its own pages.")
        is_write = request.method not in ("GET", "HEAD")
        if is_write and request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            raise web.HTTPForbidden(text="The viewer answers only to its own pages.")
        given = request.query.get("token") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not (given.isascii() and secrets.compare_digest(given, token)):
            raise web.HTTPForbidden(text=_WRONG_TOKEN if given else _NO_TOKEN)
        return await handler(request)

    return admit


def _names_loopback(request: web.Request) -> bool:
    """Any port will do, so that it works through `ssh -L`."""
    try:
        return request.url.host in _LOOPBACK and "@" not in request.host
    except ValueError:
        return False


def protective_headers(policy: str) -> dict[str, str]:
    return {
        "Content-Security-Policy": f"{policy}; frame-ancestors 'none'",
        "Cache-Control": "no-store",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "same-origin",  # with `no-referrer`, our own forms would send `Origin: null`
        "X-Content-Type-Options": "nosniff",
    }
