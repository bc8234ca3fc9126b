"""Runs transitions in batches that share one fsync, and performs their effects once they are on disk."""

import asyncio
import contextlib
import functools
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

from kirocrew.clock import Clock
from kirocrew.config import Config
from kirocrew.errors import ApiError, Code
from kirocrew.events import Event, Events
from kirocrew.home import Home
from kirocrew.log import log
from kirocrew.store import files
from kirocrew.store.db import Db
from kirocrew.store.readers import Readers

P = ParamSpec("P")
T = TypeVar("T")

BATCH_SECONDS = 0.005  # A batch takes no more transitions after this long, since its effects hold the event loop.
RETRY_SECONDS = 1


class Tx(Db):
    """What a transition works with. A transition is a plain function whose first argument is one of these."""

    def __init__(self, store: "Store", away_from: asyncio.AbstractEventLoop | None) -> None:
        self.connection = store.writer
        self.now = store.clock.now()
        self.settings = store.config.settings
        self.home = store.home
        self.random = store.clock.random
        self.emitted: list[Event] = []
        self.touched: list[Event] = []
        self._events, self._event_loop = store.events, away_from

    def insert(self, table: str, **values: object) -> int:
        return self.run(_insert_sql(table, *values), *values.values()).lastrowid or 0

    def update(self, table: str, row_id: int, /, **values: object) -> None:
        self.run(f"UPDATE {table} SET {' = ?, '.join(values)} = ? WHERE id = ?", *values.values(), row_id)

    def emit(self, event: Event) -> None:
        """Runs the event's reactions now, and tells its subscribers after the commit."""
        self.emitted.append(event)
        for reaction in self._events.reactions[type(event)]:
            reaction(self, event)

    def touch(self, event: Event) -> None:
        """For "this has changed, read it again": subscribers hear equal events once, at the end of the batch."""
        self.touched.append(event)

    def signal(self, event: Event) -> None:
        """Tells subscribers now. Only for what must happen even if the disk is full."""
        if self._event_loop:
            self._event_loop.call_soon_threadsafe(self._events.publish, event)
        else:
            self._events.publish(event)


@functools.cache
def _insert_sql(table: str, *names: str) -> str:
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"


class Refusal(ApiError):
    """A refusal that leaves a trace: its transition is undone, and `trace` runs in its place."""

    def __init__(self, code: Code, trace: Callable[[Tx], object]) -> None:
        super().__init__(code)
        self.trace = trace
        self.traced = False


class _Job:
    __slots__ = "brief", "error", "reply", "result", "transition", "tx"

    def __init__(self, transition: Callable[[Tx], Any], brief: bool) -> None:
        self.transition, self.brief = transition, brief
        self.reply: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.tx: Tx | None = None
        self.result: Any = None
        self.error: Exception | None = None


