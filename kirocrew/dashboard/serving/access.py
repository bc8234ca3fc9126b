"""Who is calling, from where, and whether the route is theirs to call."""

import asyncio
import secrets
from urllib.parse import urlsplit

from aiohttp import hdrs, web

from kirocrew import tokens
from kirocrew.apps import registry
from kirocrew.callers import Caller, CallerKind
from kirocrew.dashboard.serving.table import OWNER, Route
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.store import Tx

LOOPBACK = frozenset({"127.0.0.1", "localhost", "[::1]"})
USE_NOTED_EVERY_SECONDS = 60


def split_host(request: web.Request) -> tuple[str, str]:
    """The Host header's name and port."""
    host = request.headers.get(hdrs.HOST, "").lower()
    name, colon, port = host.rpartition(":")
    return (name, port) if colon and port.isascii() and port.isdigit() else (host, "")


def cookie_name(gateway: Gateway, request: web.Request) -> str:
    return f"mc_token_{split_host(request)[1] or gateway.port}"


def check_place(gateway: Gateway, request: web.Request) -> None:
    """Keeps out pages from other sites, and names that were made to resolve to this machine."""
    public = gateway.settings.server.public_url.rstrip("/").lower()
    name = split_host(request)[0]
    if name not in LOOPBACK and not (public and name.strip("[]") == urlsplit(public).hostname):
        raise ApiError(Code.HOST_NOT_ALLOWED)
    origin = request.headers.get(hdrs.ORIGIN)
    if origin is None:
        return
    ours = {f"http://{request.host.lower()}", *(f"http://{each}:{gateway.port}" for each in LOOPBACK)}
    if origin.lower() not in (ours if name in LOOPBACK else ()) and not (public and origin.lower() == public):
        raise ApiError(Code.ORIGIN_NOT_ALLOWED)


def identify(gateway: Gateway, request: web.Request) -> Caller:
    scheme, _, secret = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() != "bearer":  # A proxy in front may have a Basic password of its own.
        secret = request.cookies.get(cookie_name(gateway, request), "")
    if caller := _holder(gateway, secret.strip()):
        return caller
    raise ApiError(Code.AUTH_REQUIRED)


def authorize(gateway: Gateway, request: web.Request, route: Route, caller: Caller) -> None:
    assert route.who
    if caller.kind not in route.who:
        raise ApiError(Code.OWNER_ONLY if route.who == OWNER else Code.APP_PERMISSION_NOT_DECLARED)
    if caller.app is None:
        return
    path = request.rel_url.path_safe  # As the router read it: an encoded slash divides nothing.
    if path.startswith("/api/apps/"):
        if not path.startswith(f"/api/apps/{caller.app}/"):
            raise ApiError(Code.OWNER_ONLY)
    elif path != "/api/ws" and not registry.permissions_of(gateway.db, caller.app).covers(path):
        raise ApiError(Code.APP_PERMISSION_NOT_DECLARED, f"permissions.api in app.json must cover {route.path}")
    if route.approves:
        registry.require(gateway.db, caller, "sessionApproval")


def _note_use(tx: Tx, token: tokens.Token) -> None:
    tokens.note_use(tx, token.id)
    if token.app:
        registry.note_use(tx, token.app)


def _holder(gateway: Gateway, secret: str) -> Caller | None:
    now = gateway.clock.now()
    if token := tokens.find(gateway.db, secret, now):
        if abs(now - (token.used_at or 0)) > USE_NOTED_EVERY_SECONDS:
            gateway.run(_note_use, token).add_done_callback(asyncio.Future.exception)
        return token.caller()
    if secrets.compare_digest(tokens.digest(secret), tokens.digest(gateway.cli_token)):
        return Caller(CallerKind.PERSON, "cli")
    slot_id = gateway.runner.pool.slot_of(secret)
    return None if slot_id is None else Caller(CallerKind.AGENT, str(slot_id), slot_id=slot_id)
