"""Exporting and importing chats."""

import asyncio
import contextlib
from pathlib import Path
from typing import Annotated

from aiohttp import hdrs, web
from msgspec import Meta, Struct

from kirocrew.agents import helper
from kirocrew.archive import exported, retention
from kirocrew.archive.importing import Imported, import_chat
from kirocrew.dashboard.chat_api.validators import Request
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway

_TYPES = {"jsonl": "application/jsonl", "md": "text/markdown; charset=utf-8"}


class ExportQuery(Struct):
    """`chat` is one chat's `id`."""

    format: exported.Format = "jsonl"
    chat: str = ""


class ImportRequest(Request):
    """The full paths, on the gateway's machine, of one chat's files: its archives first, then its own."""

    paths: Annotated[list[Annotated[str, Meta(pattern=r"^/[^\x00]*$")]], Meta(min_length=1, max_length=10_000)]


def attach(gateway: Gateway) -> None:
    gateway.services.append(lambda: retention.keep_pruning(gateway))


@route("GET", "/api/export", OWNER)
async def export_chats(call: Call, query: ExportQuery) -> web.StreamResponse:
    """One chat's file, or all of them as a ZIP archive. Incognito and temporary chats are left out."""
    name, kind, arguments = "kirocrew-chats.zip", "application/zip", [str(call.gateway.home.store), query.format]
    if query.chat:
        if (chat := exported.by_id(call.db, query.chat)) is None:
            raise ApiError(Code.SLOT_NOT_FOUND)
        name, kind = exported.file_name(chat.name, query.format), _TYPES[query.format]
        arguments.append(str(chat.id))
    headers = {hdrs.CONTENT_TYPE: kind, hdrs.CONTENT_DISPOSITION: f'attachment; filename="{name}"'}
    response = web.StreamResponse(headers=headers)
    with call.until_revoked(), contextlib.suppress(ConnectionError):
        download = await helper.start("kirocrew.archive.download", *arguments)
        try:
            while piece := await download.stdout.read(2**20):
                await response.prepare(call.request)
                await response.write(piece)
            failed = await download.wait()
        finally:
            last_words = await download.end()
        if failed:
            raise ChildProcessError(last_words)
    return response


@route("POST", "/api/import", OWNER)
async def import_files(call: Call, body: ImportRequest) -> Imported:
    """Imports one chat. Rows that it already has are left out."""
    async with call.gateway.lock("import"):  # Two imports of one file would each find its rows missing.
        return await import_chat(call.gateway, call.caller, await asyncio.to_thread(list, map(Path, body.paths)))
