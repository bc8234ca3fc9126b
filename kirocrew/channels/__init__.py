"""Slack and Discord. The rules are in this package's modules, once; `slack` and `discord` only translate."""
