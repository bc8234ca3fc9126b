"""Text cut to a length, or fenced for Markdown."""

import re

TRUNCATED = "…[truncated]"


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - len(TRUNCATED), 0)] + TRUNCATED


def clip_start(text: str, limit: int) -> str:
    """For an agent's answer, whose conclusion comes last."""
    return text if len(text) <= limit else "…" + text[len(text) - limit + 1 :]


def clip_middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[… too long: the middle is left out …]\n{text[-limit // 2 :]}"


def fenced(text: str) -> str:
    """Markdown that shows the text as it is, whatever it holds."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
