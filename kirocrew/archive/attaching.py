"""Stores the files that come with an imported message."""

from typing import Any

from kirocrew.archive.transcript_files import File
from kirocrew.chat import attachments
from kirocrew.errors import ApiError
from kirocrew.ids import SlotId
from kirocrew.store import Tx


def with_files(tx: Tx, slot_id: SlotId, meta: dict[str, Any], files: list[File]) -> dict[str, Any]:
    """The meta with those files. One that no message may have is kept as it came, under `imported`."""
    stored, refused = [], []
    for file in files:
        try:
            stored.append(attachments.add(tx, slot_id, file.name, file.data))
        except ApiError:
            refused.append(file)
    if refused:
        meta = meta | {"imported": meta.get("imported", {}) | {"attachments": refused}}
    return meta | {"attachments": stored} if stored else meta
