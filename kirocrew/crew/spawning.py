"""Operations on sub-agents: start, find, list and cancel."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from kirocrew import audit
from kirocrew.callers import GATEWAY, Caller, CallerKind
from kirocrew.chat import erasure, slots, turns
from kirocrew.chat.model import Slot
from kirocrew.crew import subagents
from kirocrew.crew.subagents import State, Subagent
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx

MAX_TASK = 40_000
MAX_AWAITED = 50
KEPT_PER_CHAT = 100
MAX_LISTED = 200

Task = Annotated[str, Meta(min_length=1, max_length=MAX_TASK)]

_ROLE = (
    "You are a sub-agent with one task. Nobody will answer a question, and other agents may be working in the same"
    " folder. Your reply is all that is passed on, so end with your findings in full."
)


class SpawnRequest(validators.Request):
    """The chat named by `slot` gets the result in a synthesis turn. With none, the result is only fetched."""

    task: Task
    agent: Annotated[str, Meta(max_length=slots.MAX_NAME)] = ""
    slot: str = ""

    names_slot = "slot"

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        validators.check_text(fields, "task", MAX_TASK)


def spawn(tx: Tx, caller: Caller, request: SpawnRequest) -> int:
    parent = ownership.by_name(tx, caller, request.slot) if request.slot else _host(tx, caller)
    return spawn_in(tx, caller, parent.id, request.task, request.agent, standalone=not request.slot)


def spawn_in(tx: Tx, caller: Caller, parent_id: SlotId, task: str, agent: str = "", standalone: bool = False) -> int:
    SpawnRequest.check({"task": task})
    was_stopped = ownership.by_id(tx, caller, parent_id).stopped
    chats.admit_work(tx, caller, parent_id)
    parent, above = slots.get(tx, parent_id), subagents.working_in(tx, parent_id)
    turn = turns.open_in(tx, parent.id) if caller.kind is CallerKind.AGENT else None
    if caller.kind is CallerKind.AGENT and turn is None:
        raise ApiError(Code.SPAWN_OUTSIDE_TURN)
    chat_id, depth = (above.chat_id, above.depth + 1) if above else (parent.id, 1)
    _check_limits(tx, parent, chat_id, depth)
    _erase_oldest(tx, chat_id)

    child = slots.create(
        tx,
        slots.free_name(tx, f"{parent.name[:64]}.sub"),
        parent_id=parent.id,
        agent=chats.checked_agent(tx, agent) or parent.agent,
        folder=str(slots.working_folder(parent, tx.home, tx.settings)),
        memory_mode=parent.memory_mode,
        app=parent.app,
        instructions=parent.instructions if above else f"{parent.instructions}\n\n{_ROLE}".lstrip(),
    )
    bound_by = turn or above
    subagent_id = tx.insert(
        "subagents",
        slot_id=child.id,
        chat_id=chat_id,
        parent=above.id if above else None,
        depth=depth,
        standalone=standalone,
        owed_to=None if standalone else parent.id,
        runs=" ".join(subagents.runs_in(turn.job)) if turn and not above else "",
        mode=bound_by.mode if bound_by else None,
        time_limit=bound_by.time_limit if bound_by else None,
        started_at=tx.now,
        task=task,
    )
    audit.record(tx, "spawn", caller, slots.get(tx, chat_id).name, subagent=subagent_id)
    subagents.touch(tx, subagent_id, chat_id)
    chats.send_to_slot(tx, GATEWAY, child.id, task, terms=reached(tx, GATEWAY, subagent_id).terms, sender=str(caller))
    if was_stopped:
        chats.go_on_with_queue(tx, caller, parent.id)
    return subagent_id


def cancel(tx: Tx, caller: Caller, subagent_id: int) -> None:
    """Ends it and those that it started. One that has ended stays as it ended."""
    agent = reached(tx, caller, subagent_id)
    if agent.state is State.RUNNING:
        chats.stop_slot(tx, caller, agent.slot_id)


def reached(db: Db, caller: Caller, subagent_id: int) -> Subagent:
    """A sub-agent belongs to whoever reaches its chat, and to the slot that started it."""
    agent = subagents.find(db, subagent_id)
    own, chat = (slots.find(db, agent.slot_id), slots.find(db, agent.chat_id)) if agent else (None, None)
    if agent and own and chat:
        started_it = caller.slot_id is not None and caller.slot_id == own.parent_id
        if started_it or caller.reaches(chat.id, chat.app, chat.session):
            return agent
    raise ApiError(Code.SUBAGENT_NOT_FOUND)


def listed(db: Db, caller: Caller, chat_id: SlotId | None = None) -> list[Subagent]:
    """Those of one chat or of all the caller's open chats: the running ones, then the newest."""
    reach, values = ownership.listed(caller)
    which = "chat_id = ?" if chat_id else "? IS NULL"
    return subagents.select(
        db,
        f"id IN (SELECT a.id FROM subagents a JOIN slots s ON s.id = chat_id JOIN slots own ON own.id = slot_id"
        f" WHERE {which} AND {reach} AND s.closed_at IS NULL AND NOT own.erased"
        " ORDER BY state != 'running', a.id DESC LIMIT ?) ORDER BY state != 'running', id DESC",
        *(chat_id, *values, MAX_LISTED),
    )


def _host(tx: Tx, caller: Caller) -> Slot:
    """The chat that shows the approvals of a caller's standalone sub-agents."""
    # Never found by its name, which anybody could have taken first.
    hosts = "SELECT chat_id FROM subagents WHERE standalone"
    sql = f"{slots.SELECT} WHERE id IN ({hosts}) AND app IS ? AND session IS NULL AND closed_at IS NULL"
    if host := tx.one(Slot, sql, caller.app):
        return host
    name = slots.free_name(tx, f"{caller.app}.sub-agents" if caller.app else "sub-agents")
    return chats.create_slot(tx, caller, chats.NewSlot(name=name, title="Sub-agents"))


def _check_limits(tx: Tx, parent: Slot, chat_id: SlotId, depth: int) -> None:
    limits = tx.settings.subagents
    if depth > limits.max_depth:
        raise ApiError(Code.SUBAGENTS_TOO_DEEP, f"subagents.max_depth is {limits.max_depth}")
    if (
        tx.value("SELECT count(*) FROM subagents WHERE chat_id = ? AND state = 'running'", chat_id)
        >= limits.max_per_chat
    ):
        raise ApiError(Code.TOO_MANY_SUBAGENTS, f"subagents.max_per_chat is {limits.max_per_chat}")
    if subagents.awaited(tx, parent.id) >= MAX_AWAITED:
        raise ApiError(Code.TOO_MANY_SUBAGENTS, f"{MAX_AWAITED} results are still to be taken in")


def _erase_oldest(tx: Tx, chat_id: SlotId) -> None:
    """Makes room for one more. Those that an erased one started go with it."""
    done_with = "depth = 1 AND state != 'running' AND owed_to IS NULL"
    sql = f"SELECT slot_id FROM subagents WHERE chat_id = ? AND {done_with} ORDER BY id DESC LIMIT -1 OFFSET ?"
    for slot_id in tx.column(sql, chat_id, KEPT_PER_CHAT - 1):
        tx.run("DELETE FROM subagents WHERE slot_id = ?", slot_id)
        if (slot := slots.get(tx, slot_id)).parent_id:  # Otherwise the owner has reopened it as a chat.
            erasure.begin(tx, slot)
