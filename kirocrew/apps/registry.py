"""The registered apps, and what each may do."""

from typing import Any

import msgspec

from kirocrew.apps.manifest import Manifest
from kirocrew.apps.permissions import Permissions, Switch
from kirocrew.callers import Caller
from kirocrew.errors import ApiError, Code
from kirocrew.store import Db, Record, Tx, columns, to_json


class App(Record, frozen=True):
    name: str
    manifest: str
    secret_hash: bytes
    enabled: bool
    added_at: float
    used_at: float | None

    @property
    def declared(self) -> Manifest:
        return msgspec.json.decode(self.manifest, type=Manifest)


_SELECT = f"SELECT {columns(App)} FROM apps"


def find(db: Db, name: str) -> App | None:
    return db.one(App, f"{_SELECT} WHERE name = ?", name)


def get(db: Db, name: str) -> App:
    if app := find(db, name):
        return app
    raise ApiError(Code.APP_NOT_FOUND, name[:64])


def listed(db: Db) -> list[App]:
    return db.all(App, f"{_SELECT} ORDER BY name")


def is_enabled(db: Db, name: str) -> bool:
    return bool(db.value("SELECT enabled FROM apps WHERE name = ?", name))


def permissions_of(db: Db, name: str) -> Permissions:
    """A disabled or removed app has none."""
    stored = db.value("SELECT json_extract(manifest, '$.permissions') FROM apps WHERE name = ? AND enabled", name)
    return msgspec.json.decode(stored, type=Permissions) if stored else Permissions(events=False)


def require(db: Db, caller: Caller, switch: Switch) -> None:
    """Refuses an app without that permission, and the agent of its chat, which does its bidding. Others pass."""
    name = caller.app or db.value(
        "SELECT app FROM slots JOIN apps ON apps.name = app WHERE id = ? AND session IS NULL", caller.slot_id
    )
    if name is not None and not permissions_of(db, name).has(switch):
        approves = switch == "sessionApproval"
        code = Code.SESSION_APPROVAL_NOT_GRANTED if approves else Code.APP_PERMISSION_NOT_DECLARED
        raise ApiError(code, f"app.json lacks permissions.{switch}")


def note_use(tx: Tx, name: str) -> None:
    tx.run("UPDATE apps SET used_at = ? WHERE name = ?", tx.now, name)


def read_config(db: Db, name: str) -> dict[str, Any]:
    config: dict[str, Any] = msgspec.json.decode(db.value("SELECT config FROM apps WHERE name = ?", get(db, name).name))
    return config


def save_config(tx: Tx, caller: Caller, name: str, config: dict[str, Any]) -> dict[str, Any]:
    tx.run("UPDATE apps SET config = ? WHERE name = ?", to_json(config), get(tx, name).name)
    return config
