"""A turn's streamed text: redacted, sent to clients at once, and stored twice a second."""

import asyncio
import io

from kirocrew.chat import rows, slots, turns
from kirocrew.chat.events import TextStreamed
from kirocrew.chat.model import Kind, Role, Slot
from kirocrew.clock import Timer
from kirocrew.ids import RowId, TurnId
from kirocrew.redaction import StreamRedactor, redact
from kirocrew.store import Store, Tx
from kirocrew.text import clip

STORE_EVERY_SECONDS = 0.5
MAX_RETRACTED_KEPT = 20_000
_PIECE = 16_000


class Reply:
    """A run of text, or of thought, is one row. Anything else that the turn writes ends that row first."""

    def __init__(self, store: Store, slot: Slot, turn_id: TurnId, keys: list[str]) -> None:
        self.row_id: RowId | None = None
        self._store, self._slot, self._turn_id, self._keys = store, slot, turn_id, keys
        self._thought = False
        self._text = io.StringIO(newline="")
        self._redactor = StreamRedactor(keys)
        self._said: list[tuple[RowId, io.StringIO]] = []
        """Each row of text, as the agent sent it."""
        self._seq = 0
        self._timer: Timer | None = None
        self._writing = asyncio.Lock()

    @property
    def text(self) -> str:
        """All of the open row, stored or not."""
        return self._text.getvalue()

    @property
    def said_something(self) -> bool:
        return any(said.getvalue().strip() for _, said in self._said)

    async def add(self, text: str, thought: bool) -> None:
        if thought != self._thought:
            await self.end_row()
            self._thought = thought
        async with self._writing:
            if self.row_id is None:
                self.row_id = await self._store.insist(self._begin)
                if self.row_id is None:
                    return
                if not thought:
                    self._said.append((self.row_id, io.StringIO(newline="")))
            if not thought:
                self._said[-1][1].write(text)
            for start in range(0, len(text), _PIECE):
                if start:
                    await asyncio.sleep(0)  # Redacting one huge chunk whole would hold the loop.
                self._send(self._redactor.feed(text[start : start + _PIECE]))

    async def retract(self, count: int) -> None:
        """Takes back the last characters of text. Clients get the row anew, and its meta keeps what was removed."""
        async with self._writing:
            for row_id, said in reversed(self._said):
                whole = said.getvalue()
                length = max(len(whole) - count, 0)
                if length == len(whole):
                    continue
                count -= len(whole) - length
                said.truncate(said.seek(length))
                redactor = StreamRedactor(self._keys)
                text = await asyncio.to_thread(redactor.feed, whole[:length])
                if row_id == self.row_id:
                    self._redactor, self._text = redactor, io.StringIO(newline="")
                    self._text.write(text)
                else:
                    text += redactor.finish()
                removed = await asyncio.to_thread(redact, whole[length:][: 2 * MAX_RETRACTED_KEPT], self._keys)
                await self._store.insist(self._replace, row_id, text, clip(removed, MAX_RETRACTED_KEPT))

    async def end_row(self) -> None:
        async with self._writing:
            if self.row_id is not None:
                self.release()
                await self._store.insist(self.finish)
                self.row_id, self._text = None, io.StringIO(newline="")

    def release(self) -> None:
        """Sends what the redactor was holding back. No more text comes for this row."""
        self._send(self._redactor.finish())
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def finish(self, tx: Tx) -> None:
        """The transition that completes the open row, after `release`."""
        if self.row_id is not None and slots.find(tx, self._slot.id):
            rows.change(tx, self._slot, self.row_id, content=self.text, finished=True)

    def keep(self) -> None:
        """Stores the open row as it stands. If the disk fails, the next write of the row makes up for it."""
        self._timer = None
        if self.row_id is not None:
            self._store.run(rows.keep_streamed, self.row_id, self.text).add_done_callback(asyncio.Future.exception)

    def _begin(self, tx: Tx) -> RowId | None:
        if turns.if_open(tx, self._turn_id) is None:
            return None
        role, kind = (Role.SYSTEM, Kind.THOUGHT) if self._thought else (Role.ASSISTANT, "")
        return rows.add(tx, self._slot, role, "", kind, turn_id=self._turn_id, unfinished=True).id

    def _replace(self, tx: Tx, row_id: RowId, text: str, removed: str) -> None:
        if turns.if_open(tx, self._turn_id):
            rows.change(tx, self._slot, row_id, content=text, retracted=removed)

    def _send(self, text: str) -> None:
        if not text or self.row_id is None:
            return
        offset = self._text.tell()
        self._text.write(text)
        self._seq += not self._thought
        self._store.events.publish(
            TextStreamed(self._slot, self._turn_id, self.row_id, self._thought, text, offset, self._seq)
        )
        self._timer = self._timer or self._store.clock.call_later(STORE_EVERY_SECONDS, self.keep)
