"""What a turn may do, by where it came from."""

import enum
from typing import NamedTuple


class Origin(enum.StrEnum):
    PERSON = "person"
    """A person's message or Resume, from the dashboard or a channel."""
    PROGRAM = "program"
    """An app's, a cron job's or an agent's message or Continue."""
    AUTOMATIC = "automatic"
    """An automatic resume."""
    STAGE = "stage"
    """A plan's stage or a synthesis, and a resume of either."""


class Rights(NamedTuple):
    claims_context: bool
    flushes_held_notes: bool
    resets_budget: bool


RIGHTS = {
    Origin.PERSON: Rights(claims_context=True, flushes_held_notes=True, resets_budget=True),
    Origin.PROGRAM: Rights(claims_context=True, flushes_held_notes=True, resets_budget=False),
    Origin.AUTOMATIC: Rights(claims_context=True, flushes_held_notes=True, resets_budget=False),
    Origin.STAGE: Rights(claims_context=False, flushes_held_notes=False, resets_budget=False),
}
