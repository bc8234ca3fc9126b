"""The search index. It follows the store from a thread, in files of its own, so no write ever waits for it."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from kirocrew.chat.events import SlotChanged, SlotErased
from kirocrew.gateway import Gateway
from kirocrew.ids import RowId, SlotId
from kirocrew.log import log
from kirocrew.search import shard
from kirocrew.search.shard import Shard, ShardLost
from kirocrew.store import Db

P = ParamSpec("P")
T = TypeVar("T")

GATHER_SECONDS = 5
"""The rows of this long are indexed together."""
SEARCH_WAIT_SECONDS = 3
"""How long a search waits for the rows that the index still lacks."""


class Index:
    def __init__(self, gateway: Gateway) -> None:
        self._store, self._clock, self._folder = gateway.store, gateway.clock, gateway.home.search
        self._shards: list[Shard] = []
        self._in_use = asyncio.Lock()
        self._changed = asyncio.Event()
        self._erased = asyncio.Event()
        self._erasures, self._erasures_handled = 1, 0  # Anything may have happened while the gateway was stopped.
        gateway.events.subscribe(SlotChanged, lambda _: self._changed.set())
        gateway.events.subscribe(SlotErased, self._note_erasure)

    async def follow(self) -> None:
        while True:
            await self._clock.wait(self._erased, GATHER_SECONDS)
            self._changed.clear()
            self._erased.clear()
            await self.catch_up(float("inf"))
            await self._changed.wait()

    async def catch_up(self, seconds: float) -> bool:
        """Whether every row that the store had at the start is now indexed."""
        deadline = self._clock.monotonic() + seconds
        newest = self._store.db.value("SELECT max(id) FROM transcript") or 0
        try:
            while await self._use(self._work, newest):
                if self._clock.monotonic() >= deadline:
                    return False
        except (sqlite3.OperationalError, OSError) as error:  # A full disk, say. What is indexed can still be searched.
            log().warning("indexing_failed", error=repr(error))
            return False
        return True

    async def find(self, expression: str, slots: set[SlotId], before: int, limit: int) -> tuple[list[RowId], bool]:
        """The newest rows that match, and whether all rows were searched."""
        while True:
            complete = await self.catch_up(SEARCH_WAIT_SECONDS)
            with contextlib.suppress(ShardLost):
                return await self._use(self._find, expression, slots, before, limit), complete

    def _note_erasure(self, event: SlotErased) -> None:
        self._erasures += 1
        self._erased.set()
        self._changed.set()

    async def _use(self, work: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        async with self._in_use:
            return await self._store.read(work, *args, **kwargs)

    def _work(self, db: Db, newest: int) -> bool:
        """One small step, for the newest rows first. False if there was nothing to do."""
        erasures = self._erasures  # Before the first read, so that `db` shows them all.
        if erasures != self._erasures_handled:
            self._grow(max((int(file.stem) for file in self._folder.glob("[0-9]*.db")), default=0))
            for each in self._shards:
                each.remove_if_stale(db)
            self._erasures_handled = erasures
        self._grow(newest // shard.ROWS)
        try:
            return any(each.add_piece(db, newest) for each in reversed(self._shards))
        except ShardLost:
            return True

    def _grow(self, last: int) -> None:
        self._shards += [Shard(self._folder, number) for number in range(len(self._shards), last + 1)]

    def _find(self, db: Db, expression: str, slots: set[SlotId], before: int, limit: int) -> list[RowId]:
        found: list[RowId] = []
        for each in reversed(self._shards):
            if len(found) < limit:
                found += each.find(db, expression, slots, before, limit - len(found))
        return found
