"""The notifications feed."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from kirocrew.callers import Caller
from kirocrew.chat import notifications
from kirocrew.dashboard.chat_api import validators
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, Ok, route
from kirocrew.errors import ApiError, Code
from kirocrew.store import Tx


class Notifications(Struct):
    notifications: list[notifications.Notification]
    unread: int


class Acknowledgement(validators.Request):
    ts: str


class Announcement(validators.Request):
    text: Annotated[str, Meta(min_length=1, max_length=validators.MAX_NOTE)]
    title: Annotated[str, Meta(max_length=200)] = ""

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        validators.check_text(fields, "text", validators.MAX_NOTE)


@route("GET", "/api/notifications", APPS)
async def list_notifications(call: Call) -> Notifications:
    """The newest 200. An app sees only its own."""
    app = call.caller.app
    return await call.gateway.store.read(
        lambda db: Notifications(notifications.listed(db, app), notifications.unread(db, app))
    )


@route("POST", "/api/notifications/ack", APPS)
async def acknowledge(call: Call, body: Acknowledgement) -> Ok:
    """Marks one as read."""
    if not await call.gateway.run(notifications.acknowledge, call.caller.app, body.ts):
        raise ApiError(Code.NOTIFICATION_NOT_FOUND)
    return Ok()


@route("POST", "/api/notifications/ack-all", APPS)
async def acknowledge_all(call: Call) -> Ok:
    """Marks all as read."""
    await call.gateway.run(notifications.acknowledge, call.caller.app)
    return Ok()


@route("POST", "/api/send-message", APPS)
async def announce(call: Call, body: Announcement) -> Ok:
    """Makes a notification."""

    def notify(tx: Tx, caller: Caller) -> Ok:
        source = caller.app or "owner"
        notifications.notify(tx, "message", body.title or source, body.text, source, app=caller.app)
        return Ok()

    return await call.run(notify)
