"""Making, changing, linking, closing, reopening and erasing slots."""

import os
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from kirocrew import audit
from kirocrew.agents import catalog
from kirocrew.callers import GATEWAY, Caller
from kirocrew.chat import armed, erasure, notes, notifications, slots, turns
from kirocrew.chat.endings import Ending, Outcome
from kirocrew.chat.events import Halt, SlotClosed, SlotLinked
from kirocrew.chat.model import MemoryMode, Mode, Slot
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.dashboard.chat_runner.queue_cycle import close_turn
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx

Name = Annotated[str, Meta(max_length=slots.MAX_NAME)]
Title = Annotated[str, Meta(max_length=200)]
Folder = Annotated[str, Meta(max_length=1024, pattern=r"^[^\x00]*$")]


class NewSlot(validators.Request):
    """A name that exists gives that slot, unchanged. Only the owner may choose a `folder`."""

    name: Name = ""
    agent: Name = ""
    title: Title = ""
    memory_mode: MemoryMode = MemoryMode.PERSISTENT
    folder: Folder = ""

    names_slot = "name"
    makes_slot = True


class SlotEdit(validators.Request):
    title: Title | None = None
    pinned: bool | None = None
    agent: Name | None = None
    folder: Folder | None = None


class CleanupRequest(validators.Request):
    max_inactive_days: Annotated[float, Meta(ge=0, le=36_500)] = 3
    active_slot: str = ""
    dry_run: bool = False


def create_slot(tx: Tx, caller: Caller, request: NewSlot) -> Slot:
    if request.name and (existing := ownership.by_name_or_free(tx, caller, request.name)):
        return existing
    slot = slots.create(
        tx,
        slots.key_for(request.name) or slots.free_name(tx),
        agent=checked_agent(tx, request.agent),
        folder=checked_folder(tx, caller, request.folder),
        memory_mode=request.memory_mode,
        app=caller.app,
    )
    if request.title:
        slots.retitle(tx, slot, request.title)
    return slots.get(tx, slot.id)


def update_slot(tx: Tx, caller: Caller, slot_id: SlotId, edit: SlotEdit) -> None:
    slot = ownership.by_id(tx, caller, slot_id)
    agent = slot.agent if edit.agent in (None, slot.agent) else checked_agent(tx, edit.agent or "")
    folder = slot.folder if edit.folder in (None, slot.folder) else checked_folder(tx, caller, edit.folder or "")
    if (agent, folder) != (slot.agent, slot.folder):
        if turns.open_in(tx, slot.id):
            raise ApiError(Code.SLOT_RUNNING)
        slots.update(tx, slot.id, agent=agent, folder=folder)
        slots.forget_agent_session(tx, slot.id)
    if edit.title is not None:
        slots.retitle(tx, slot, edit.title)
    if edit.pinned is not None:
        slots.update(tx, slot.id, pinned=edit.pinned)


def mark_read(tx: Tx, caller: Caller, slot_id: SlotId) -> None:
    slot = ownership.by_id(tx, caller, slot_id)
    slots.update(tx, slot.id, read_row=tx.value("SELECT last_row FROM slots WHERE id = ?", slot.id))
    notifications.acknowledge_slot(tx, slot)


def link_slot(tx: Tx, caller: Caller, slot_id: SlotId, session: str | None) -> None:
    """Routes the slot to another session, or with None back to its own. What was meant for the old one stays out."""
    slot = ownership.by_id(tx, caller, slot_id)
    if session == slot.session:
        return
    notes.leave_session(tx, slot, caller)
    if slot.app:
        # The agent's own memory holds the app's notes. And the app does not get back what others say from now on.
        slots.forget_agent_session(tx, slot.id)
        for member in slots.with_sub_agents(tx, slot):
            slots.update(tx, member.id, app=None, mode=Mode.NORMAL)
    slots.update(tx, slot.id, session=session)
    audit.record(tx, "link", caller, slot.name, session=session, app=slot.app)
    tx.emit(SlotLinked(slot, session))


