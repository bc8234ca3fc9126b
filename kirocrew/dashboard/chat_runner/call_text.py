"""A tool call as a row shows it: redacted, bounded, and without what the agent did not say."""

from typing import Any

import msgspec

from kirocrew.agents import acp
from kirocrew.agents.call_limits import MAX_DIFF_BYTES, MAX_DIFFS, MAX_INPUT, MAX_INPUT_DEPTH, MAX_OUTPUT, MAX_TITLE
from kirocrew.redaction import redact
from kirocrew.text import clip


def title(call: acp.ToolFields, keys: list[str]) -> str:
    return _safe(call.title or call.kind or "Tool call", MAX_TITLE, keys)


def details(call: acp.ToolFields, keys: list[str]) -> dict[str, Any]:
    found = {
        "tool_call_id": call.tool_call_id[:200],
        "tool_kind": call.kind and call.kind[:40],
        "status": call.status and call.status[:40],
        "input": _safe_input(call.raw_input, keys),
        "output": _safe(call.output, MAX_OUTPUT, keys),
        "diffs": _diffs((call.content or [])[:MAX_DIFFS], keys),
    }
    return {name: value for name, value in found.items() if value}


def _diffs(content: list[acp.ToolContent], keys: list[str]) -> list[dict[str, str]]:
    diffs, room = [], MAX_DIFF_BYTES
    for part in content:
        if part.type == "diff":
            limit = max(min(MAX_INPUT, room // 2), MAX_TITLE)
            old, new = (_safe(text or "", limit, keys) for text in (part.old_text, part.new_text))
            diffs.append({"path": _safe(part.path or "", MAX_TITLE, keys), "old": old, "new": new})
            room -= len(msgspec.json.encode([old, new]))
    return diffs


def _safe(text: str, limit: int, keys: list[str]) -> str:
    return clip(redact(text[: limit * 2], keys), limit)


def _safe_input(value: object, keys: list[str]) -> object:
    if isinstance(value, str):
        return _safe(value, MAX_INPUT, keys)
    encoded = msgspec.json.encode(value)
    return _redacted(value, keys) if len(encoded) <= MAX_INPUT else _safe(encoded.decode(), MAX_INPUT, keys)


def _redacted(value: object, keys: list[str], depth: int = 0) -> object:
    if isinstance(value, dict | list) and depth == MAX_INPUT_DEPTH:
        return msgspec.json.encode(_redacted(value, keys, depth + 1)).decode()
    if isinstance(value, dict):
        return {redact(name, keys): _redacted(item, keys, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, keys, depth + 1) for item in value]
    return redact(value, keys) if isinstance(value, str) else value
