"""How long the tables that only grow are kept. Transcripts are not among them."""

from typing import NamedTuple

from kirocrew.channels.inbox import LOOK_BACK_SECONDS
from kirocrew.gateway import Gateway
from kirocrew.store import Db, Tx, to_json

DAY = 86_400
EVERY_SECONDS = 3600
PIECE = 1000


class Rule(NamedTuple):
    table: str
    old: str
    """What may go, given the time `:now`."""
    most: int | None = None
    """Rows before the newest so many go, whatever their age."""

    @property
    def condition(self) -> str:
        too_many = f"id <= (SELECT max(id) FROM {self.table}) - {self.most}" if self.most else "0"
        return f"(({self.old}) OR {too_many})"


RULES = [
    Rule("audit", f"at < :now - {90 * DAY}", most=1_000_000),
    Rule("notifications", f"acked AND ts < datetime(:now - {90 * DAY}, 'unixepoch')", most=10_000),
    Rule("tokens", "expires_at < :now"),
    # Only the receipt goes. The note's row is in the transcript.
    Rule("notes", f"at < :now - {30 * DAY} AND visible != 'held' AND context NOT IN ('held', 'queued')"),
    Rule("channel_outbox", f"at < :now - {7 * DAY} AND waiting_since IS NULL AND approval_id IS NULL"),
    # An id must outlast every catch-up that could bring its message again.
    Rule("channel_seen", f"at < :now - {2 * LOOK_BACK_SECONDS}"),
]


async def keep_pruning(gateway: Gateway) -> None:
    await gateway.clock.sleep(60)  # Not during the launch.
    while True:
        for rule in RULES:
            piece = [0]
            while piece := await gateway.store.read(_next_piece, rule, piece[-1], gateway.clock.now()):
                await gateway.store.insist(_delete, rule, piece)
        await gateway.clock.sleep(EVERY_SECONDS)


def _next_piece(db: Db, rule: Rule, after: int, now: float) -> list[int]:
    """In a thread, since any number of rows that stay may come first."""
    sql = f"SELECT id FROM {rule.table} WHERE id > :after AND {rule.condition} ORDER BY id LIMIT {PIECE}"
    return [row_id for (row_id,) in db.connection.execute(sql, {"after": after, "now": now})]


def _delete(tx: Tx, rule: Rule, piece: list[int]) -> None:
    sql = f"DELETE FROM {rule.table} WHERE id IN (SELECT value FROM json_each(:piece)) AND {rule.condition}"
    tx.connection.execute(sql, {"piece": to_json(piece), "now": tx.now})
