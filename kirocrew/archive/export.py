"""Chats as files: JSON Lines that lose nothing, or Markdown to read."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from markdown_it import MarkdownIt

from kirocrew.chat import attachments, context, queue, rows, views
from kirocrew.chat.model import Role, Row
from kirocrew.clock import iso
from kirocrew.ids import SlotId
from kirocrew.store import Db, Record, columns
from kirocrew.text import fenced

Format = Literal["jsonl", "md"]

_PAGE = 100
_BLOCKS = MarkdownIt("commonmark", {"html": False}).disable("inline")


class Chat(Record, frozen=True):
    id: SlotId
    name: str
    title: str
    agent: str
    folder: str
    pinned: bool
    sealed: bool
    created_at: float
    closed_at: float | None


def exportable(db: Db) -> dict[str, Chat]:
    """Each chat under a key of its own: a closed one may share its name, and some disks ignore letter case."""
    found = db.all(
        Chat,
        f"SELECT {columns(Chat)} FROM slots WHERE memory_mode = 'persistent' AND parent_id IS NULL AND NOT erased"
        " ORDER BY closed_at IS NOT NULL, id",
    )
    keys, taken = {}, set()
    for chat in found:
        key = chat.name
        while key.lower() in taken:
            key = f"{key}-{chat.id}"
        taken.add(key.lower())
        keys[key] = chat
    return keys


def file_name(key: str, form: Format) -> str:
    return f"dashboard_{key}.{form}"


def text(db: Db, chat: Chat, form: Format) -> Iterator[bytes]:
    """The file, in pieces of a bounded number of rows or of one attachment."""
    return _as_json_lines(db, chat) if form == "jsonl" else _as_markdown(db, chat)


def _pages(db: Db, chat: Chat) -> Iterator[list[Row]]:
    after = 0
    while page := rows.select(db, "slot_id = ? AND id > ? ORDER BY id LIMIT ?", chat.id, after, _PAGE):
        yield page
        after = page[-1].id


def _as_json_lines(db: Db, chat: Chat) -> Iterator[bytes]:
    yield _metadata(db, chat)
    for page in _pages(db, chat):
        lines: list[bytes] = []
        for row in page:
            if "attachments" in row.meta:
                yield b"".join(lines)
                lines.clear()
                yield from _files(db, chat.id, row.meta.pop("attachments"))
            lines.append(_line(views.row(row)))
        yield b"".join(lines)
    for message in queue.waiting(db, chat.id).values():
        yield from _files(db, chat.id, message.meta.get("attachments", []))
        yield _line({"_type": "queued", "content": message.content, "sender": message.meta.get("sender", "")})


def _as_markdown(db: Db, chat: Chat) -> Iterator[bytes]:
    yield f"# {chat.title or chat.name}\n".encode()
    for page in _pages(db, chat):
        yield b"".join(map(_markdown_row, page))
    for message in queue.waiting(db, chat.id).values():
        yield _markdown("Queued", _closed(message.content))


def zipped(db: Db, form: Format) -> Iterator[bytes]:
    """Every chat's file in one ZIP archive, in pieces."""
    written = _Pieces()
    with zipfile.ZipFile(written, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for key, chat in exportable(db).items():
            with archive.open(file_name(key, form), "w", force_zip64=True) as file:
                for piece in text(db, chat, form):
                    file.write(piece)
                    yield written.take()
    yield written.take()


class _Pieces(io.RawIOBase):
    """A file that is emptied as it is written."""

    def __init__(self) -> None:
        self._data = bytearray()

    def write(self, data: Any) -> int:
        self._data += data
        return len(data)

    def take(self) -> bytes:
        data, self._data = self._data, bytearray()
        return bytes(data)


def _line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"


def _metadata(db: Db, chat: Chat) -> bytes:
    waiting = [
        {
            "id": str(note.id),
            "source": note.source,
            "content": note.content,
            "expires_at": note.expires_at,
            "held": note.visible == "held",
            "for_agent": note.context in ("held", "queued"),
        }
        for note in context.waiting(db, chat.id)
    ]
    return _line(
        {
            "_type": "metadata",
            "key": chat.name,
            "created_at": iso(chat.created_at),
            "title": chat.title,
            "agent": chat.agent,
            "folder": chat.folder,
            "pinned": chat.pinned,
            "sealed": chat.sealed,
            "closed": chat.closed_at is not None,
            "notes": waiting,
        }
    )


def _files(db: Db, slot_id: SlotId, attached: list[dict[str, str]]) -> Iterator[bytes]:
    """A line each, before their message's: reading one line with them all would hold the event loop."""
    for each in attached:
        file = attachments.read(db, slot_id, each["id"])
        yield _line({"_type": "attachment", "name": file.name, "data": file.data})


def _markdown_row(row: Row) -> bytes:
    about = [row.role.capitalize(), row.kind.replace("_", " "), row.meta.get("source"), row.meta.get("status")]
    heading = " · ".join(str(part) for part in [*about, iso(row.at)[:19] + "Z"] if part)
    parts = [_closed(row.content) if row.role in (Role.USER, Role.ASSISTANT) else fenced(row.content)]
    if "input" in row.meta:
        parts.append(fenced(msgspec.json.format(msgspec.json.encode(row.meta["input"]).decode())))
    if "output" in row.meta:
        parts.append(fenced(str(row.meta["output"])))
    parts += [f"Attached: {each['name']}" for each in row.meta.get("attachments", ())]
    return _markdown(heading, *parts)


def _markdown(heading: str, *parts: str) -> bytes:
    return ("\n\n".join([f"\n## {heading}", *parts]) + "\n").encode()


def _closed(markdown: str) -> str:
    """A reply that was cut inside a code block would take in all that follows it."""
    if "```" in markdown or "~~~" in markdown:
        last = _BLOCKS.parse(f"{markdown}\n\nwhat follows")[-1]
        if last.type == "fence":
            return f"{markdown}\n{last.markup}"
    return markdown
