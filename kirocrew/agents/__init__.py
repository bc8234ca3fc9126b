"""Agents as child processes that speak ACP. Nothing here knows of slots or the store."""