class Store:
    """`db` reads committed state on the event loop, `read` does so in a thread, and only a transition writes."""

    def __init__(self, home: Home, config: Config, clock: Clock, events: Events) -> None:
        self.home, self.config, self.clock, self.events = home, config, clock, events
        with contextlib.ExitStack() as opened:
            opened.enter_context(files.lock(home))
            self.writer = opened.enter_context(contextlib.closing(files.open_writer(home)))
            self.db = Db(opened.enter_context(contextlib.closing(files.open_reader(home.store))))
            self._readers = opened.enter_context(contextlib.closing(Readers(home.store)))
            self._committer = opened.enter_context(ThreadPoolExecutor(1, "commit"))
            self._opened = opened.pop_all()
        self._waiting: deque[_Job] = deque()
        self._empties_log = False
        self._logs_emptied = 0
        self._loop: asyncio.Task[None] | None = None

    def run(self, transition: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
        """The transition's result, once it is on disk. It runs whether or not anybody still waits for it."""
        return self.submit(lambda tx: transition(tx, *args, **kwargs))

    def submit(self, transition: Callable[[Tx], T], brief: bool = False) -> asyncio.Future[T]:
        """It runs in the commit thread. One that is `brief` whatever the store holds may run on the event loop."""
        self._waiting.append(job := _Job(transition, brief))
        if self._loop is None:
            self._loop = asyncio.create_task(self._commit_all())
        return job.reply

    async def insist(self, transition: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """`run`, for work that has no caller to refuse: it tries again for as long as the disk fails."""
        while True:
            try:
                return await self.run(transition, *args, **kwargs)
            except ApiError as error:
                if error.code is not Code.STORAGE_FAILED:
                    raise
            await self.clock.sleep(RETRY_SECONDS)

    async def read(self, query: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """A long read, in a thread, of one consistent state."""

        def in_thread() -> T:
            with self._readers.one_state() as db:
                return query(db, *args, **kwargs)

        return await asyncio.to_thread(in_thread)

    async def empty_log(self) -> None:
        """Returns once the write-ahead log holds no old copy of what has been deleted."""
        before = self._logs_emptied
        while True:
            self._empties_log = True
            await self.insist(lambda tx: None)
            if self._logs_emptied > before:
                return
            await self.clock.sleep(RETRY_SECONDS)  # A long read is using it.

    async def close(self) -> None:
        while self._loop:
            await asyncio.wait([self._loop])
        self._opened.close()

    async def _commit_all(self) -> None:
        event_loop = asyncio.get_running_loop()
        while self._waiting:
            await asyncio.sleep(0)  # Requests that have been read join the batch, and the last one's answers go out.
            batch = [self._waiting.popleft()]
            try:
                if batch[0].brief:  # This is faster, since a thread must take Python's lock again after each query.
                    self._apply(batch, None)
                    await event_loop.run_in_executor(self._committer, self._commit)
                else:
                    await event_loop.run_in_executor(self._committer, self._apply_and_commit, batch, event_loop)
            except Exception as error:  # noqa: BLE001 - SQLite has undone the whole batch, so all of it fails
                with contextlib.suppress(self.writer.Error):
                    self.writer.rollback()
                log().error("batch_failed", error=repr(error), transitions=len(batch))
                for job in batch:
                    job.tx, job.error = None, files.storage_error(error, self.home.store) or error
            self._perform(batch)
        self._loop = None

    def _apply_and_commit(self, batch: list[_Job], away_from: asyncio.AbstractEventLoop) -> None:
        self._apply(batch, away_from)
        self._commit()

    def _commit(self) -> None:
        self.writer.commit()
        if self._empties_log:
            self._empties_log = False
            with contextlib.suppress(self.writer.Error):  # The batch is on disk, whatever becomes of this.
                self._logs_emptied += not self.writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]

    def _apply(self, batch: list[_Job], away_from: asyncio.AbstractEventLoop | None) -> None:
        """Runs the batch's first job and as many waiting ones as fit, each in a savepoint."""
        execute = self.writer.execute
        deadline = self.clock.monotonic() + BATCH_SECONDS
        execute("BEGIN")
        for job in batch:
            execute("SAVEPOINT job")
            try:
                job.tx = Tx(self, away_from)
                job.result = job.transition(job.tx)
            except Exception as error:
                if files.storage_error(error, self.home.store):
                    raise
                execute("ROLLBACK TO job")
                job.tx, job.error = Tx(self, away_from), error
                if isinstance(error, Refusal):
                    error.trace(job.tx)
                    error.traced = True
            execute("RELEASE job")
            if self._waiting and (away_from or self._waiting[0].brief) and self.clock.monotonic() < deadline:
                batch.append(self._waiting.popleft())

    def _perform(self, batch: list[_Job]) -> None:
        committed = [job.tx for job in batch if job.tx]
        for tx in committed:
            for event in tx.emitted:
                self.events.publish(event)
        for event in dict.fromkeys(event for tx in committed for event in tx.touched):
            self.events.publish(event)
        for job in batch:
            if job.reply.cancelled():
                continue
            if job.error:
                job.reply.set_exception(job.error)
            else:
                job.reply.set_result(job.result)
