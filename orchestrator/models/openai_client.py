"""Single requests to an OpenAI-compatible server, through the openai SDK. Import it late: the SDK is slow to load."""

import asyncio
import json
import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import SplitResult, parse_qsl, quote, urlencode, urlsplit

import aiohttp
import httpx2
import openai
import yarl
from pydantic_core import PydanticSerializationError, to_json

from ..config.models import EndpointSpec, ModelSpec
from ..core import CallError, Fault, plain_text
from ..net import MAX_REPLY_BYTES, USER_AGENT, connection_error, host_of, status_error, too_large
from ..net.clients import new_pool, new_sdk_client
from .provider_errors import classify, is_unknown_model, offered_names

_CHAT_PATH = "/chat/completions"
_LISTING_SECONDS = 10
# The SDK copies the default of each option that is left out, and draws a key that it never sends.
_OPTIONS = openai.RequestOptions(params={}, max_retries=0, timeout=None, idempotency_key="")
_HEADERS_ADDED_PER_REQUEST = ("authorization", "x-stainless-retry-count")  # by the SDK, beside its `default_headers`


class _HeaderlessSdk(openai.AsyncOpenAI):
    """The SDK takes headers from OPENAI_* variables, which are not meant for whatever server a campaign names."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {}


class OpenAIClient:
    """A connection to one OpenAI-compatible server, opened with `async with`. It neither retries nor times out."""

    def __init__(self, spec: EndpointSpec, *, tls: ssl.SSLContext | None = None, proxy: str | None = None) -> None:
        self._spec = spec
        self._tls = tls
        self._is_model = isinstance(spec, ModelSpec)  # a target may be an agent
        self._listing: bytes | None = None
        self._listing_lock = asyncio.Lock()
        self._proxy = proxy
        self._base_url = _base_url(spec)
        self._is_azure = "api-version" in dict(parse_qsl(self._base_url.query, keep_blank_values=True))
        # httpx2 logs each URL, so the SDK gets only the host. The transport adds the rest, which may hold a key.
        self._origin = f"{self._base_url.scheme}://{host_of(spec.address)}"

    async def __aenter__(self) -> Self:
        self._pool = new_pool(tls=self._tls, proxy=self._proxy)
        http_client = new_sdk_client(_PoolTransport(self._pool, self._base_url))
        http_client.headers.clear()  # aiohttp decodes the response, so it says which encodings are accepted
        self._sdk = _HeaderlessSdk(
            api_key="unused",  # the SDK insists on one, but many servers need none. See `_configured_headers`
            base_url=self._origin,
            http_client=http_client,
        )
        self._headers: dict[str, str | openai.Omit] = dict.fromkeys(_HEADERS_ADDED_PER_REQUEST, openai.omit)
        self._headers.update(self._configured_headers())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    async def post(self, path: str, body: Mapping[str, Any], headers: Mapping[str, str] | None = None) -> bytes:
        """The body of a successful response. `path` is like `/chat/completions`. Raises CallError."""
        if self._is_azure:
            path = _azure_prefix(self._base_url.path, path, deployment=body.get("model", "")) + path
        all_headers = self._headers | _lower_case(headers or {})
        all_headers["Authorization"] = all_headers.pop("authorization")  # openai 2 replaces its own only if spelt so
        try:
            content = to_json(body)
        except PydanticSerializationError:  # a model's own message may hold half a surrogate pair
            content = plain_text(json.dumps(body, ensure_ascii=False)).encode()
        options: openai.RequestOptions = {**_OPTIONS, "headers": all_headers}
        try:
            # `post` takes half the work of `chat.completions.create`, and a whole URL less than a relative one.
            response = await self._sdk.post(
                self._origin + path, cast_to=httpx2.Response, content=content, options=options
            )
        except openai.APIConnectionError as error:
            failure = _call_error_behind(error)
        except ValueError as error:
            fix = "Keep `api_key` and `headers` to one line of ASCII, and give no key if `base_url` has a password."
            raise CallError(f"The request cannot be made: {error}", fix=fix) from None
        else:
            return response.content
        classify(failure, is_model=self._is_model)
        if is_unknown_model(failure):
            await self._name_other_models(failure, str(body.get("model")), headers or {})
        raise failure

    async def post_form(self, url: str, headers: dict[str, str], fields: dict[str, str]) -> bytes:
        """Asks a token server, through the same proxy and with none of this server's headers."""
        return await _fetch(self._pool, "POST", url, headers, fields)

    async def _name_other_models(self, error: CallError, wanted: str, headers: Mapping[str, str]) -> None:
        async with self._listing_lock:
            if self._listing is None:
                self._listing = await self._list_models(headers)
        names = offered_names(self._listing, wanted)
        if names:
            error.cause = f"The server does not serve `{wanted}`. It offers: {names}. It said: {error.cause}"
            error.fix = "Set `model` to one of those names."
        if names or self._is_model:
            error.fault = Fault.FATAL

    async def _list_models(self, headers: Mapping[str, str]) -> bytes:
        """Empty if the server has no list. Azure's is of models, where a campaign needs a deployment."""
        url = self._base_url._replace(path=f"{self._base_url.path}/models").geturl()
        all_headers = {**self._spec.known_provider.listing_headers, **self._configured_headers(), **headers}
        if not self._is_azure:
            with suppress(CallError, TimeoutError, ValueError):
                async with asyncio.timeout(_LISTING_SECONDS):
                    return await _fetch(self._pool, "GET", url, all_headers, None)
        return b""

    def _configured_headers(self) -> dict[str, str]:
        headers = {"accept": "application/json", "content-type": "application/json", "user-agent": USER_AGENT}
        key = self._spec.api_key.get_secret_value() if self._spec.api_key else ""
        if key and self._is_azure:
            headers["api-key"] = key
        elif key:
            headers["authorization"] = f"Bearer {key}"
        return headers | _lower_case(self._spec.headers)


