"""A small async client of the gateway. It imports none of the server."""

from kirocrew.client.client import Client
from kirocrew.client.errors import (
    AuthFailed,
    Full,
    KiroCrewError,
    NotPermitted,
    NotStreamed,
    SlotNotFound,
    TurnFailed,
    Unreachable,
)
from kirocrew.client.shapes import Event, Note, Receipt, Row, Sent, Slot, Transcript

__all__ = [
    "AuthFailed",
    "Client",
    "Event",
    "Full",
    "KiroCrewError",
    "NotPermitted",
    "NotStreamed",
    "Note",
    "Receipt",
    "Row",
    "Sent",
    "Slot",
    "SlotNotFound",
    "Transcript",
    "TurnFailed",
    "Unreachable",
]
