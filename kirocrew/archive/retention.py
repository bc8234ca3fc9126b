"""How long the tables that only grow are kept. Transcripts are not among them."""

from typing import NamedTuple

from kirocrew.gateway import Gateway
from kirocrew.store import Tx

DAY = 86_400
EVERY_SECONDS = 3600
PIECE = 1000


class Rule(NamedTuple):
    table: str
    old: str
    """What may go, given the time `:now`."""
    most: int | None = None
    """Rows before the newest so many go, whatever their age."""


RULES = [
    Rule("audit", f"at < :now - {90 * DAY}", most=1_000_000),
    Rule("notifications", f"acked AND ts < datetime(:now - {90 * DAY}, 'unixepoch')", most=10_000),
    Rule("tokens", "expires_at < :now"),
    # Only the receipt goes. The note's row is in the transcript.
    Rule("notes", f"at < :now - {30 * DAY} AND visible != 'held' AND context NOT IN ('held', 'queued')"),
]


async def keep_pruning(gateway: Gateway) -> None:
    await gateway.clock.sleep(60)  # Not during the launch.
    while True:
        for rule in RULES:
            after: int | None = 0
            while after is not None:
                after = await gateway.store.insist(_prune, rule, after)
        await gateway.clock.sleep(EVERY_SECONDS)


def _prune(tx: Tx, rule: Rule, after: int) -> int | None:
    """Goes through one piece, oldest first. Returns where to go on, or None once a piece has nothing old."""
    last = tx.value(f"SELECT max(id) FROM (SELECT id FROM {rule.table} WHERE id > ? ORDER BY id LIMIT {PIECE})", after)
    too_many = f"id <= (SELECT max(id) FROM {rule.table}) - {rule.most}" if rule.most else "0"
    sql = f"DELETE FROM {rule.table} WHERE id > :after AND id <= :last AND (({rule.old}) OR {too_many})"
    deleted = tx.connection.execute(sql, {"after": after, "last": last, "now": tx.now}).rowcount
    return int(last) if deleted else None
