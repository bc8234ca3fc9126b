"""Which rows an agent is told of when it has no memory of them. Every reader of history chooses its rows here."""

from msgspec.structs import replace

from kirocrew.chat import rows
from kirocrew.chat.model import Role, Row
from kirocrew.ids import SlotId
from kirocrew.store import Db
from kirocrew.text import TRUNCATED, clip

BUDGET = 80_000
MAX_INJECT_CHARACTERS = 2000
MAX_INJECT_ROWS = 10
MAX_SUMMARY_CHARACTERS = 20_000
SUMMARISED_ROWS = 100

CONVERSATION = "role IN ('user', 'assistant')"
_SEALED = "(SELECT sealed FROM slots WHERE slots.id = slot_id) AND json_extract(meta, '$.app') IS NOT NULL"
INJECTED = f"role = 'inject' AND NOT ({_SEALED})"
RECALLED = f"({CONVERSATION} OR {INJECTED})"

_MAX_REPLAYED_ROWS = 2000
_RECAP_REACH = 2000  # In rows. A recap is made in a transition, and no index finds inject rows.


def recap(db: Db, slot_id: SlotId, limit: int) -> list[Row]:
    """Up to `limit` conversation rows and, counted apart, as many inject rows, clipped. Oldest first."""
    sql = "SELECT id FROM transcript WHERE slot_id = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
    out_of_reach = db.value(sql, slot_id, _RECAP_REACH) or 0
    found = _newest(db, slot_id, CONVERSATION, limit, rows.NEWEST, 0)
    found += _injected(db, slot_id, limit, rows.NEWEST, out_of_reach)
    return sorted(found, key=lambda row: row.id)


def summary(db: Db, slot_id: SlotId) -> Row | None:
    """The newest. One made while an app had the slot may hold that app's notes, so a link makes it lapse."""
    app = db.value("SELECT app FROM slots WHERE id = ?", slot_id)
    same_app = "coalesce(json_extract(meta, '$.app'), ?) IS ?"
    where = f"slot_id = ? AND kind = 'summary' AND {same_app} ORDER BY id DESC LIMIT 1"
    return next(iter(rows.select(db, where, slot_id, app, app)), None)


def replay(
    db: Db, slot_id: SlotId, before: int, after: int = 0, budget: int = BUDGET, with_injects: bool = True
) -> list[Row]:
    """The newest rows between the two that fit the budget, and the chat's opening request. Oldest first."""
    return _fitting(db, slot_id, before, after, budget, _MAX_REPLAYED_ROWS, MAX_INJECT_ROWS if with_injects else 0)


def to_summarise(db: Db, slot_id: SlotId, before: int, budget: int) -> list[Row]:
    return _fitting(db, slot_id, before, 0, budget, SUMMARISED_ROWS, SUMMARISED_ROWS)


def _fitting(
    db: Db, slot_id: SlotId, before: int, after: int, budget: int, max_rows: int, max_injects: int
) -> list[Row]:
    """A summary that the reader has not seen stands in for all rows before it but the opening request."""
    chosen: list[Row] = []
    opening = rows.select(db, f"slot_id = ? AND {CONVERSATION} AND role = ? ORDER BY id LIMIT 1", slot_id, Role.USER)
    opening = [row for row in opening if after < row.id < before]
    if (latest := summary(db, slot_id)) and latest.id > after:
        chosen.append(replace(latest, content=clip(latest.content, budget // 4)))
        opening = [replace(row, content=clip(row.content, MAX_INJECT_CHARACTERS)) for row in opening]
        after = latest.id

    left = budget // 4
    for row in _injected(db, slot_id, SUMMARISED_ROWS if max_injects else 0, before, after):
        if len(row.content) <= left and max_injects:
            chosen.append(row)
            left, max_injects = left - len(row.content), max_injects - 1
    left = budget - sum(len(row.content) for row in chosen)

    for row in opening:
        # A long opening request leaves room for what was said last, and is whole if that needs less.
        sizes = f"SELECT length(content) AS size FROM transcript WHERE slot_id = ? AND {CONVERSATION}"
        rest = db.value(
            f"SELECT total(size) FROM ({sizes} AND id > ? AND id < ? ORDER BY id DESC LIMIT ?)",
            *(slot_id, max(after, row.id), before, max_rows if len(row.content) > left * 3 // 4 else 0),
        )
        chosen.append(replace(row, content=clip(row.content, left - min(int(rest), left // 4))))
        left -= len(chosen[-1].content)
        after = max(after, row.id)

    for count in range(max_rows):
        found = _newest(db, slot_id, CONVERSATION, 1, before, after)
        if not found:
            break
        row, before = found[0], found[0].id
        if len(row.content) > left:
            if count == 0 and left > len(TRUNCATED):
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
