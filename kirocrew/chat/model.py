"""What a chat is made of: slots, turns, rows and messages."""

import enum
from typing import Any

from msgspec import Struct

from kirocrew.chat.endings import Ending
from kirocrew.chat.origins import Origin
from kirocrew.ids import RowId, SlotId, TurnId
from kirocrew.store import Record


class MemoryMode(enum.StrEnum):
    PERSISTENT = "persistent"
    INCOGNITO = "incognito"
    TEMPORARY = "temporary"


class Mode(enum.StrEnum):
    """An approval mode. Each allows more than the one before."""

    NORMAL = "normal"
    TRUST_READS = "trust_reads"
    TRUST = "trust"


class Role(enum.StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"
    PERMISSION = "permission"
    INJECT = "inject"
    ERROR = "error"
    SYSTEM = "system"


class Kind(enum.StrEnum):
    """The kinds of `inject` and `system` rows. An `error` row's kind is its turn's ending."""

    NOTE = "note"
    CONTINUE = "continue"
    COMPRESS = "compress"
    THOUGHT = "thought"
    SUMMARY = "summary"
    TRANSIENT_RETRY = "transient_retry"
    AUTO_RESUME_PAUSED = "auto_resume_paused"
    APPROVAL_MODE_DROPPED = "approval_mode_dropped"


class Slot(Record, frozen=True):
    """A slot as it was when it was read. The schema describes the fields."""

    id: SlotId
    name: str
    title: str
    agent: str
    folder: str
    memory_mode: MemoryMode
    app: str | None
    session: str | None
    parent_id: SlotId | None
    mode: Mode
    standing_mode: Mode | None
    instructions: str
    agent_session: str | None
    known_row: RowId
    stopped: bool
    paused: bool
    last_turn: TurnId | None
    closed_at: float | None

    @property
    def private(self) -> bool:
        """Left out of search, recall, export and notification text, and never resumed automatically."""
        return self.memory_mode is not MemoryMode.PERSISTENT


class Turn(Record, frozen=True):
    id: TurnId
    slot_id: SlotId
    origin: Origin
    unattended: bool
    opening_row: RowId
    request_row: RowId
    job: str
    mode: Mode | None
    time_limit: float | None
    stopping: bool
    input_tokens: int
    output_tokens: int
    cost: float
    ending: Ending | None
    error_row: RowId | None


class Row(Struct, frozen=True):
    id: RowId
    slot_id: SlotId
    turn_id: TurnId | None
    role: str
    kind: str
    at: float
    unfinished: bool
    meta: dict[str, Any]
    content: str


class Terms(Struct, frozen=True, omit_defaults=True):
    """What the background work that asks for a turn declares for it, and for its resumes."""

    job: str = ""
    """Names that work, such as `cron:12`. It finds its turns by this, and reports their failures itself."""
    mode: Mode | None = None
    time_limit: float | None = None


class Message(Struct, frozen=True, omit_defaults=True):
    """What opens a turn, now or from the queue."""

    content: str
    origin: Origin
    role: Role = Role.USER
    kind: str = ""
    meta: dict[str, Any] = {}
    terms: Terms = Terms()
