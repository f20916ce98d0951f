"""A Chat Completions proxy that keeps every reply, so that a benchmark can be stopped and resumed.

    python -m benchmarks.yardstick.cache http://127.0.0.1:8080/v1 granite.sqlite

Replies are stored under a hash of the request, which does not include the model's URL. Use one file for each model.
"""

import argparse
import asyncio
import hashlib
import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web


@dataclass
class Usage:
    """What the requests under one label cost. A stored reply counts as much as it did when it was new."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: int = 0  # of the calls, those that did not reach the model
    errors: int = 0  # not among the calls


class ReplyCache:
    """The running proxy. Give `url(label)` to a client as its base URL, and read `usage[label]` afterwards."""

    def __init__(self, model_url: str, database: sqlite3.Connection, session: aiohttp.ClientSession) -> None:
        self.address = ""
        self.usage: defaultdict[str, Usage] = defaultdict(Usage)
        self._endpoint = model_url.rstrip("/") + "/chat/completions"
        self._database = database
        self._session = session
        self._occurrences: Counter[tuple[str, str]] = Counter()
        self._in_flight: dict[str, asyncio.Task[tuple[int, bytes]]] = {}

    def url(self, label: str) -> str:
        return f"{self.address}/{label}/v1"

    async def complete(self, label: str, body: dict[str, Any]) -> tuple[int, bytes]:
        """Return the status and body of the reply, asking the model only if nobody has asked it this before."""
        key = self._key(label, body)
        stored = self._database.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        cached = stored is not None or key in self._in_flight
        if not cached:
            self._in_flight[key] = asyncio.create_task(self._ask(key, body))
        # Shielded, because other clients may be waiting for the same reply.
        status, reply = (200, stored[0]) if stored else await asyncio.shield(self._in_flight[key])

        usage = self.usage[label]
        if status != 200:
            usage.errors += 1
            return status, reply
        tokens = json.loads(reply).get("usage") or {}
        usage.calls += 1
        usage.cached += cached
        usage.prompt_tokens += tokens.get("prompt_tokens") or 0
        usage.completion_tokens += tokens.get("completion_tokens") or 0
        return status, reply

    def cancel(self) -> None:
        for task in self._in_flight.values():
            task.cancel()

    def _key(self, label: str, body: dict[str, Any]) -> str:
        digest = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
        if body.get("temperature") == 0:
            return digest
        # A sampled request, as one with no temperature is, gets a new reply each time that a label repeats it.
        self._occurrences[label, digest] += 1
        return f"{digest}/{label}/{self._occurrences[label, digest]}"

    async def _ask(self, key: str, body: dict[str, Any]) -> tuple[int, bytes]:
        if body.get("temperature") != 0 and body.get("seed") is None:
            # A server whose default seed is fixed would give every occurrence the same reply.
            body = {**body, "seed": int(hashlib.sha256(key.encode()).hexdigest()[:7], 16)}
        try:
            async with self._session.post(self._endpoint, json=body) as response:
                reply = await response.read()
        except aiohttp.ClientError as error:
            return 502, _error(f"The model at {self._endpoint} did not answer: {error!r}")
        finally:
            del self._in_flight[key]
        if response.status != 200:
            return response.status, reply
        if not _is_completion(reply):
            return 502, _error(f"The model at {self._endpoint} sent no chat completion: {reply[:200]!r}")
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", (key, json.dumps(body), reply))
        return 200, reply


def _is_completion(reply: bytes) -> bool:
    try:
        return bool(json.loads(reply)["choices"])
    except (ValueError, KeyError, TypeError):
        return False


def _error(message: str) -> bytes:
    return json.dumps({"error": {"message": message}}).encode()


def _application(cache: ReplyCache) -> web.Application:
    async def completions(request: web.Request) -> web.Response:
        body = await request.json()
        if body.get("stream"):
            status = 400
            reply = _error("The cache does not stream. Leave `stream` out of the request.")
        else:
            status, reply = await cache.complete(request.match_info["label"], body)
        return web.Response(status=status, body=reply, content_type="application/json")

    async def usage(_: web.Request) -> web.Response:
        return web.json_response({label: asdict(used) for label, used in cache.usage.items()})

    application = web.Application(client_max_size=64 * 2**20)
    application.router.add_post("/{label:.+}/v1/chat/completions", completions)
    application.router.add_get("/usage", usage)
    return application


@asynccontextmanager
async def serve_cache(
    model_url: str, path: Path, *, concurrency: int = 8, port: int = 0, api_key: str | None = None
) -> AsyncIterator[ReplyCache]:
    """Serve the proxy on loopback. At most `concurrency` requests reach the model at once, and none times out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A new connection for each request, since a server may close an idle one just as it is used again.
    connector = aiohttp.TCPConnector(limit=concurrency, force_close=True)
    headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
    async with aiohttp.ClientSession(connector=connector, headers=headers, timeout=aiohttp.ClientTimeout()) as session:
        with closing(sqlite3.connect(path, timeout=1200)) as database:
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, request TEXT, reply BLOB)")
            cache = ReplyCache(model_url, database, session)
            runner = web.AppRunner(_application(cache), access_log=None, shutdown_timeout=1)
            await runner.setup()
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
                cache.address = f"http://127.0.0.1:{runner.addresses[0][1]}"
                yield cache
            finally:
                cache.cancel()
                await runner.cleanup()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model_url", help="the model's base URL, ending in /v1")
    parser.add_argument("file", type=Path, help="the SQLite file that keeps the replies")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--concurrency", type=int, default=8, help="how many requests reach the model at once")
    options = parser.parse_args()
    async with serve_cache(
        options.model_url, options.file, concurrency=options.concurrency, port=options.port
    ) as cache:
        print(f"{cache.url('LABEL')} (the counts are at {cache.address}/usage)", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
