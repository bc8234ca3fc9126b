"""The rules of a chat, as SQL and plain functions. Nothing here awaits."""
