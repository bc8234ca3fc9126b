"""Keeps the API key out of text that is stored or shown."""

HIDDEN_KEY = "[API key hidden]"
SHORTEST_SECRET = 8
"""Anything shorter is a local server's stand-in, such as `ollama`, and an ordinary word elsewhere."""


def hide_key(text: str, key: str) -> str:
    return text.replace(key, HIDDEN_KEY) if len(key) >= SHORTEST_SECRET else text
