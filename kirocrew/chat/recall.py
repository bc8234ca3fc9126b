"""Which rows an agent is told of when it has no memory of them. Every reader of history chooses its rows here."""

from msgspec.structs import replace

from kirocrew.chat import rows
from kirocrew.chat.model import Role, Row
from kirocrew.ids import SlotId
from kirocrew.store import Db

BUDGET = 80_000
MAX_INJECT_CHARACTERS = 2000
MAX_INJECT_ROWS = 10
TRUNCATED = "…[truncated]"

CONVERSATION = "role IN ('user', 'assistant')"
INJECTED = "role = 'inject' AND NOT sealed"
RECALLED = f"({CONVERSATION} OR {INJECTED})"

_MAX_REPLAYED_ROWS = 2000


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - len(TRUNCATED), 0)] + TRUNCATED


def newest(db: Db, slot_id: SlotId, limit: int, before: int = rows.NEWEST, after: int = 0) -> list[Row]:
    """Up to `limit` conversation rows and, counted apart, as many inject rows, clipped. Oldest first."""
    found = _newest(db, slot_id, CONVERSATION, limit, before, after) + _injected(db, slot_id, limit, before, after)
    return sorted(found, key=lambda row: row.id)


def replay(
    db: Db, slot_id: SlotId, before: int, after: int = 0, budget: int = BUDGET, with_injects: bool = True
) -> list[Row]:
    """The newest rows between the two that fit the budget, and the chat's opening request. Oldest first."""
    chosen: list[Row] = []
    left = budget // 4
    for row in _injected(db, slot_id, MAX_INJECT_ROWS * 10 if with_injects else 0, before, after):
        if len(row.content) <= left and len(chosen) < MAX_INJECT_ROWS:
            chosen.append(row)
            left -= len(row.content)
    left = budget - sum(len(row.content) for row in chosen)

    opening = rows.select(db, f"slot_id = ? AND {CONVERSATION} AND role = ? ORDER BY id LIMIT 1", slot_id, Role.USER)
    if opening and after < opening[0].id < before:
        # A long opening request leaves room for what was said last.
        chosen.append(replace(opening[0], content=clip(opening[0].content, left * 3 // 4)))
        left -= len(chosen[-1].content)
        after = opening[0].id

    for count in range(_MAX_REPLAYED_ROWS):
        found = _newest(db, slot_id, CONVERSATION, 1, before, after)
        if not found:
            break
        row, before = found[0], found[0].id
        if len(row.content) > left:
            if count == 0:
                chosen.append(replace(row, content=clip(row.content, left)))
            break
        chosen.append(row)
        left -= len(row.content)
    return sorted(chosen, key=lambda row: row.id)


def _newest(db: Db, slot_id: SlotId, roles: str, limit: int, before: int, after: int) -> list[Row]:
    where = f"slot_id = ? AND {roles} AND id < ? AND id > ? AND content != '' ORDER BY id DESC LIMIT ?"
    return rows.select(db, where, slot_id, before, after, limit)


def _injected(db: Db, slot_id: SlotId, limit: int, before: int, after: int) -> list[Row]:
    found = _newest(db, slot_id, INJECTED, limit, before, after)
    return [replace(row, content=clip(row.content, MAX_INJECT_CHARACTERS)) for row in found]
