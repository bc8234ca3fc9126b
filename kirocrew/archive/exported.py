"""Which chats are exported, and under what names."""

from typing import Literal

from kirocrew.ids import SlotId
from kirocrew.store import Db, Record, columns

Format = Literal["jsonl", "md"]


class Chat(Record, frozen=True):
    id: SlotId
    name: str
    title: str
    agent: str
    folder: str
    pinned: bool
    sealed: bool
    created_at: float
    active_at: float
    closed_at: float | None


_SELECT = f"SELECT {columns(Chat)} FROM slots WHERE memory_mode = 'persistent' AND parent_id IS NULL AND NOT erased"


def by_id(db: Db, chat_id: str) -> Chat | None:
    return db.one(Chat, f"{_SELECT} AND id = ?", chat_id)


def by_key(db: Db) -> dict[str, Chat]:
    """Each chat under a key of its own: a closed one may share its name, and some disks ignore letter case."""
    keys, taken = {}, set()
    for chat in db.all(Chat, f"{_SELECT} ORDER BY closed_at IS NOT NULL, id"):
        key = chat.name
        while key.lower() in taken:
            key = f"{key}-{chat.id}"
        taken.add(key.lower())
        keys[key] = chat
    return keys


def file_name(key: str, form: Format) -> str:
    return f"dashboard_{key}.{form}"
