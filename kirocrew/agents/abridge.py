"""A program that answers each long line of an agent's with short ones, which hold all that the gateway would use of it,
and then an empty one. Decoding megabytes is one call, which would hold the event loop even from a thread.
"""

import contextlib
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from kirocrew import jsonrpc
from kirocrew.agents import acp
from kirocrew.agents.call_limits import MAX_DIFF_BYTES, MAX_DIFFS, MAX_INPUT
from kirocrew.text import clip, json_weight

# More than a row keeps, so that a secret which the row's own cut goes through is still seen whole.
LONG_TEXT, ALL_DIFFS = MAX_INPUT * 5 // 4, MAX_DIFF_BYTES * 5 // 4
SHORT_TEXT = 10_000
CHUNK = 50_000
MAX_ITEMS = 250
MAX_MEMBERS = 20


def abridged(message: jsonrpc.Message) -> Iterator[dict[str, object]]:
    """The fields of each line, besides its id."""
    if message.method is not None:
        for params in _params(message):
            yield {"method": message.method[:SHORT_TEXT], "params": params}
    elif error := message.error:
        yield {"error": replace(error, message=clip(error.message, LONG_TEXT), data=_short_members(error.data))}
    else:
        members = None
        with contextlib.suppress(msgspec.ValidationError):
            members = msgspec.json.decode(message.result, type=dict[str, Raw])
        yield {"result": _short_members(members)}


def _params(message: jsonrpc.Message) -> list[object]:
    """Params that have no use, or are not valid, become empty: the gateway answers those just the same."""
    with contextlib.suppress(jsonrpc.RpcError):
        if message.method == "session/update":
            news = jsonrpc.decode_params(message.params, acp.SessionUpdate)
            return [replace(news, update=update) for update in _updates(news.update)]
        if message.method == "session/request_permission":
            request = jsonrpc.decode_params(message.params, acp.PermissionRequest)
            return [replace(request, tool_call=_call(request.tool_call), options=request.options[:MAX_ITEMS])]
    return [{}]


def _updates(update: acp.Update) -> Iterator[object]:
    if isinstance(update, acp.TextChunk):
        text, meta = update.content.text or "", _short_members(update.meta)
        for start in range(0, len(text) or 1, CHUNK):
            content = acp.Content("text", text[start : start + CHUNK])
            yield replace(update, content=content, meta=None if start else meta)
    elif isinstance(update, acp.ToolCall):
        yield _call(update)
    elif isinstance(update, acp.SessionInfo):
        yield replace(update, meta=_short_members(update.meta))
    else:
        yield update


def _call(call: acp.ToolFields) -> acp.ToolFields:
    """What is cut stays too long for `trust_reads` to approve."""
    given = call.raw_input if isinstance(call.raw_input, str) else msgspec.json.encode(call.raw_input).decode()
    fits = len(given) <= LONG_TEXT and json_weight(given) <= 2 * LONG_TEXT
    output = acp.ToolContent("content", acp.Content("text", clip(call.output, LONG_TEXT)))
    return replace(
        call,
        title=call.title and clip(call.title, SHORT_TEXT),
        raw_input=call.raw_input if fits else clip(given, LONG_TEXT),
        locations=call.locations and [acp.Location(each.path[:SHORT_TEXT]) for each in call.locations[:MAX_ITEMS]],
        content=call.content and [*_diffs(call.content), output],
    )


def _diffs(content: list[acp.ToolContent]) -> Iterator[acp.ToolContent]:
    room = ALL_DIFFS
    for part in content[:MAX_DIFFS]:
        if part.type == "diff":
            old, new = (
                clip(text or "", LONG_TEXT if room > 0 else SHORT_TEXT) for text in (part.old_text, part.new_text)
            )
            room -= len(old) + len(new)
            yield acp.ToolContent(part.type, None, clip(part.path or "", SHORT_TEXT), old, new)


def _short_members(value: Any) -> Any:
    """Such as a new session's id without its list of models, or an error's kind without the request that it quotes."""
    if not isinstance(value, dict):
        return clip(value, CHUNK) if isinstance(value, str) else None
    return {
        name: clip(member, CHUNK) if isinstance(member, str) else member
        for name, member in itertools.islice(value.items(), MAX_MEMBERS)
        if isinstance(member, str) or json_weight(msgspec.json.encode(member)) <= CHUNK
    }


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        if whole := jsonrpc.read_line(line):
            with contextlib.suppress(RecursionError):  # It is passed over, like any line that cannot be read.
                sys.stdout.buffer.writelines(jsonrpc.encode_message(id=whole.id, **each) for each in abridged(whole))
        sys.stdout.buffer.write(b"\n")
        sys.stdout.buffer.flush()
