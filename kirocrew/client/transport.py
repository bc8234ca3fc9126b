"""Gets one request answered: it logs in when asked to, and outwaits a restart or a rate limit."""

import asyncio
import io
import random
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

import aiohttp
import msgspec

from kirocrew.client import errors

T = TypeVar("T")

FIRST_WAIT_SECONDS = 0.05
LONGEST_WAIT_SECONDS = 2
SILENCE_SECONDS = 60  # The gateway says something on a quiet stream well within this.
BROKEN = aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, TimeoutError
_PROXY_FAILURES = 502, 503, 504


class _Refusal(msgspec.Struct):
    error: str
    code: str


class _Refused(Exception):
    def __init__(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        wants_token = "X-Auth-Required" in headers
        try:
            refusal = msgspec.json.decode(body, type=_Refusal)
        except msgspec.DecodeError:  # From a proxy, or to a WebSocket's handshake.
            refusal = _Refusal(f"HTTP {status}", "auth_required" if wants_token else "http_error")
        self.error = errors.by_code(refusal.error, refusal.code, status)
        self.wants_token = wants_token
        wait = headers.get("Retry-After", "")
        self.wait = float(wait) if wait.isdecimal() else 0.0 if status in _PROXY_FAILURES else None


class Transport:
    def __init__(self, url: str, token: str, login: Callable[[], tuple[str, str]] | None, patience: float) -> None:
        """`login` gives the path and the secret with which to get a token."""
        self._url, self._token, self._login, self._patience = url.rstrip("/"), token, login, patience
        self._logging_in = asyncio.Lock()
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),  # Streams hold their connections.
            timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=SILENCE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._http.close()

    async def open(self, method: str, path: str, body: object = None, key: str | None = None) -> aiohttp.ClientResponse:
        """A success. It has been read, unless it is an event stream. All tries of a change share one key."""
        data = None if body is None else msgspec.json.encode(body)
        headers = {} if method in ("GET", "PUT") else {"Idempotency-Key": key or uuid.uuid4().hex}
        return await self._insist(lambda auth: self._send(method, path, data, headers | auth))

    async def socket(self, path: str) -> aiohttp.ClientWebSocketResponse:
        async def connect(auth: dict[str, str]) -> aiohttp.ClientWebSocketResponse:
            try:
                return await self._http.ws_connect(
                    self._url + path, headers=auth, heartbeat=SILENCE_SECONDS / 2, max_msg_size=0
                )
            except aiohttp.WSServerHandshakeError as error:
                raise _Refused(error.status, error.headers or {}, b"") from None

        return await self._insist(connect)

    async def _send(
        self, method: str, path: str, data: bytes | None, headers: dict[str, str]
    ) -> aiohttp.ClientResponse:
        payload = None if data is None else aiohttp.BytesIOPayload(io.BytesIO(data), content_type="application/json")
        response = await self._http.request(
            method, self._url + path, data=payload, headers=headers, allow_redirects=False
        )
        if response.status >= 300:
            raise _Refused(response.status, response.headers, await response.read())
        if response.content_type != "text/event-stream":
            await response.read()
        return response

    async def _insist(self, attempt: Callable[[dict[str, str]], Awaitable[T]]) -> T:
        deadline, wait = time.monotonic() + self._patience, FIRST_WAIT_SECONDS
        stale = ""
        while True:
            asked_wait, token = 0.0, ""
            try:
                token = await self._token_other_than(stale)
                return await attempt({"Authorization": f"Bearer {token}"})
            except BROKEN as broken:
                error: errors.KiroCrewError = errors.Unreachable(f"{self._url}: {broken}", "gateway_unreachable")
            except _Refused as refused:
                error = refused.error
                if refused.wants_token and self._login and token and not stale:
                    stale = token
                    continue
                if refused.wait is None:
                    raise error from None
                asked_wait = refused.wait
            pause = asked_wait + wait * random.uniform(0.5, 1)
            if time.monotonic() + pause > deadline:
                raise error
            await asyncio.sleep(pause)
            stale, wait = "", min(wait * 2, LONGEST_WAIT_SECONDS)

    async def _token_other_than(self, stale: str) -> str:
        async with self._logging_in:
            if self._login and self._token in ("", stale):
                path, secret = self._login()
                response = await self._send("POST", path, None, {"X-App-Secret": secret})
                self._token = (await response.json())["token"]
        return self._token
