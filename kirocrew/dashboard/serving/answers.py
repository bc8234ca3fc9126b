"""A handler's answer as JSON."""

import asyncio
import contextlib
import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager

import msgspec
from aiohttp import hdrs, web
from msgspec import Raw, Struct, structs

PIECE_BYTES = 1_000_000

_GAP = b"\0"  # No JSON holds this byte.


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


async def in_pieces(request: web.Request, value: object, streaming: AbstractContextManager[None]) -> web.StreamResponse:
    """For an answer that may hold a list of many megabytes. A short one is sent whole, with its length."""
    await asyncio.sleep(0)  # Reading it may have been enough for one pass of the event loop.
    pieces = _pieces(value)
    first = next(pieces)
    if len(first) < PIECE_BYTES:
        return web.Response(body=first, content_type="application/json")
    response = web.StreamResponse(headers={hdrs.CONTENT_TYPE: "application/json"})
    with streaming, contextlib.suppress(ConnectionError):
        await response.prepare(request)
        for piece in itertools.chain([first], pieces):
            await asyncio.sleep(0)
            await response.write(piece)
    return response


def _pieces(value: object) -> Iterator[bytearray]:
    """All but the last have `PIECE_BYTES` or more."""
    lists, frame = _without_lists(value)
    *before, end = msgspec.json.encode(frame).split(_GAP)
    piece, encode_into = bytearray(), msgspec.json.Encoder().encode_into
    for part, items in zip(before, lists, strict=True):
        piece += part
        for item in items:
            if len(piece) >= PIECE_BYTES:
                yield piece
                piece = bytearray()
            encode_into(item, piece, -1)
            piece += b","
        piece[-1:] = b"]"
    piece += end
    yield piece


def _without_lists(value: object) -> tuple[list[list[object]], object]:
    """The lists that the value is or has as fields, and the value with a gap for the items of each."""
    gap = Raw(b"[" + _GAP)
    if isinstance(value, Struct):
        lists = {name: field for name, field in structs.asdict(value).items() if isinstance(field, list) and field}
        return list(lists.values()), structs.replace(value, **dict.fromkeys(lists, gap))
    return ([value], gap) if isinstance(value, list) and value else ([], value)
