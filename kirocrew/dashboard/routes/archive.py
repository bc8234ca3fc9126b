"""Exporting and importing chats."""

import asyncio
import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from aiohttp import hdrs, web
from msgspec import Meta, Struct

from kirocrew import heap
from kirocrew.archive import retention
from kirocrew.archive.importing import Imported, import_chat
from kirocrew.dashboard.chat_api.validators import Request
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.store import Db, files

_TYPES = {"jsonl": "application/jsonl", "md": "text/markdown; charset=utf-8"}


class ExportQuery(Struct):
    """`chat` is one chat's `id`."""

    format: Literal["jsonl", "md"] = "jsonl"
    chat: str = ""


class ImportRequest(Request):
    """The full paths, on the gateway's machine, of one chat's files: its archives first, then its own."""

    paths: Annotated[list[Annotated[str, Meta(pattern=r"^/[^\x00]*$")]], Meta(min_length=1, max_length=10_000)]


def attach(gateway: Gateway) -> None:
    gateway.services.append(lambda: retention.keep_pruning(gateway))


@route("GET", "/api/export", OWNER)
async def export_chats(call: Call, query: ExportQuery) -> web.StreamResponse:
    """One chat's file, or all of them as a ZIP archive. Incognito and temporary chats are left out."""
    await asyncio.to_thread(heap.import_for_good, "kirocrew.archive.export")
    from kirocrew.archive import export

    name, kind, read = "kirocrew-chats.zip", "application/zip", partial(export.zipped, form=query.format)
    if query.chat:
        found = await call.gateway.store.read(export.exportable)
        chat = next((chat for chat in found.values() if str(chat.id) == query.chat), None)
        if chat is None:
            raise ApiError(Code.SLOT_NOT_FOUND)
        name, kind = export.file_name(chat.name, query.format), _TYPES[query.format]
        read = partial(export.text, chat=chat, form=query.format)

    def all_pieces() -> Iterator[bytes]:
        """It owns its connection: one that a cancelled handler closed would still be in use in the thread."""
        with contextlib.closing(files.open_reader(call.gateway.home.store)) as connection:
            yield from read(Db(connection))

    headers = {hdrs.CONTENT_TYPE: kind, hdrs.CONTENT_DISPOSITION: f'attachment; filename="{name}"'}
    response, pieces = web.StreamResponse(headers=headers), all_pieces()
    with call.until_revoked(), contextlib.suppress(ConnectionError):
        await response.prepare(call.request)
        while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
            await response.write(piece)
    return response


@route("POST", "/api/import", OWNER)
async def import_files(call: Call, body: ImportRequest) -> Imported:
    """Imports one chat. Rows that it already has are left out."""
    async with call.gateway.lock("import"):  # Two imports of one file would each find its rows missing.
        return await import_chat(call.gateway, call.caller, await asyncio.to_thread(list, map(Path, body.paths)))
