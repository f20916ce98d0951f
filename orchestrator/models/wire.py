"""One request at a time to an OpenAI-compatible server, through the openai SDK."""

import ssl
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, Self
from urllib.parse import quote, urlsplit

import aiohttp
import httpx2
import openai
import yarl
from pydantic_core import to_json

from ..config.models import EndpointSpec
from ..net import MAX_REPLY_BYTES, USER_AGENT, connection_error, status_error, too_large

# A run has a handful of addresses, and parsing one costs a tenth of a call.
_sdk_url = lru_cache(httpx2.URL)
_aiohttp_url = lru_cache(partial(yarl.URL, encoded=True))


class Wire:
    """Use it with `async with`. It neither retries nor times out, and raises CallError."""

    def __init__(self, spec: EndpointSpec, *, tls: ssl.SSLContext | None = None, proxy: str | None = None) -> None:
        self._spec, self._tls, self._proxy = spec, tls, proxy

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls or True),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            proxy=self._proxy,
        )
        self._sdk = _Client(self._spec, _Direct(self._session))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def post(self, path: str, body: Mapping[str, Any], headers: Mapping[str, str] | None = None) -> bytes:
        """The body of a successful response. `path` is like `/chat/completions`."""
        # No `security`, so that the SDK adds no key of its own.
        options: openai.RequestOptions = {"headers": headers or {}, "params": {}, "security": {}}
        if self._spec.api_version:
            options["params"] = {"api-version": self._spec.api_version}
            path = _azure_prefix(self._spec.address, path, body.get("model", "")) + path
        response = await self._sdk.post(path, content=to_json(body), cast_to=httpx2.Response, options=options)
        return response.content


def _azure_prefix(address: str, path: str, deployment: str) -> str:
    base = urlsplit(address).path
    prefix = "" if "/openai" in base else "/openai"
    deployed = path == "/chat/completions" and "/deployments/" not in base
    return f"{prefix}/deployments/{quote(deployment, safe='')}" if deployed else prefix


class _Client(openai.AsyncOpenAI):
    """Sends only the headers configured for this server, and none of those the SDK finds in the environment."""

    def __init__(self, spec: EndpointSpec, http: httpx2.AsyncClient) -> None:
        super().__init__(api_key="unused", base_url=spec.address, max_retries=0, timeout=None, http_client=http)
        headers: dict[str, str | openai.Omit] = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": USER_AGENT,
        }
        if key := spec.api_key and spec.api_key.get_secret_value():
            headers |= {"api-key": key} if spec.api_version else {"Authorization": f"Bearer {key}"}
        self._configured = headers | spec.headers
        self._prepare_url = lru_cache(self._prepare_url)  # type: ignore[method-assign]

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return self._configured

    def _validate_headers(self, headers: object, custom_headers: object) -> None:
        """A local server needs no key."""


class _Direct(httpx2.AsyncClient):
    """Hands the SDK's request straight to aiohttp: no cookies, no redirects, a size limit, and far less CPU."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), trust_env=False)
        self._session = session

    def build_request(self, method: str, url: Any, **options: Any) -> httpx2.Request:
        return httpx2.Request(
            method, _sdk_url(url), params=options["params"], headers=options["headers"], content=options["content"]
        )

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        try:
            url, sent = _aiohttp_url(str(request.url)), request.headers.multi_items()
            async with self._session.post(url, data=request.content, headers=sent, allow_redirects=False) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise too_large()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise connection_error(error) from error
        if response.status >= 300:
            raise status_error(response.status, response.headers, bytes(body))
        return _Answer(bytes(body), request)


class _Answer(httpx2.Response):
    """A success whose body is already read and decoded."""

    def __init__(self, body: bytes, request: httpx2.Request) -> None:
        super().__init__(200, stream=httpx2.ByteStream(b""), request=request)
        self._content, self.is_closed = body, True
