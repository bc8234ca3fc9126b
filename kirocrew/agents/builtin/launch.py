"""What the gateway tells the built-in agent when it starts it."""

from msgspec import Struct

from kirocrew.settings import ModelSettings

VARIABLE = "BUILTIN_AGENT"
"""Holds a `Launch` as JSON. The agent removes it from its environment, so no shell command inherits the key."""


class Launch(Struct):
    model: ModelSettings
    key: str
    """Empty for a local server that needs none."""
    sessions: str
    """The folder of the session logs."""
    forbidden: str
    """The data folder, which every tool refuses."""