def close_slot(tx: Tx, caller: Caller, slot_id: SlotId) -> None:
    """Ends its turn and frees its name. The transcript and the queue stay, unless the slot is temporary."""
    slot = ownership.by_id(tx, caller, slot_id)
    tx.signal(Halt(slot.id))
    slots.update(tx, slot.id, closed_at=tx.now, mode=Mode.NORMAL)
    tx.run("DELETE FROM note_holds WHERE slot_id = ?", slot.id)
    if turn := turns.open_in(tx, slot.id):
        close_turn(tx, turn.id, Outcome(Ending.CHAT_CLOSED))
    notes.flush(tx, slot)
    audit.record(tx, "close", caller, slot.name)
    tx.emit(SlotClosed(slot))
    armed.drop(tx, slot, notify=not caller.is_person)
    while children := slots.children(tx, slot.id):
        close_slot(tx, GATEWAY, children[0].id)
    if slot.memory_mode is MemoryMode.TEMPORARY and slot.parent_id is None:
        erasure.begin(tx, slot)


def closed_slot(db: Db, caller: Caller, slot_id: int) -> Slot:
    """Closed slots have no name to go by, and are the owner's alone."""
    slot = slots.find(db, SlotId(slot_id))
    if slot is None or slot.closed_at is None or not caller.is_person:
        raise ApiError(Code.SLOT_NOT_FOUND)
    return slot


def reopen_slot(tx: Tx, caller: Caller, slot_id: int) -> Slot:
    """It comes back unlinked, under its old name if that is free."""
    slot = closed_slot(tx, caller, slot_id)
    if slots.named(tx, slot.name):
        folder = slots.working_folder(slot, tx.home, tx.settings)  # Its own is named after it, and holds its work.
        slots.update(tx, slot.id, name=slots.free_name(tx, slot.name), folder=str(folder))
    slots.update(tx, slot.id, closed_at=None, session=None, parent_id=None, active_at=tx.now)
    slot = slots.get(tx, slot.id)
    audit.record(tx, "reopen", caller, slot.name)
    return slot


def erase_slot(tx: Tx, caller: Caller, slot_id: int) -> None:
    slot = closed_slot(tx, caller, slot_id)
    erasure.begin(tx, slot)
    audit.record(tx, "erase", caller, slot.name)


def stale_slots(
    db: Db, caller: Caller, request: CleanupRequest, now: float, only: SlotId | None = None
) -> dict[SlotId, str]:
    """The ids and names of the slots that a cleanup closes."""
    reach, values = ownership.listed(caller)
    found = db.run(
        f"SELECT id, name FROM slots s WHERE {reach} AND {'id = ?' if only else '? IS NULL'} AND closed_at IS NULL"
        " AND parent_id IS NULL AND NOT pinned AND standing_mode IS NULL AND active_at <= ? AND name != ?",
        *(*values, only, now - request.max_inactive_days * 86_400, slots.key_for(request.active_slot)),
    )
    return dict(found)


def close_if_stale(tx: Tx, caller: Caller, slot_id: SlotId, request: CleanupRequest) -> bool:
    """One slot of a cleanup. It may have been used or pinned since it was listed."""
    stale = bool(stale_slots(tx, caller, request, tx.now, slot_id))
    if stale:
        close_slot(tx, caller, slot_id)
    return stale


def checked_agent(tx: Tx, name: str) -> str:
    if name and name not in tx.settings.agents and name not in (offered := catalog.offered(tx.settings)):
        raise ApiError(Code.UNKNOWN_AGENT, f"{name}; there are: {', '.join(offered)}")
    return name


def checked_folder(tx: Tx, caller: Caller, folder: str) -> str:
    if not folder:
        return ""
    if not caller.is_person:
        raise ApiError(Code.OWNER_ONLY, "folder")
    path = os.path.expanduser(folder)  # noqa: PTH111 - Path's forms of these raise on an unknown user or a long name
    if not Path(path).is_absolute() or not os.path.isdir(path) or tx.home.holds(Path(path)):  # noqa: PTH112
        raise ApiError(Code.INVALID_FOLDER, folder)
    return path
