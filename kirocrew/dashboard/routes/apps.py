"""Registering apps, their logging in, and their config."""

import contextlib
from typing import Any

from msgspec import Struct

from kirocrew import tokens
from kirocrew.apps import (
    AppDisabled,
    AppEnabled,
    AppInstalled,
    AppRemoved,
    Manifest,
    Permissions,
    lifecycle,
    manifest,
    registry,
)
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import ANYONE, APPS, OWNER, Ok, route
from kirocrew.gateway import Gateway

SECRET_HEADER = "X-App-Secret"
MAX_CONFIG_BYTES = 256_000


class Consent(Struct):
    """`consent` grants an app that exists more than it had."""

    consent: bool = False


class AppView(Struct):
    """Times are in epoch seconds. `used_at` is true to the minute."""

    name: str
    version: str
    display_name: str
    description: str
    permissions: Permissions
    crons: list[dict[str, Any]]
    enabled: bool
    added_at: float
    used_at: float | None
    secret_file: str


class AppToken(Struct):
    """`expires_in` is in seconds."""

    token: str
    expires_in: int


def attach(gateway: Gateway) -> None:
    def clear_up(app: AppRemoved) -> None:
        gateway.feed.forget_app(app.name)
        if registry.find(gateway.db, app.name) is None:  # The same commit may have added it again.
            file = lifecycle.secret_file(gateway.home, app.name)
            file.unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # The app may keep files of its own there.
                file.parent.rmdir()

    gateway.events.subscribe(AppRemoved, clear_up)
    for change in AppInstalled, AppEnabled, AppDisabled, AppRemoved:
        gateway.events.subscribe(change, lambda _: gateway.feed.add("apps_changed", {}))


def view(gateway: Gateway, app: registry.App) -> AppView:
    declared = app.declared
    return AppView(
        name=app.name,
        version=declared.version,
        display_name=declared.display_name or app.name,
        description=declared.description,
        permissions=declared.permissions,
        crons=declared.crons,
        enabled=app.enabled,
        added_at=app.added_at,
        used_at=app.used_at,
        secret_file=str(lifecycle.secret_file(gateway.home, app.name)),
    )


def _name(call: Call) -> str:
    return call.request.match_info["name"]


@route("GET", "/api/apps", OWNER)
async def list_apps(call: Call) -> list[AppView]:
    """The registered apps, with their permissions and last use."""
    return [view(call.gateway, app) for app in registry.listed(call.db)]


@route("POST", "/api/apps", OWNER, max_body_bytes=manifest.MAX_BYTES)
async def add_app(call: Call, body: Manifest, query: Consent) -> AppView:
    """Registers an app.json and writes the app's secret file, or updates the app of that name."""
    await call.run(lifecycle.install, body, query.consent)
    return view(call.gateway, registry.get(call.db, body.name))


@route("DELETE", "/api/apps/{name}", OWNER)
async def remove_app(call: Call) -> Ok:
    """Removes an app with its secret, tokens, config and jobs. Its chats stay, for the owner alone."""
    await call.run(lifecycle.remove, _name(call))
    return Ok()


@route("POST", "/api/apps/{name}/disable", OWNER)
async def disable_app(call: Call) -> Ok:
    """Revokes an app's tokens, stops its working chats, and refuses its logins."""
    await call.run(lifecycle.disable, _name(call))
    return Ok()


@route("POST", "/api/apps/{name}/enable", OWNER)
async def enable_app(call: Call) -> Ok:
    """Lets a disabled app log in again."""
    await call.run(lifecycle.enable, _name(call))
    return Ok()


@route("POST", "/api/apps/{name}/rotate", OWNER)
async def rotate_secret(call: Call) -> AppView:
    """Writes a new secret to the app's secret file, and revokes its tokens."""
    await call.run(lifecycle.rotate, _name(call))
    return view(call.gateway, registry.get(call.db, _name(call)))


@route("POST", "/api/apps/{name}/token", ANYONE)
async def log_in(call: Call) -> AppToken:
    """Trades the app's secret, in the header `X-App-Secret`, for a token that lasts an hour."""
    name, secret = _name(call), call.request.headers.get(SECRET_HEADER, "")
    await call.gateway.rates.admit_request(lifecycle.check_secret(call.db, name, secret))  # Before it costs a commit.
    token = await call.gateway.run(lifecycle.log_in, name, secret)
    return AppToken(token.secret, tokens.LIFETIMES[tokens.TokenKind.APP])


@route("GET", "/api/apps/{name}/config", APPS)
async def read_app_config(call: Call) -> dict[str, Any]:
    """The object that the app last stored."""
    return registry.read_config(call.db, _name(call))


@route("PUT", "/api/apps/{name}/config", APPS, max_body_bytes=MAX_CONFIG_BYTES)
async def replace_app_config(call: Call, body: dict[str, Any]) -> dict[str, Any]:
    """Stores any object for the app, in place of the last."""
    return await call.run(registry.save_config, _name(call), body)
