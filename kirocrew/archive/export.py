"""Chats as files: JSON Lines that lose nothing, or Markdown to read."""

from collections.abc import Iterable, Iterator

import msgspec
from markdown_it import MarkdownIt

from kirocrew.archive.exported import Chat, Format
from kirocrew.chat import attachments, context, queue, rows, views
from kirocrew.chat.model import Message, Role, Row
from kirocrew.clock import iso
from kirocrew.ids import SlotId
from kirocrew.store import Db
from kirocrew.text import fenced

_PAGE = 100
_BLOCKS = MarkdownIt("commonmark", {"html": False}).disable("inline")


def text(db: Db, chat: Chat, form: Format) -> Iterator[bytes]:
    """The file, in pieces of a bounded number of rows or of one attachment."""
    # From one moment, since what waits becomes a row. A transaction for the whole of a slow download would keep the
    # write-ahead log from being emptied.
    db.run("BEGIN")
    with db.connection:
        last_row = db.value("SELECT max(id) FROM transcript WHERE slot_id = ?", chat.id) or 0
        queued, notes = queue.waiting(db, chat.id).values(), context.waiting(db, chat.id)
    pages = _pages(db, chat, last_row)
    if form == "md":
        yield from _as_markdown(chat, pages, queued)
    else:
        yield from _as_json_lines(db, chat, pages, queued)
        yield from map(_note, notes)


def _pages(db: Db, chat: Chat, last_row: int) -> Iterator[list[Row]]:
    after = 0
    while page := [row for row in rows.page_after(db, chat.id, _PAGE, after) if row.id <= last_row]:
        yield page
        after = page[-1].id


def _as_json_lines(db: Db, chat: Chat, pages: Iterable[list[Row]], queued: Iterable[Message]) -> Iterator[bytes]:
    yield _metadata(chat)
    for page in pages:
        lines: list[bytes] = []
        for row in page:
            if "attachments" in row.meta:
                yield b"".join(lines)
                lines.clear()
                yield from _files(db, chat.id, str(row.id), row.meta.pop("attachments"))
            lines.append(_line(views.row(row)))
        yield b"".join(lines)
    for number, message in enumerate(queued, 1):
        name, sender = f"q{number}", message.meta.get("sender", "")
        yield from _files(db, chat.id, name, message.meta.get("attachments", []))
        yield _line({"_type": "queued", "id": name, "content": message.content, "sender": sender})


def _as_markdown(chat: Chat, pages: Iterable[list[Row]], queued: Iterable[Message]) -> Iterator[bytes]:
    yield f"# {chat.title or chat.name}\n".encode()
    for page in pages:
        yield b"".join(map(_markdown_row, page))
    for message in queued:
        yield _markdown("Queued", _closed(message.content))


def _line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"


def _note(note: context.Stored) -> bytes:
    return _line(
        {
            "_type": "note",
            "id": str(note.id),
            "source": note.source,
            "content": note.content,
            "expires_at": note.expires_at,
            "held": note.visible == "held",
            "for_agent": note.context in ("held", "queued"),
        }
    )


def _metadata(chat: Chat) -> bytes:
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
        }
    )


def _files(db: Db, slot_id: SlotId, message: str, attached: list[dict[str, str]]) -> Iterator[bytes]:
    """A line each, before their message's: reading one line with them all would hold the event loop."""
    for each in attached:
        file = attachments.read(db, slot_id, each["id"])
        yield _line({"_type": "attachment", "of": message, "name": file.name, "data": file.data})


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
