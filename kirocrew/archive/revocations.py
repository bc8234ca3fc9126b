"""A restore must not bring back what a person has stopped or revoked since the backup.

So only what the replaced store allows too stays allowed. A store that is missing or cannot be read allows nothing.
"""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from kirocrew.apps import lifecycle, registry
from kirocrew.callers import GATEWAY
from kirocrew.chat import approvals, slots
from kirocrew.chat.model import Mode, Slot
from kirocrew.crew import mates, sequence
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.events import Events
from kirocrew.schedule import history, jobs, operations, reactions, runs
from kirocrew.settings import Channels, Settings
from kirocrew.store import Db, Tx, columns, files

_PLATFORMS = Channels.__struct_fields__
_CHATS = f"{slots.SELECT} WHERE parent_id IS NULL AND NOT erased"
_APPS = f"SELECT {columns(registry.App)} FROM apps"


class Present:
    """What the store that is about to be replaced allows."""

    def __init__(self, file: Path) -> None:
        self.tokens: set[bytes] = set()
        self.apps: dict[str, registry.App] = {}
        self.chats: dict[tuple[int, float], Slot] = {}
        self.mates: dict[str, mates.Profile] = {}
        self.jobs: dict[int, jobs.Job] = {}
        if not file.exists() or not file.stat().st_size:
            return
        with (
            contextlib.suppress(sqlite3.DatabaseError, msgspec.ValidationError),
            contextlib.closing(files.open_reader(file)) as connection,
        ):
            db = Db(connection)
            self.tokens = set(db.column("SELECT hash FROM tokens"))
            self.apps = {app.name: app for app in db.all(registry.App, _APPS)}
            self.chats = _chats(db)
            self.mates = {mate.name: mates.profile(db, mate) for mate in mates.listed(db)}
            self.jobs = {job.id: job for job in jobs.select(db, "1")}


def attach(events: Events) -> None:
    """A Stop ends plans, sub-agents and cron runs through these."""
    sequence.attach(events)
    reactions.register(events)


def apply(tx: Tx, present: Present) -> list[str]:
    """Returns a line on each kind of thing that it changed."""
    changed = {
        "Chats stopped": list(_stop_chats(tx, present)),
        "Chats unlinked from their threads": list(_unlink_chats(tx, present)),
        "Cron jobs paused": list(_pause_jobs(tx, present)),
        "Mates with less trust": list(_limit_mates(tx, present)),
        "Tokens revoked": list(_revoke_tokens(tx, present)),
        "Apps disabled": list(_disable_apps(tx, present)),
    }
    return [f"{what}: {', '.join(dict.fromkeys(names))}" for what, names in changed.items() if names]


def in_settings(backed_up: Settings, present: Settings) -> dict[str, object]:
    """The changes that keep the backup's settings from letting in or approving more than the present ones."""
    changes: dict[str, object] = {}
    if backed_up.agent.dangerously_skip_permissions and not present.agent.dangerously_skip_permissions:
        changes["agent.dangerously_skip_permissions"] = None
    for platform in _PLATFORMS:
        then, now = getattr(backed_up.channels, platform), getattr(present.channels, platform)
        allowed = {
            "enabled": then.enabled and now.enabled,
            "allowed_users": [user for user in then.allowed_users if user in now.allowed_users],
            "notify_user": then.notify_user and now.notify_user,
        }
        changes |= {
            f"channels.{platform}.{key}": value for key, value in allowed.items() if value != getattr(then, key)
        }
    return changes


def _chats(db: Db) -> dict[tuple[int, float], Slot]:
    """By id and age, since the backup may be another data folder's."""
    ages = dict(db.run("SELECT id, created_at FROM slots"))
    return {(slot.id, ages[slot.id]): slot for slot in db.all(Slot, _CHATS)}


def _stop_chats(tx: Tx, present: Present) -> Iterator[str]:
    at_work = "SELECT slot_id FROM turns WHERE ending IS NULL UNION SELECT slot_id FROM armed_resumes"
    working = {slots.root(tx, slot_id).id for slot_id in tx.column(at_work)}
    for key, slot in _chats(tx).items():
        now = present.chats.get(key)
        stopped_since = now and (now.stopped or now.closed_at is not None) and not slot.stopped
        if slot.closed_at is None and (slot.id in working or stopped_since):
            chats.stop_slot(tx, GATEWAY, slot.id)
            yield slot.name
    # A backup leaves out temporary chats, and a run that waited for one would keep its job from ever running again.
    for run in history.select(tx, "ended_at IS NULL AND slot_id IS NOT NULL AND slot_id NOT IN (SELECT id FROM slots)"):
        runs.end(tx, run, history.Status.SKIPPED, history.Reason.CHAT_GONE)


def _unlink_chats(tx: Tx, present: Present) -> Iterator[str]:
    for key, slot in _chats(tx).items():
        if slot.closed_at is None and slot.session and slot.session.partition(":")[0] in _PLATFORMS:
            now = present.chats.get(key)
            if now is None or now.closed_at is not None or now.session != slot.session:
                slots.update(tx, slot.id, session=None)
                yield slot.name


def _pause_jobs(tx: Tx, present: Present) -> Iterator[str]:
    """One that is unchanged goes on from where it is now, so that no run is repeated."""
    open_chats = {None, *(slot.id for slot in present.chats.values() if slot.closed_at is None)}
    for job in jobs.select(tx, "1"):
        now = present.jobs.get(job.id)
        if now and _as_asked_for(now) == _as_asked_for(job) and job.slot_id in open_chats:
            jobs.update(tx, job.id, next_run_at=now.next_run_at, stale_before=None)
        elif job.approved:
            operations.enable(tx, GATEWAY, job.id, enabled=False)
            jobs.update(tx, job.id, owner_paused=True)
            if job.enabled:
                yield job.name


def _as_asked_for(job: jobs.Job) -> jobs.Job:
    return replace(job, own_slot_id=None, next_run_at=None, failures=0, retry_at=0, last_run_at=None, last_status=None)


def _limit_mates(tx: Tx, present: Present) -> Iterator[str]:
    for mate in mates.listed(tx):
        then, now = mates.profile(tx, mate), present.mates.get(mate.name)
        mode = approvals.least(then.mode, now.mode if now else Mode.NORMAL)
        accepts_agents = bool(then.accepts_agents and now and now.accepts_agents)
        if (mode, accepts_agents) != (then.mode, then.accepts_agents):
            mates.edit(tx, GATEWAY, mate.name, mates.MateEdit(mode=mode, accepts_agents=accepts_agents))
            yield mate.name


def _revoke_tokens(tx: Tx, present: Present) -> Iterator[str]:
    for token_id, digest, label, expires_at in tx.run("SELECT id, hash, label, expires_at FROM tokens").fetchall():
        if digest not in present.tokens:
            tx.run("DELETE FROM tokens WHERE id = ?", token_id)
            if expires_at is None:  # The holders of the others sign in again as a matter of course.
                yield label or f"token {token_id}"


def _disable_apps(tx: Tx, present: Present) -> Iterator[str]:
    """Those that stay keep their present secrets and permissions."""
    for app in tx.all(registry.App, _APPS):
        now = present.apps.get(app.name)
        secret_hash, manifest = (now.secret_hash, now.manifest) if now else (b"", app.manifest)
        tx.run("UPDATE apps SET secret_hash = ?, manifest = ? WHERE name = ?", secret_hash, manifest, app.name)
        if app.enabled and not (now and now.enabled):
            lifecycle.disable(tx, GATEWAY, app.name)
            yield app.name
