"""Which chats the lists show, a bounded number at a time."""

from msgspec import Struct

from kirocrew.chat import views
from kirocrew.chat.views import State, Summary
from kirocrew.store import Db

PER_GROUP = 30
PER_PAGE = 50


_ASKING_OR_FAILED = (
    "(s.id IN asking OR (t.ending NOT IN ('completed', 'stopped', 'chat_closed') AND NOT stopped AND due_at IS NULL))"
)
_RESUMED = (
    "SELECT json_extract(meta, '$.autoResume') FROM slots s JOIN turns t ON t.id = last_turn"
    " JOIN transcript r ON r.id = opening_row WHERE s.id = ? AND r.kind = 'continue'"
)
_NEEDS_YOU = (State.NEEDS_APPROVAL, State.PAUSED, State.FAILED)


class Overview(Struct):
    """Each chat is in one group at most. `more` says that some are in none."""

    needs_you: list[Summary]
    pinned: list[Summary]
    recent: list[Summary]
    more: bool
    resumed: set[str]
    """The ids of those whose last turn began as an automatic resume."""


def overview(db: Db, default_agent: str) -> Overview:
    asking = f"{views.LISTED} AND {_ASKING_OR_FAILED} ORDER BY s.id IN asking DESC, active_at DESC LIMIT ?"
    found = views.summaries(db, default_agent, asking, PER_GROUP)
    needs_you = [chat for chat in found if chat.state in _NEEDS_YOU]
    on_top = {chat.id for chat in needs_you}
    pinned, more_pinned = page(db, default_agent, f"{views.LISTED} AND pinned", 0, PER_GROUP)
    recent, more_recent = page(db, default_agent, f"{views.LISTED} AND NOT pinned", 0, PER_GROUP)
    return Overview(
        needs_you,
        [chat for chat in pinned if chat.id not in on_top],
        [chat for chat in recent if chat.id not in on_top],
        more_pinned or more_recent,
        {chat.id for chat in pinned + recent if db.value(_RESUMED, chat.id)},
    )


def page(db: Db, default_agent: str, which: str, skip: int, size: int = PER_PAGE) -> tuple[list[Summary], bool]:
    """The most recently active first, and whether more follow. Only these are summarised, however many there are."""
    newest = "ORDER BY active_at DESC, s.id DESC"
    where = f"s.id IN (SELECT id FROM slots s WHERE {which} {newest} LIMIT ? OFFSET ?) {newest}"
    found = views.summaries(db, default_agent, where, size + 1, skip)
    return found[:size], len(found) > size
