"""Notes and context entries: what a program tells a chat without spending a turn."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, cast

from msgspec import UNSET, Meta, Struct, UnsetType

from kirocrew import audit
from kirocrew.callers import Caller
from kirocrew.chat import context, notes
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.redaction import redact
from kirocrew.store import Db, Tx

NOTE_MAX_AGE = 24 * 3600


class NoteRequest(validators.Request, rename="camel"):
    """`maxAge` is how many seconds the agent may still be told; null means for ever."""

    content: Annotated[str, Meta(min_length=1, max_length=validators.MAX_NOTE)]
    source: str | None = None
    max_age: Annotated[float, Meta(gt=0)] | UnsetType | None = UNSET

    nullable = ("maxAge",)

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        validators.check_text(fields, "content", validators.MAX_NOTE)
        validators.check_source(fields.get("source"))
        validators.check_max_age(fields.get("maxAge"))


class ContextAccepted(Struct, rename="camel"):
    """`pending` counts what the agent is still to receive."""

    ok: bool
    id: str
    pending: int


class NoteAccepted(ContextAccepted):
    appended: bool
    visible_deferred: bool
    delivery_conditional: bool
    context_skipped: bool


class Receipt(Struct):
    id: str
    visible: Literal["held", "shown", "dropped", "none"]
    context: Literal["held", "queued", "delivered", "expired", "skipped", "dropped"]


def post_note(tx: Tx, caller: Caller, slot_id: SlotId, request: NoteRequest) -> NoteAccepted:
    slot = ownership.by_id(tx, caller, slot_id)
    note = notes.accept(tx, slot, _entry(tx, caller, request, "note", NOTE_MAX_AGE))
    return NoteAccepted(True, str(note.id), note.pending, not note.held, note.held, note.held, note.skipped)


def post_context(tx: Tx, caller: Caller, slot_id: SlotId, request: NoteRequest) -> ContextAccepted:
    slot = ownership.by_id(tx, caller, slot_id)
    note_id, pending = context.accept(tx, slot, _entry(tx, caller, request, caller.app or "context", None))
    return ContextAccepted(True, str(note_id), pending)


def discard_context(tx: Tx, caller: Caller, slot_id: SlotId, note_id: int) -> None:
    slot = ownership.by_id(tx, caller, slot_id)
    context.discard(tx, slot, note_id)
    audit.record(tx, "context_discarded", caller, slot.name, note=str(note_id))


def note_receipt(db: Db, caller: Caller, slot_id: SlotId, note_id: int, now: float) -> Receipt:
    note = context.find(db, ownership.by_id(db, caller, slot_id).id, note_id)
    if note is None:
        raise ApiError(Code.NOTE_NOT_FOUND)
    # The store learns of an expiry a little late. An entry that a turn carries no longer expires.
    waits = note.context == "held" or (note.context == "queued" and note.turn_id is None)
    expired = waits and note.expires_at is not None and note.expires_at <= now
    return Receipt(str(note.id), cast(Any, note.visible), cast(Any, "expired" if expired else note.context))


def _entry(tx: Tx, caller: Caller, request: NoteRequest, source: str, max_age: float | None) -> context.Entry:
    max_age = max_age if request.max_age is UNSET else request.max_age
    return context.Entry(
        content=redact(request.content),
        source=redact((request.source or "").strip()) or source,
        app=caller.app,
        expires_at=None if max_age is None else tx.now + max_age,
    )
