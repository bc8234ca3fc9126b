"""An owner for background tasks: it logs their failures and ends them all when it closes."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from kirocrew.log import log

T = TypeVar("T")


class Tasks:
    """Unlike a TaskGroup, one task's failure leaves the others running."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and task.exception():
            log().error("task_failed", task=task.get_coro(), exc_info=task.exception())

    async def close(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)
