"""A turn's tool calls, each as one row that follows the agent's reports."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from kirocrew.agents import acp
from kirocrew.chat import rows, turns
from kirocrew.chat.model import Role, Slot
from kirocrew.home import Home
from kirocrew.ids import RowId, TurnId
from kirocrew.redaction import redact
from kirocrew.store import Store, Tx
from kirocrew.text import clip

MAX_TITLE = 2000
MAX_OUTPUT = 20_000
MAX_INPUT = 200_000
MAX_DIFFS = 20
MAX_NAMED = 200

_DONE = ("completed", "failed")


class ToolCalls:
    def __init__(self, store: Store, slot: Slot, turn_id: TurnId, keys: list[str]) -> None:
        self.finished = 0
        self._store, self._slot, self._turn_id, self._keys = store, slot, turn_id, keys
        self._rows: dict[str, RowId | None] = {}
        self._open: dict[str, acp.ToolFields] = {}

    @property
    def count(self) -> int:
        return len(self._rows)

    @property
    def running(self) -> bool:
        return bool(self._open)

    def merged(self, news: acp.ToolFields) -> acp.ToolFields:
        """All that is known of the call: agents leave out what they have said before."""
        known = self._open.get(news.tool_call_id, acp.ToolFields(news.tool_call_id))
        changed = {name: value for name, value in msgspec.structs.asdict(news).items() if value is not None}
        return msgspec.structs.replace(known, **changed)

    async def record(self, news: acp.ToolFields) -> None:
        call_id = news.tool_call_id
        if isinstance(news, acp.ToolCall) and not isinstance(news, acp.ToolCallUpdate) and call_id not in self._open:
            self._rows[call_id] = None  # Some agents use an id again for a new call.
        call = self.merged(news)
        over = call.status in _DONE or (self._rows.get(call_id) is not None and call_id not in self._open)
        if over:
            self.finished += self._open.pop(call_id, None) is not None or self._rows.get(call_id) is None
        else:
            self._open[call_id] = call
        self._rows[call_id] = await self._store.insist(self._write, self._rows.get(call_id), news, over)

    async def abandon(self) -> None:
        """The prompt that they belonged to is over."""
        self._open.clear()
        await self._store.insist(rows.finish_tool_calls, self._slot, self._turn_id)

    def _write(self, tx: Tx, row_id: RowId | None, news: acp.ToolFields, over: bool) -> RowId | None:
        turn = turns.if_open(tx, self._turn_id)
        if turn is None or turn.stopping:  # Some agents report a command that the Stop killed as completed.
            return row_id
        if row_id is None:
            meta = {"status": "pending"} | details(news, self._keys)
            return rows.add(tx, self._slot, Role.TOOL, title(news, self._keys), "", meta, self._turn_id, not over).id
        content = title(news, self._keys) if news.title else None
        return rows.change(tx, self._slot, row_id, content=content, finished=over, **details(news, self._keys)).id


def title(call: acp.ToolFields, keys: list[str]) -> str:
    return _safe(call.title or call.kind or "Tool call", MAX_TITLE, keys)


def details(call: acp.ToolFields, keys: list[str]) -> dict[str, Any]:
    """The call as a row's meta: redacted, bounded, and without what the agent did not say."""
    content = call.content or []
    output = "\n".join(part.content.text for part in content if part.content and part.content.text)
    diffs = [
        {
            name: _safe(text or "", MAX_INPUT, keys)
            for name, text in (("path", p.path), ("old", p.old_text), ("new", p.new_text))
        }
        for p in content[:MAX_DIFFS]
        if p.type == "diff"
    ]
    found = {
        "tool_call_id": call.tool_call_id[:200],
        "tool_kind": call.kind and call.kind[:40],
        "status": call.status and call.status[:40],
        "input": _safe_input(call.raw_input, keys),
        "output": _safe(output, MAX_OUTPUT, keys),
        "diffs": diffs,
    }
    return {name: value for name, value in found.items() if value}


def only_reads(call: acp.ToolFields, folder: Path, home: Home) -> bool:
    """Whether `trust_reads` covers the call: it reads or searches, and cannot reach into the data folder."""
    if call.kind not in ("read", "search"):
        return False
    named = [*_strings(call.raw_input), *(place.path for place in call.locations or ()), *(call.title or "").split()]
    if len(named) > MAX_NAMED:
        return False
    for text in [".", *named] if call.kind == "search" else named:
        if len(text) > 4096 or "\0" in text:
            return False
        # A pattern reaches whatever is below its last plain folder.
        plain = text.strip("'\"`").removeprefix("file://").translate(str.maketrans("?[{", "***")).partition("*")
        start = os.path.expanduser(os.path.expandvars(plain[0]))  # noqa: PTH111 - Path's form raises for a stranger's ~
        path = Path(os.path.realpath(folder / (start.rpartition("/")[0] + "/" if plain[1] and "/" in start else start)))
        if path.is_relative_to(home.path) or home.path.is_relative_to(path) or f"{home.path}/" in f"{text}/":
            return False
    return True


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _safe(text: str, limit: int, keys: list[str]) -> str:
    return clip(redact(text[: limit * 2], keys), limit)


def _safe_input(value: object, keys: list[str]) -> object:
    encoded = msgspec.json.encode(value)
    return _redacted(value, keys) if len(encoded) <= MAX_INPUT else _safe(encoded.decode(), MAX_INPUT, keys)


def _redacted(value: object, keys: list[str]) -> object:
    if isinstance(value, dict):
        return {redact(name, keys): _redacted(item, keys) for name, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, keys) for item in value]
    return redact(value, keys) if isinstance(value, str) else value
