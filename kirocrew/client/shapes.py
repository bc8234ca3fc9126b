"""The gateway's answers. Fields that a newer gateway adds are passed over."""

from typing import Any, Literal

from msgspec import Struct


class Slot(Struct, frozen=True):
    """A chat. `key` is its name."""

    key: str
    title: str
    agent: str
    messages: int
    running: bool
    queue_depth: int
    pending_approval: bool
    interrupted: bool
    state: str
    last_ts: str
    last_message: str
    app: str | None


class Row(Struct, frozen=True):
    role: str
    content: str
    ts: str
    meta: dict[str, Any]


class Transcript(Struct, frozen=True):
    """`next_before` leads to older rows, and `events(after=n)` to what has happened since."""

    key: str
    running: bool
    messages: list[Row]
    total: int
    next_before: int | None
    n: int


class Note(Struct, frozen=True, rename="camel"):
    """A note or a context entry that is on disk. `pending` counts what the agent is still to receive."""

    id: str
    pending: int
    visible_deferred: bool = False
    context_skipped: bool = False


class Receipt(Struct, frozen=True):
    id: str
    visible: Literal["held", "shown", "dropped", "none"]
    context: Literal["held", "queued", "delivered", "expired", "skipped", "dropped"]


class Sent(Struct, frozen=True):
    """The message opened `turn`, or is `queued` under `id`."""

    slot: str
    turn: int | None = None
    queued: bool = False
    id: str | None = None


class Event(Struct, frozen=True):
    type: str
    data: Any
    n: int
