"""Sends the outbox over one connection: each thread in order, and each message once."""

import asyncio
import contextlib

from kirocrew.channels import outbox
from kirocrew.channels.failures import Gone, Refused, Unreachable
from kirocrew.channels.outbox import Entry, Part
from kirocrew.channels.platform import Platform, Post, digest
from kirocrew.channels.receiver import CLOCK_SKEW_SECONDS
from kirocrew.channels.splitting import split
from kirocrew.channels.threads import Thread
from kirocrew.chat import slots
from kirocrew.gateway import Gateway
from kirocrew.log import log

IN_FLIGHT_SECONDS = 2  # A send whose answer was lost may still be on its way for this long.
LONGEST_RETRY_SECONDS = 60
CUT_SHORT = "The rest is too long for a thread. The dashboard has all of it."


class Courier:
    def __init__(self, gateway: Gateway, name: str, platform: Platform) -> None:
        self.failing: dict[Thread, str] = {}
        """Why each thread that is stuck is so."""
        self._gateway, self._name, self._platform = gateway, name, platform
        self._clock, self._db, self._insist = gateway.clock, gateway.db, gateway.store.insist
        self._woken: dict[Thread, asyncio.Event] = {}

    async def run(self) -> None:
        """Each thread that has something waiting gets a task, so that one that is stuck holds up no other."""
        news = asyncio.Event()

        def wake(event: outbox.Waiting) -> None:
            self._woken.get(event.thread, news).set()

        async with asyncio.TaskGroup() as tasks:
            with self._gateway.events.subscribed(wake, outbox.Waiting):
                while True:
                    news.clear()
                    for thread in outbox.waiting_threads(self._db, self._name):
                        if thread not in self._woken:
                            self._woken[thread] = asyncio.Event()
                            tasks.create_task(self._serve(thread))
                    await news.wait()

    async def _serve(self, thread: Thread) -> None:
        woken, retry_seconds = self._woken[thread], 1
        streamed: Entry | None = None
        while entries := outbox.waiting(self._db, thread):
            woken.clear()
            try:
                # A reply that still streams is sent as far as it goes, and what is behind it need not wait for its end.
                for entry in entries:
                    if entry != streamed:
                        await self._deliver(thread, entry)
                    if entry.streaming:
                        streamed = entry
                    else:
                        woken.set()
            except Unreachable as error:
                self.failing[thread] = str(error)
                log().warning("channel_send_failed", platform=self._name, error=str(error))
                await self._clock.sleep(retry_seconds)
                retry_seconds = min(retry_seconds * 2, LONGEST_RETRY_SECONDS)
            else:
                self.failing.pop(thread, None)
                retry_seconds = 1
                await self._pace(woken)
        self.failing.pop(thread, None)
        del self._woken[thread]

    async def _pace(self, woken: asyncio.Event) -> None:
        """The busy threads share the platform's rate of edits. Anything but more streamed text ends the wait."""
        await self._clock.wait(woken, self._platform.edit_seconds * len(self._woken))

    async def _deliver(self, thread: Thread, entry: Entry) -> None:
        pieces = await asyncio.to_thread(split, entry.text[: outbox.MAX_CHARACTERS], self._platform.markup)
        if len(entry.text) > outbox.MAX_CHARACTERS:
            pieces.append(CUT_SHORT)
        parts = outbox.parts(self._db, entry)
        pieces += ["…"] * (len(parts) - len(pieces))  # Markup can take less room once it is complete.
        slot = entry.slot_id and slots.find(self._db, entry.slot_id)
        title = (slot and slot.title) or "KiroCrew"
        try:
            for number, text in enumerate(pieces):
                post = Post(thread, title, text, entry.approval_id if number == len(pieces) - 1 else None)
                await self._show(entry, number, post, parts[number] if number < len(parts) else None)
        except Refused as refusal:
            await self._insist(outbox.give_up, thread, entry, str(refusal))
        else:
            if not entry.streaming:
                await self._insist(outbox.delivered, entry)

    async def _show(self, entry: Entry, number: int, post: Post, part: Part | None) -> None:
        wanted = digest(post.text), post.approval_id is not None
        message_id = (part.message_id or await self._look_up(entry, post.thread, part)) if part else None
        if part is None or message_id is None:
            key = await self._insist(outbox.begin_send, entry, number, *wanted)
            message_id = await self._platform.post(post, key)
            if part and (part.digest, part.buttons) != wanted:
                # A platform that knows the key answers with the first send's message, and that has the older text.
                await self._platform.edit(message_id, post)
            await self._insist(outbox.note_part, entry, number, message_id=message_id)
        elif (part.digest, part.buttons) != wanted:
            with contextlib.suppress(Gone):  # Somebody has deleted it.
                await self._platform.edit(message_id, post)
            await self._insist(outbox.note_part, entry, number, digest=wanted[0], buttons=wanted[1])

    async def _look_up(self, entry: Entry, thread: Thread, part: Part) -> str | None:
        await self._clock.sleep(min(part.sent_at + IN_FLIGHT_SECONDS - self._clock.now(), IN_FLIGHT_SECONDS))
        found = await self._platform.find(thread, part.key, part.digest, part.sent_at - CLOCK_SKEW_SECONDS)
        message_id = next(
            (each for each in reversed(found) if not outbox.is_accounted_for(self._db, thread, each)), None
        )
        if message_id:
            await self._insist(outbox.note_part, entry, part.number, message_id=message_id)
        return message_id
