"""Images and text files that go to the agent with a message."""

import re

from msgspec import Struct

from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.store import Db, Record, Tx

MAX_IMAGE_BYTES = 5_000_000  # The most that Anthropic's API takes.
MAX_TEXT_BYTES = 500_000
MAX_PER_MESSAGE = 10
MAX_BYTES_PER_MESSAGE = 20_000_000  # In base64 they must fit one line of ACP, and one request to a provider.
TEXT = "text/plain"

_IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class Attachment(Struct, frozen=True):
    id: str
    name: str
    mime: str


class File(Record, frozen=True):
    name: str
    mime: str
    data: bytes


def add(tx: Tx, slot_id: SlotId, name: str, data: bytes) -> Attachment:
    """The type comes from the bytes, never from the name or from what the sender says."""
    mime = next((mime for mime, start in _IMAGES.items() if re.match(start, data)), TEXT)
    if len(data) > (limit := MAX_TEXT_BYTES if mime == TEXT else MAX_IMAGE_BYTES):
        raise ApiError(Code.BODY_TOO_LARGE, f"{name}: at most {limit:,} bytes")
    if mime == TEXT:
        try:
            data = data.decode("utf-8-sig").encode()
        except UnicodeDecodeError:
            raise ApiError(Code.UNSUPPORTED_ATTACHMENT, name) from None
    return Attachment(str(tx.insert("attachments", slot_id=slot_id, name=name, mime=mime, data=data)), name, mime)


def for_message(db: Db, slot_id: SlotId, ids: list[str]) -> list[Attachment]:
    described, total = [], 0
    for attachment_id in ids:
        sql = "SELECT name, mime, length(data) FROM attachments WHERE id = ? AND slot_id = ?"
        if not (found := db.run(sql, attachment_id, slot_id).fetchall()):
            raise ApiError(Code.ATTACHMENT_NOT_FOUND, attachment_id)
        name, mime, size = found[0]
        described.append(Attachment(attachment_id, name, mime))
        total += size
    if total > MAX_BYTES_PER_MESSAGE:
        raise ApiError(Code.ATTACHMENTS_TOO_LARGE)
    return described


def read(db: Db, slot_id: SlotId, attachment_id: str) -> File:
    file = db.one(File, "SELECT name, mime, data FROM attachments WHERE id = ? AND slot_id = ?", attachment_id, slot_id)
    if file is None:
        raise ApiError(Code.ATTACHMENT_NOT_FOUND, attachment_id)
    return file
