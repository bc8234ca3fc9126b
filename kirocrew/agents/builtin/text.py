"""Makes text fit to be kept and shown: without the key, and of a bounded length."""

HIDDEN_KEY = "[API key hidden]"
SHORTEST_SECRET = 8
"""Anything shorter is a local server's stand-in, such as `ollama`, and an ordinary word elsewhere."""


def hide_key(text: str, key: str) -> str:
    return text.replace(key, HIDDEN_KEY) if len(key) >= SHORTEST_SECRET else text


def clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[… too long: the middle is left out …]\n{text[-limit // 2 :]}"