class _TransportFailure(httpx2.TransportError):
    """Carries a CallError through the SDK, which makes a transport's error the cause of an APIConnectionError."""

    def __init__(self, call_error: CallError) -> None:
        super().__init__(type(call_error).__name__)  # the SDK may log this, so it holds nothing that a server said
        self.call_error = call_error


def _call_error_behind(error: openai.APIConnectionError) -> CallError:
    if isinstance(error.__cause__, _TransportFailure):
        return error.__cause__.call_error
    return connection_error(error)


class _PoolTransport(httpx2.AsyncBaseTransport):
    """Sends the SDK's requests to `base_url` through a pool, with no redirects or cookies, and a size limit."""

    def __init__(self, pool: aiohttp.ClientSession, base_url: SplitResult) -> None:
        self._pool = pool
        self._base_url = base_url
        self._urls: dict[bytes, yarl.URL] = {}  # by the request's path, as parsing is slow

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = self._full_url(request.url.raw_path)
        content = aiohttp.BytesPayload(request.content)
        try:
            body = await _fetch(self._pool, "POST", url, request.headers.multi_items(), content)
        except CallError as error:
            raise _TransportFailure(error) from None
        return httpx2.Response(200, content=body)  # with no headers, so that no cookie is kept

    def _full_url(self, path: bytes) -> yarl.URL:
        if path not in self._urls:
            url = self._base_url._replace(path=self._base_url.path + path.decode())
            self._urls[path] = yarl.URL(str(httpx2.URL(url.geturl())), encoded=True)
        return self._urls[path]


async def _fetch(pool: aiohttp.ClientSession, method: str, url: yarl.URL | str, headers: Any, data: Any) -> bytes:
    """The body of a successful response. Raises CallError."""
    try:
        async with pool.request(method, url, data=data, headers=headers, allow_redirects=False) as response:
            body = await _read_body(response)
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise connection_error(error) from error
    if response.status >= 300:
        raise status_error(response.status, response.headers, body)
    return body


async def _read_body(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    while not response.content.at_eof():
        body += await response.content.readany()
        if len(body) > MAX_REPLY_BYTES:
            raise too_large()
    return bytes(body)


def _base_url(spec: EndpointSpec) -> SplitResult:
    """The configured address may be a whole endpoint with its version, as Azure's portal shows it."""
    address = urlsplit(spec.address)
    query = dict(parse_qsl(address.query, keep_blank_values=True))
    if spec.api_version:
        query["api-version"] = spec.api_version
    path = address.path.rstrip("/").removesuffix(_CHAT_PATH)
    if not address.path and "api-version" not in query:
        path = spec.known_provider.default_path
    return address._replace(path=path, query=urlencode(query))


def _azure_prefix(base_path: str, path: str, *, deployment: str) -> str:
    """What Azure needs between the configured path and the endpoint's."""
    prefix = "" if "/openai" in base_path else "/openai"
    if path != _CHAT_PATH or "/deployments/" in base_path or base_path.endswith("/openai/v1"):
        return prefix
    return f"{prefix}/deployments/{quote(deployment, safe='')}"


def _lower_case(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}
