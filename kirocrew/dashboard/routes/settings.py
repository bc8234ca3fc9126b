"""Reading and changing settings."""

from typing import Any

import msgspec

from kirocrew import audit
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.errors import ApiError, Code
from kirocrew.settings import DashboardSettings, Settings


async def change(call: Call, changes: dict[str, Any]) -> Settings:
    settings = await call.gateway.config.change(changes)
    if changes:
        await call.gateway.run(audit.record, "settings", call.caller, keys=list(changes))
    return settings


def _shown(settings: Settings) -> dict[str, Any]:
    """An agent's `env` often holds a key, so only the names leave the gateway."""
    values: dict[str, Any] = msgspec.to_builtins(settings)
    for agent in values["agents"].values():
        agent["env"] = dict.fromkeys(agent["env"], "…")
    return values


@route("GET", "/api/dashboard/config", OWNER)
async def read_dashboard(call: Call) -> DashboardSettings:
    """The `dashboard.` settings."""
    return call.gateway.settings.dashboard


@route("PUT", "/api/dashboard/config", OWNER)
async def change_dashboard(call: Call, body: dict[str, Any]) -> DashboardSettings:
    """Changes any of the `dashboard.` settings, at once. Integers are clamped to their bounds."""
    changes = {f"dashboard.{key}": value for key, value in body.items() if key in DashboardSettings.__struct_fields__}
    if empty := [key for key, value in changes.items() if value is None]:
        raise ApiError(Code.INVALID_SETTING, f"{empty[0]} may not be null")
    return (await change(call, changes)).dashboard


@route("GET", "/api/config", OWNER)
async def read_all(call: Call) -> dict[str, Any]:
    """Every setting in force."""
    return _shown(call.gateway.settings)


@route("PATCH", "/api/config", OWNER)
async def change_any(call: Call, body: dict[str, Any]) -> dict[str, Any]:
    """Sets dotted keys, or with null removes them, and takes in whatever else config.toml now says."""
    return _shown(await change(call, body))
