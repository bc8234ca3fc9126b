"""Keeps an app's jobs in step with the app and with the `crons` of its manifest."""

from typing import Any

from kirocrew import apps
from kirocrew.callers import GATEWAY, Caller, CallerKind
from kirocrew.dashboard import chat_handlers
from kirocrew.dashboard.chat_api import validators
from kirocrew.errors import ApiError, Code
from kirocrew.events import Events
from kirocrew.schedule import jobs, operations
from kirocrew.schedule.requests import NewJob
from kirocrew.store import Tx

_DEFAULTS = {"agent": "", "slot": "", "deliver_to": "", "mode": "", "time_limit": 0, "timezone": ""}


def register(events: Events) -> None:
    events.react(apps.AppInstalled, _installed)
    events.react(apps.AppEnabled, _enabled)
    events.react(apps.AppDisabled, lambda tx, event: _outdate_queued(tx, event.name))
    events.react(apps.AppRemoved, _removed)


def _installed(tx: Tx, event: apps.AppInstalled) -> None:
    _outdate_queued(tx, event.name)  # They were queued under the old permissions.
    if event.enabled:
        _declare(tx, event.manifest)


def _enabled(tx: Tx, event: apps.AppEnabled) -> None:
    """A disabled app has no rights to hold its manifest to, so one that came meanwhile counts from now."""
    _declare(tx, apps.registry.get(tx, event.name).declared)


def _declare(tx: Tx, manifest: apps.Manifest) -> None:
    """Jobs are matched by name, so one that stays keeps its chat, its history and the owner's pause."""
    app = Caller(CallerKind.APP, manifest.name, manifest.name)
    known = {job.name: job for job in jobs.select(tx, "app = ? AND in_manifest", manifest.name)}
    declared: set[str] = set()
    for number, fields in enumerate(manifest.crons):
        try:
            name = _declare_one(tx, app, fields, known)
            if name in declared:
                raise ApiError(Code.INVALID_FIELD, f"two jobs are named {name}")
        except ApiError as error:
            raise ApiError(error.code, f"crons[{number}] {error.detail}".strip()) from None
        declared.add(name)
    for name in known.keys() - declared:
        operations.delete(tx, app, known[name].id)


def _declare_one(tx: Tx, app: Caller, fields: dict[str, Any], known: dict[str, jobs.Job]) -> str:
    request = validators.parse(NewJob, _DEFAULTS | fields)
    for name in filter(None, (request.slot, request.deliver_to)):  # A new app has had no chance to make its chats.
        chat_handlers.create_slot(tx, app, chat_handlers.NewSlot(name))
    if old := known.get(" ".join(request.name.split())):
        request.enabled = None
        return operations.edit(tx, app, old.id, request).name
    job = operations.create(tx, app, request)
    jobs.update(tx, job.id, in_manifest=True)
    return job.name


def _outdate_queued(tx: Tx, app: str) -> None:
    for job in jobs.select(tx, "app = ? AND id IN (SELECT job_id FROM cron_runs WHERE ended_at IS NULL)", app):
        operations.outdate_queued(tx, job)


def _removed(tx: Tx, event: apps.AppRemoved) -> None:
    for job in jobs.select(tx, "app = ?", event.name):
        operations.delete(tx, GATEWAY, job.id)
