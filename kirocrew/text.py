"""Text weighed, cut to a length, indented, or fenced for Markdown."""

import io
import json
import re

TRUNCATED = "…[truncated]"


def json_weight(text: str | bytes) -> int:
    """What it costs to decode, in characters. A list or an object counts for 20, since the collector must visit it."""
    nested = text.count("[") + text.count("{") if isinstance(text, str) else text.count(b"[") + text.count(b"{")
    return len(text) + 20 * nested


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - len(TRUNCATED), 0)] + TRUNCATED


def clip_start(text: str, limit: int) -> str:
    """For an agent's answer, whose conclusion comes last."""
    return text if len(text) <= limit else "…" + text[len(text) - limit + 1 :]


def clip_middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[… too long: the middle is left out …]\n{text[-limit // 2 :]}"


def indented(value: object, limit: int) -> str:
    """As JSON, up to a little past `limit`: indenting a deeply nested value multiplies its length."""
    text = io.StringIO()
    for piece in json.JSONEncoder(ensure_ascii=False, indent=2).iterencode(value):
        text.write(piece)
        if text.tell() > limit:
            break
    return text.getvalue()


def fenced(text: str) -> str:
    """Markdown that shows the text as it is, whatever it holds."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
