"""The one row that shows a turn's retries, the ladder's and those that the agent says it makes."""

from kirocrew.agents.failure_kinds import Failure
from kirocrew.chat import rows, turns
from kirocrew.chat.model import Kind, Role, Slot
from kirocrew.ids import RowId, TurnId
from kirocrew.redaction import redact
from kirocrew.store import Store, Tx
from kirocrew.text import clip

MAX_DETAIL = 500


class RetryRow:
    def __init__(self, store: Store, slot: Slot, turn_id: TurnId, keys: list[str]) -> None:
        self._store, self._slot, self._turn_id, self._keys = store, slot, turn_id, keys
        self._row_id: RowId | None = None
        self._attempt = 0
        self._waiting = False

    async def show(self, failure: Failure, wait: float) -> None:
        self._attempt, self._waiting = self._attempt + 1, True
        self._row_id = await self._store.insist(self._write, failure, wait)

    async def recovered(self) -> None:
        """The agent is at work again, so the row stops counting down."""
        if self._waiting:
            self._waiting = False
            await self._store.insist(self._clear)

    def _clear(self, tx: Tx) -> None:
        if self._row_id and turns.if_open(tx, self._turn_id):
            rows.change(tx, self._slot, self._row_id, retry_at=None)

    def _write(self, tx: Tx, failure: Failure, wait: float) -> RowId | None:
        if turns.if_open(tx, self._turn_id) is None:
            return None
        detail = clip(redact(str(failure), self._keys), MAX_DETAIL)
        text = f"Retry {self._attempt} after a temporary failure. {detail}"
        meta = {"attempt": self._attempt, "retry_at": tx.now + wait, "failure": failure.kind, "detail": detail}
        if self._row_id is None:
            return rows.add(tx, self._slot, Role.SYSTEM, text, Kind.TRANSIENT_RETRY, meta, self._turn_id, True).id
        return rows.change(tx, self._slot, self._row_id, content=text, finished=False, **meta).id
