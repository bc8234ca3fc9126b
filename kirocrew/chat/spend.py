"""What turns cost, and the daily cap on those that no person started."""

from msgspec import Struct

from kirocrew.chat.model import Turn
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx

_MINUTES_A_DAY = 24 * 60
_LISTED_TURNS = 100


class Spend(Struct):
    input_tokens: int
    output_tokens: int
    usd: float


class TurnSpend(Spend):
    turn: str


class ChatSpend(Spend):
    turns: list[TurnSpend]


def of_slot(db: Db, slot_id: SlotId) -> ChatSpend:
    sql = "SELECT input_tokens, output_tokens, cost, CAST(id AS TEXT) FROM turns WHERE slot_id = ? ORDER BY id DESC"
    turns = [TurnSpend(*found) for found in db.run(f"{sql} LIMIT ?", slot_id, _LISTED_TURNS)]
    sql = "SELECT total(input_tokens), total(output_tokens), total(cost) FROM turns WHERE slot_id = ?"
    read, written, usd = db.run(sql, slot_id).fetchone()
    return ChatSpend(int(read), int(written), usd, turns[::-1])


def unattended_today(db: Db, now: float) -> tuple[int, float]:
    """The turns and the dollars of the last 24 hours."""
    since = now // 60 - _MINUTES_A_DAY
    turns, cost = db.run("SELECT total(turns), total(cost) FROM unattended_spend WHERE minute > ?", since).fetchone()
    return int(turns), cost


def admit_unattended(tx: Tx) -> str | None:
    """Counts one more turn, or names the cap that forbids it."""
    turns, cost = unattended_today(tx, tx.now)
    if turns >= tx.settings.spend.daily_unattended_turns:
        return f"{turns} unattended turns in 24 hours"
    if over := _over_cost(tx, cost):
        return over
    _count(tx, 1, 0)
    return None


def add_tokens(tx: Tx, turn: Turn, input_tokens: int, output_tokens: int) -> None:
    sql = "UPDATE turns SET input_tokens = input_tokens + ?, output_tokens = output_tokens + ? WHERE id = ?"
    tx.run(sql, input_tokens, output_tokens, turn.id)


def add_cost(tx: Tx, turn: Turn, session_total: float) -> str | None:
    """Charges the turn with what its agent session has cost since it last said. Names the cap, if that passes it."""
    last = tx.value("SELECT session_cost FROM slots WHERE id = ?", turn.slot_id) or 0
    cost = session_total - last if session_total >= last else session_total  # Some agents count anew after a load.
    tx.run("UPDATE slots SET session_cost = ? WHERE id = ?", session_total, turn.slot_id)
    tx.run("UPDATE turns SET cost = cost + ? WHERE id = ?", cost, turn.id)
    if not turn.unattended:
        return None
    _count(tx, 0, cost)
    return _over_cost(tx, unattended_today(tx, tx.now)[1])


def _over_cost(tx: Tx, cost: float) -> str | None:
    over = cost >= tx.settings.spend.daily_unattended_usd
    return f"${cost:.2f} of unattended work in 24 hours" if over else None


def _count(tx: Tx, turns: int, cost: float) -> None:
    minute = int(tx.now // 60)
    tx.run("DELETE FROM unattended_spend WHERE minute <= ?", minute - _MINUTES_A_DAY)
    tx.run(
        "INSERT INTO unattended_spend VALUES (?, ?, ?)"
        " ON CONFLICT DO UPDATE SET turns = turns + excluded.turns, cost = cost + excluded.cost",
        *(minute, turns, cost),
    )
