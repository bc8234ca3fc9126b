"""A program that reads one long line of an agent's, and writes shorter ones with all that the gateway would use of it.

Decoding megabytes is one call that holds Python's lock, so in a thread it would hold the event loop too.
"""

import contextlib
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from kirocrew import jsonrpc
from kirocrew.agents import acp
from kirocrew.text import TRUNCATED

MAX_TEXT = 400_000
"""Twice what a row keeps of any one text, so that a secret which the row's cut goes through is still seen whole."""
MAX_TEXTS = 2_000_000
MAX_PARTS = 1000
MAX_MEMBERS = 20
CHUNK = 50_000


def abridged(message: jsonrpc.Message) -> Iterator[dict[str, object]]:
    """The fields of each line, besides its id."""
    if message.method is not None:
        for params in _params(message):
            yield {"method": message.method[:MAX_PARTS], "params": params}
    elif error := message.error:
        yield {"error": replace(error, message=error.message[:MAX_TEXT], data=_short_members(error.data))}
    else:
        yield {"result": _short_members(msgspec.json.decode(message.result))}


def _params(message: jsonrpc.Message) -> list[object]:
    """Params that have no use, or are not valid, become empty: the gateway answers those just the same."""
    with contextlib.suppress(jsonrpc.RpcError):
        if message.method == "session/update":
            news = jsonrpc.decode_params(message.params, acp.SessionUpdate)
            return [replace(news, update=update) for update in _updates(news.update)]
        if message.method == "session/request_permission":
            request = jsonrpc.decode_params(message.params, acp.PermissionRequest)
            return [replace(request, tool_call=_call(request.tool_call), options=request.options[:MAX_PARTS])]
    return [{}]


def _updates(update: acp.Update) -> Iterator[object]:
    if isinstance(update, acp.TextChunk):
        text, meta = update.content.text or "", _short_members(update.meta)
        for start in range(0, len(text) or 1, CHUNK):
            yield replace(
                update, content=acp.Content("text", text[start : start + CHUNK]), meta=None if start else meta
            )
    elif isinstance(update, acp.ToolCall):
        yield _call(update)
    elif isinstance(update, acp.SessionInfo):
        yield replace(update, meta=_short_members(update.meta))
    else:
        yield update


def _call(call: acp.ToolFields) -> acp.ToolFields:
    room = MAX_TEXTS

    def cut(text: str | None) -> str | None:
        nonlocal room
        if text and len(text) > MAX_PARTS:
            text = text[:MAX_TEXT] if room > 0 else TRUNCATED
            room -= len(text)
        return text

    def part(each: acp.ToolContent) -> acp.ToolContent:
        block = each.content and acp.Content(each.content.type, cut(each.content.text))
        return acp.ToolContent(each.type, block, cut(each.path), cut(each.old_text), cut(each.new_text))

    given = call.raw_input if isinstance(call.raw_input, str) else msgspec.json.encode(call.raw_input).decode()
    return replace(
        call,
        title=cut(call.title),
        raw_input=call.raw_input if len(given) <= MAX_TEXT else given[:MAX_TEXT],
        locations=call.locations and [acp.Location(cut(each.path) or "") for each in call.locations[:MAX_PARTS]],
        content=call.content and list(map(part, call.content[:MAX_PARTS])),
    )


def _short_members(value: Any) -> Any:
    """Such as a new session's id without its list of models, or an error's kind without the request that it quotes."""
    if not isinstance(value, dict):
        return value[:MAX_TEXT] if isinstance(value, str) else None
    members = itertools.islice(value.items(), MAX_MEMBERS)
    return {
        name: member[:CHUNK] if isinstance(member, str) else member
        for name, member in members
        if isinstance(member, str) or len(msgspec.json.encode(member)) <= CHUNK
    }


if __name__ == "__main__":
    if whole := jsonrpc.read_line(sys.stdin.buffer.readline()):
        with contextlib.suppress(ValueError, RecursionError):
            sys.stdout.buffer.writelines(jsonrpc.encode_message(id=whole.id, **fields) for fields in abridged(whole))
