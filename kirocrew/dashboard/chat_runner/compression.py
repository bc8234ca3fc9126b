"""Compress: a session of its own summarises the history, and the summary stands in for it from then on."""

from kirocrew.agents import acp
from kirocrew.chat import recall, rows, slots, turns
from kirocrew.chat.model import Kind, Role, Slot, Turn
from kirocrew.dashboard.chat_runner.frames import history
from kirocrew.redaction import redact
from kirocrew.store import Db, Tx
from kirocrew.text import clip

SMALLEST_INPUT = 1000

_INSTRUCTION = (
    "Summarise the conversation above, in its own language, for an assistant who will continue it and will see nothing"
    " else. Keep the goals, the decisions, the names, paths and figures, what is done and what is still to do."
    " Use no tools and do none of the work. Reply with the summary alone, in at most {words} words."
)


class Summary:
    """Takes the agent's words in place of the turn's reply."""

    def __init__(self) -> None:
        self._pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    async def add(self, text: str, thought: bool) -> None:
        if not thought:
            self._pieces.append(text)

    async def retract(self, count: int) -> None:
        self._pieces = [self.text[:-count]]


def is_due(db: Db, turn: Turn) -> bool:
    """Compress was pressed for this request and has no summary yet, even if that turn was cut and this resumes it."""
    sql = "SELECT kind FROM transcript WHERE slot_id = ? AND id > ? AND kind IN (?, ?) ORDER BY id DESC LIMIT 1"
    return bool(db.value(sql, turn.slot_id, turn.request_row, Kind.COMPRESS, Kind.SUMMARY) == Kind.COMPRESS)


def request(db: Db, slot: Slot, turn: Turn, budget: int) -> tuple[list[acp.Content], int]:
    """The prompt that asks for a summary, and how much of the budget it used."""
    recalled = recall.to_summarise(db, slot.id, turn.opening_row, budget)
    instruction = _INSTRUCTION.format(words=max(budget // 50, 100))
    prompt = acp.Content("text", "\n\n".join([*history(recalled), instruction]))
    return [prompt], sum(len(row.content) for row in recalled)


def store(tx: Tx, slot: Slot, turn: Turn, summary: str, keys: list[str]) -> None:
    """`slot` is as it was when its history was read. If it has been linked since, the summary is not stored."""
    if turns.if_open(tx, turn.id) and slots.get(tx, slot.id).app == slot.app:
        limit = recall.MAX_SUMMARY_CHARACTERS
        text = clip(redact(summary[: 2 * limit], keys), limit)
        meta = {"app": slot.app} if slot.app else {}
        rows.add(tx, slot, Role.SYSTEM, text, Kind.SUMMARY, meta, turn.id)
    slots.forget_agent_session(tx, slot.id)
