"""Reads turns. Only `queue_cycle` opens and closes them."""

from kirocrew.chat.endings import Ending
from kirocrew.chat.model import Role, Turn
from kirocrew.ids import SlotId, TurnId
from kirocrew.store import Db, columns

_SELECT = f"SELECT {columns(Turn)} FROM turns"


def find(db: Db, turn_id: TurnId | None) -> Turn | None:
    return db.one(Turn, f"{_SELECT} WHERE id = ?", turn_id)


def get(db: Db, turn_id: TurnId) -> Turn:
    turn = find(db, turn_id)
    assert turn
    return turn


def if_open(db: Db, turn_id: TurnId) -> Turn | None:
    return db.one(Turn, f"{_SELECT} WHERE id = ? AND ending IS NULL", turn_id)


def open_in(db: Db, slot_id: SlotId) -> Turn | None:
    return db.one(Turn, f"{_SELECT} WHERE slot_id = ? AND ending IS NULL", slot_id)


def all_open(db: Db) -> list[Turn]:
    return db.all(Turn, f"{_SELECT} INDEXED BY one_open_turn WHERE ending IS NULL")


def working(db: Db) -> int:
    """How many turns count toward `agent.max_running`."""
    return int(
        db.value("SELECT count(*) FROM turns WHERE ending IS NULL AND slot_id NOT IN (SELECT slot_id FROM approvals)")
    )


def failed_to_start_twice(db: Db, slot_id: SlotId) -> bool:
    endings = db.column("SELECT ending FROM turns WHERE slot_id = ? ORDER BY id DESC LIMIT 2", slot_id)
    return endings == [Ending.SESSION_START_FAILED] * 2


def answer(db: Db, turn: Turn) -> str:
    """What the agent has said to the turn's request, over every resume up to this turn."""
    return "\n\n".join(
        db.column(
            "SELECT content FROM transcript WHERE slot_id = ? AND id > ? AND role = ? AND turn_id <= ?"
            " AND content != '' ORDER BY id",
            *(turn.slot_id, turn.request_row, Role.ASSISTANT, turn.id),
        )
    )
