"""Mates: named profiles, each with a standing chat. The profile is kept on that chat, where every turn finds it."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from kirocrew import audit
from kirocrew.callers import Caller, CallerKind
from kirocrew.chat import slots, turns
from kirocrew.chat.events import SlotClosed
from kirocrew.chat.model import Mode, Terms
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.dashboard.chat_api.slot_lifecycle import Folder, Name
from kirocrew.dashboard.chat_runner.frames import defuse
from kirocrew.errors import ApiError, Code
from kirocrew.events import Event
from kirocrew.ids import SlotId
from kirocrew.redaction import redact
from kirocrew.store import Db, Record, Tx, columns

MAX_NAME = 64
MAX_INSTRUCTIONS = 40_000

MateName = Annotated[str, Meta(max_length=MAX_NAME)]


class MateEdit(validators.Request):
    """An absent field stays as it is. With `accepts_agents`, other chats' agents may send it messages."""

    description: Annotated[str, Meta(max_length=500)] | None = None
    instructions: Annotated[str, Meta(max_length=MAX_INSTRUCTIONS)] | None = None
    agent: Name | None = None
    folder: Folder | None = None
    mode: Mode | None = None
    accepts_agents: bool | None = None


class NewMate(MateEdit, kw_only=True):
    """Its `mode` is `normal` unless given."""

    name: MateName

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        validators.check_text(fields, "name", MAX_NAME)
        name = fields["name"].strip()
        if not (name[0].isalnum() and name.isprintable()) or set(name) & set("/\\"):
            raise ApiError(Code.INVALID_MATE_NAME)


class Mate(Record, frozen=True):
    name: str
    slot_id: SlotId
    description: str
    accepts_agents: bool


class Profile(Struct):
    """`slot` is the key of its standing chat."""

    name: str
    slot: str
    description: str
    instructions: str
    agent: str
    folder: str
    mode: Mode
    accepts_agents: bool


class ChatRenewed(Event, frozen=True):
    """A mate's chat was closed, and a new one has taken its place."""

    old: SlotId
    new: SlotId


_SELECT = f"SELECT {columns(Mate)} FROM mates"


def listed(db: Db) -> list[Mate]:
    return db.all(Mate, f"{_SELECT} ORDER BY name")


def named(db: Db, name: str) -> Mate:
    if mate := db.one(Mate, f"{_SELECT} WHERE name = ?", name.strip()):
        return mate
    raise ApiError(Code.MATE_NOT_FOUND)


def profile(db: Db, mate: Mate) -> Profile:
    slot = slots.get(db, mate.slot_id)
    assert slot.standing_mode
    return Profile(
        *(mate.name, slot.name, mate.description, slot.instructions),
        *(slot.agent, slot.folder, slot.standing_mode, mate.accepts_agents),
    )


def create(tx: Tx, caller: Caller, request: NewMate) -> Profile:
    name = request.name.strip()
    if tx.value("SELECT 1 FROM mates WHERE name = ?", name):
        raise ApiError(Code.MATE_EXISTS, name)
    slot = slots.create(tx, slots.free_name(tx, f"mate-{name.lower()}"), standing_mode=Mode.NORMAL)
    slots.retitle(tx, slot, name)
    tx.insert("mates", name=name, slot_id=slot.id, description="", accepts_agents=False)
    return edit(tx, caller, name, request)


def edit(tx: Tx, caller: Caller, name: str, request: MateEdit) -> Profile:
    """A new mode holds at once. The agent, the folder and the instructions can change only between turns."""
    mate = named(tx, name)
    slot = slots.get(tx, mate.slot_id)
    chats.update_slot(tx, caller, slot.id, chats.SlotEdit(agent=request.agent, folder=request.folder))
    if request.instructions is not None and (instructions := _tidy(request.instructions)) != slot.instructions:
        if turns.open_in(tx, slot.id):
            raise ApiError(Code.SLOT_RUNNING)
        slots.update(tx, slot.id, instructions=instructions)
        slots.forget_agent_session(tx, slot.id)
    if request.mode not in (None, slot.standing_mode):
        slots.update(tx, slot.id, standing_mode=request.mode, mode=request.mode)
    tx.run(
        "UPDATE mates SET description = coalesce(?, description), accepts_agents = coalesce(?, accepts_agents)"
        " WHERE name = ?",
        *(request.description, request.accepts_agents, mate.name),
    )
    saved = profile(tx, named(tx, name))
    audit.record(tx, "mate_saved", caller, slot.name, mode=saved.mode, accepts_agents=saved.accepts_agents)
    return saved


def delete(tx: Tx, caller: Caller, name: str) -> None:
    """Its chat is closed, and keeps its transcript."""
    mate = named(tx, name)
    tx.run("DELETE FROM mates WHERE name = ?", mate.name)
    _take_profile_from(tx, mate.slot_id)
    audit.record(tx, "mate_deleted", caller, slots.get(tx, mate.slot_id).name)
    chats.close_slot(tx, caller, mate.slot_id)


def renew_chat(tx: Tx, event: SlotClosed) -> None:
    """Closing a mate's chat starts it afresh: same name, same profile, same files, and stopped if it was."""
    old = event.slot
    if old.standing_mode is None or not tx.value("SELECT 1 FROM mates WHERE slot_id = ?", old.id):
        return
    folder = slots.working_folder(old, tx.home, tx.settings)
    new = slots.create(
        tx,
        old.name,
        title=old.title,
        agent=old.agent,
        folder=str(folder) if folder.is_dir() else old.folder,
        instructions=old.instructions,
        standing_mode=old.standing_mode,
        mode=old.standing_mode,
        stopped=old.stopped,
    )
    tx.run("UPDATE mates SET slot_id = ? WHERE slot_id = ?", new.id, old.id)
    _take_profile_from(tx, old.id)
    tx.emit(ChatRenewed(old.id, new.id))


def open_to(db: Db, caller: Caller, slot_id: SlotId) -> list[Mate]:
    """The mates that this chat's agent may write to. An app's chat and a private one keep to themselves."""
    slot = ownership.by_id(db, caller, slot_id)
    if slot.app or slot.private:
        return []
    return [mate for mate in listed(db) if mate.accepts_agents and mate.slot_id != slot.id]


def send_from_agent(tx: Tx, caller: Caller, slot_id: SlotId, name: str, message: str) -> chats.Sent:
    """The turn asks before every tool call, whatever the mate's mode: an agent cannot borrow another chat's Trust."""
    mate = named(tx, name)
    if mate not in open_to(tx, caller, slot_id):
        raise ApiError(Code.MATE_NOT_FOUND)
    origin = slots.get(tx, slot_id).name
    audit.record(tx, "mate_message", caller, origin, to=slots.get(tx, mate.slot_id).name)
    sender = Caller(CallerKind.AGENT, caller.name, slot_id=mate.slot_id)
    text = f"[From the agent of the chat {origin}]\n{defuse(redact(message))}"
    return chats.send_to_slot(tx, sender, mate.slot_id, text, terms=Terms(mode=Mode.NORMAL))


def _take_profile_from(tx: Tx, slot_id: SlotId) -> None:
    """If it is ever reopened, it is a chat like any other."""
    slots.update(tx, slot_id, standing_mode=None, instructions="")
    slots.forget_agent_session(tx, slot_id)


def _tidy(instructions: str) -> str:
    return instructions.removeprefix("\ufeff").replace("\r\n", "\n").strip()
