"""Finds, makes and changes slots."""

import re
import secrets
from pathlib import Path

from kirocrew.chat.events import SlotChanged, SlotTitled
from kirocrew.chat.model import Slot
from kirocrew.home import Home
from kirocrew.ids import SlotId
from kirocrew.redaction import redact
from kirocrew.settings import Settings
from kirocrew.store import Db, Tx, columns

MAX_NAME = 128
TITLE_FROM_MESSAGE = 60

SELECT = f"SELECT {columns(Slot)} FROM slots"


def key_for(name: str) -> str:
    """The name as it stands in URLs, where one of only dots would be read as a step along the path."""
    return re.sub(r"[^A-Za-z0-9_.-]" if name.strip(".") else ".", "_", name)


def find(db: Db, slot_id: SlotId) -> Slot | None:
    """Open or closed."""
    return db.one(Slot, f"{SELECT} WHERE id = ? AND NOT erased", slot_id)


def get(db: Db, slot_id: SlotId) -> Slot:
    """For an id that the same transition has shown to exist."""
    slot = db.one(Slot, f"{SELECT} WHERE id = ?", slot_id)
    assert slot
    return slot


def named(db: Db, name: str) -> Slot | None:
    return db.one(Slot, f"{SELECT} WHERE name = ? AND closed_at IS NULL", name)


def linked_to(db: Db, session: str) -> Slot | None:
    return db.one(Slot, f"{SELECT} WHERE session = ? AND closed_at IS NULL", session)


def root(db: Db, slot_id: SlotId) -> Slot:
    """The chat that a sub-agent's slot works for, or the slot itself."""
    slot = get(db, slot_id)
    return root(db, slot.parent_id) if slot.parent_id else slot


def children(db: Db, slot_id: SlotId) -> list[Slot]:
    """The slots of its sub-agents that still work. A sub-agent's slot is closed when it ends."""
    return db.all(Slot, f"{SELECT} WHERE parent_id = ? AND closed_at IS NULL", slot_id)


def with_sub_agents(db: Db, slot: Slot) -> list[Slot]:
    return [slot, *(member for child in children(db, slot.id) for member in with_sub_agents(db, child))]


def free_name(db: Db, wanted: str = "") -> str:
    name = stem = key_for(wanted)[: MAX_NAME - 9]
    while not name or named(db, name):
        name = f"{stem or 'chat'}-{secrets.token_hex(4)}"
    return name


def create(tx: Tx, name: str, **fields: object) -> Slot:
    slot_id = SlotId(tx.insert("slots", name=name, **{"created_at": tx.now, "active_at": tx.now, **fields}))
    tx.touch(SlotChanged(slot_id))
    return get(tx, slot_id)


def update(tx: Tx, slot_id: SlotId, **fields: object) -> None:
    tx.update("slots", slot_id, **fields)
    tx.touch(SlotChanged(slot_id))


def forget_agent_session(tx: Tx, slot_id: SlotId) -> None:
    """The next turn starts a new agent session, and gives it the replay."""
    update(tx, slot_id, agent_session=None, known_row=0, session_cost=0.0)


def retitle(tx: Tx, slot: Slot, title: str) -> None:
    title = " ".join(redact(title).split())
    update(tx, slot.id, title=title)
    tx.emit(SlotTitled(slot, title))


def title_from(message: str) -> str:
    line = redact(message.strip().partition("\n")[0][:2000]).strip()
    return line if len(line) <= TITLE_FROM_MESSAGE else line[: TITLE_FROM_MESSAGE - 1].rstrip() + "…"


def workspace(home: Home, settings: Settings) -> Path:
    """Where a chat or a job that was given no folder gets one of its own."""
    return Path(settings.agent.workspace or home.workspaces).expanduser().absolute()


def working_folder(slot: Slot, home: Home, settings: Settings) -> Path:
    return Path(slot.folder) if slot.folder else workspace(home, settings) / f"{slot.id}-{slot.name}"
