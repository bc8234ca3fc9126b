"""Adding, disabling and removing apps, their secrets, and their logging in."""

import secrets
from pathlib import Path

from kirocrew import audit, tokens
from kirocrew.apps import registry
from kirocrew.apps.events import AppDisabled, AppEnabled, AppInstalled, AppRemoved, AppSignedOut
from kirocrew.apps.manifest import Manifest
from kirocrew.callers import Caller, CallerKind
from kirocrew.chat import slots
from kirocrew.chat.events import SlotChanged
from kirocrew.chat.model import Mode
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.errors import ApiError, Code
from kirocrew.home import Home, write_private
from kirocrew.store import Db, Tx, to_json

MAX_TOKENS = 1000


def secret_file(home: Home, name: str) -> Path:
    return home.path / "apps" / name / ".app_secret"


def install(tx: Tx, caller: Caller, manifest: Manifest, consent: bool) -> None:
    """Adds the app, or gives it this manifest. It keeps its chats, its config and, if the file is sound, its secret."""
    name, old = manifest.name, registry.find(tx, manifest.name)
    if old is None:
        tx.insert("apps", name=name, manifest=to_json(manifest), secret_hash=b"", added_at=tx.now)
    else:
        if not consent and (wider := manifest.beyond(old.declared)):
            raise ApiError(Code.CONSENT_REQUIRED, ", ".join(wider))
        tx.run("UPDATE apps SET manifest = ? WHERE name = ?", to_json(manifest), name)
        if manifest.permissions != old.declared.permissions:
            _sign_out(tx, name)
        if old.declared.permissions.session_approval and not manifest.permissions.session_approval:
            _withdraw_trust(tx, name)
    audit.record(tx, "app_added", caller, app=name, version=manifest.version, permissions=manifest.permissions)
    tx.emit(AppInstalled(name, manifest, old is None or old.enabled))
    file = secret_file(tx.home, name)
    if not (old and file.is_file() and _is_secret(old, file.read_text(errors="replace"))):
        _issue_secret(tx, name)


def rotate(tx: Tx, caller: Caller, name: str) -> None:
    audit.record(tx, "app_rotated", caller, app=registry.get(tx, name).name)
    _issue_secret(tx, name)


def enable(tx: Tx, caller: Caller, name: str) -> None:
    if not registry.get(tx, name).enabled:
        tx.run("UPDATE apps SET enabled = 1 WHERE name = ?", name)
        audit.record(tx, "app_enabled", caller, app=name)
        tx.emit(AppEnabled(name))


def disable(tx: Tx, caller: Caller, name: str) -> None:
    if registry.get(tx, name).enabled:
        tx.run("UPDATE apps SET enabled = 0 WHERE name = ?", name)
        audit.record(tx, "app_disabled", caller, app=name)
        _shut_out(tx, caller, name)
        tx.emit(AppDisabled(name))


def remove(tx: Tx, caller: Caller, name: str) -> None:
    """Its chats stay for the owner, marked with a name that no app can have."""
    audit.record(tx, "app_removed", caller, app=registry.get(tx, name).name)
    _shut_out(tx, caller, name)
    tx.run("DELETE FROM apps WHERE name = ?", name)
    tx.emit(AppRemoved(name))
    for slot_id in tx.column("SELECT id FROM slots WHERE app = ? AND closed_at IS NULL", name):
        tx.touch(SlotChanged(slot_id))
    for table in "slots", "notifications":
        tx.run(f"UPDATE {table} SET app = ? WHERE app = ?", f"{name} (removed)", name)


def check_secret(db: Db, name: str, secret: str) -> Caller:
    app = registry.find(db, name)
    if app is None or not _is_secret(app, secret):
        raise ApiError(Code.INVALID_APP_SECRET)
    if not app.enabled:
        raise ApiError(Code.APP_DISABLED)
    return Caller(CallerKind.APP, name, name)


def log_in(tx: Tx, name: str, secret: str) -> tokens.Minted:
    caller = check_secret(tx, name, secret)
    tx.run(
        "DELETE FROM tokens WHERE app = ? AND (expires_at <= ?"
        " OR id <= (SELECT id FROM tokens WHERE app = ? ORDER BY id DESC LIMIT 1 OFFSET ?))",
        *(name, tx.now, name, MAX_TOKENS - 1),
    )
    registry.note_use(tx, name)
    return tokens.mint(tx, caller, tokens.TokenKind.APP, name, app=name)


def _is_secret(app: registry.App, secret: str) -> bool:
    return secrets.compare_digest(app.secret_hash, tokens.digest(secret.strip()))


def _issue_secret(tx: Tx, name: str) -> None:
    """The last step of its transition, so that a refusal leaves the old file and a failed write the old hash."""
    secret = tokens.new_secret()
    tx.run("UPDATE apps SET secret_hash = ? WHERE name = ?", tokens.digest(secret), name)
    _sign_out(tx, name)
    write_private(secret_file(tx.home, name), secret)


def _sign_out(tx: Tx, name: str) -> None:
    tx.run("DELETE FROM tokens WHERE app = ?", name)
    tx.emit(AppSignedOut(name))


def _shut_out(tx: Tx, caller: Caller, name: str) -> None:
    """What the app has set going ends too."""
    _sign_out(tx, name)
    _withdraw_trust(tx, name)
    working = tx.column(
        "SELECT id FROM slots s WHERE app = ? AND session IS NULL AND parent_id IS NULL AND closed_at IS NULL"
        " AND (EXISTS (SELECT 1 FROM turns WHERE slot_id = s.id AND ending IS NULL)"
        " OR EXISTS (SELECT 1 FROM slots WHERE parent_id = s.id AND closed_at IS NULL))",
        name,
    )
    for slot_id in working:
        chats.stop_slot(tx, caller, slot_id)


def _withdraw_trust(tx: Tx, name: str) -> None:
    for slot_id in tx.column("SELECT id FROM slots WHERE mode != 'normal' AND app = ?", name):
        slots.update(tx, slot_id, mode=Mode.NORMAL)
