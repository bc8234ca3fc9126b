"""Takes in what one connection brings: first what was missed, then each new message, in order."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import assert_never

from kirocrew.channels import commands, inbox, pairing, threads
from kirocrew.channels.catalog import settings_of
from kirocrew.channels.failures import Refused, Unreachable
from kirocrew.channels.platform import Delivery, File, Heartbeat, Incoming, Platform, Press, Ready, Signal
from kirocrew.chat.attachments import MAX_PER_MESSAGE
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.log import log

MAX_WAITING = 1000
MARK_SECONDS = 300
CLOCK_SKEW_SECONDS = 300
DOWNLOAD_TRIES = 3


class Receiver:
    def __init__(self, gateway: Gateway, name: str, platform: Platform) -> None:
        self.ready = asyncio.Event()
        self._gateway, self._name, self._platform = gateway, name, platform
        self._messages: asyncio.Queue[Delivery | float] = asyncio.Queue(MAX_WAITING)
        """A number is a time before which every message is ahead of it in this queue."""
        self._urgent: asyncio.Queue[Delivery] = asyncio.Queue(MAX_WAITING)
        """Presses, and each `!stop` that is also in the other queue, behind a download."""
        self._pending: list[Incoming] = []
        """The messages that are still to take effect, in order."""
        self._heard = asyncio.Event()
        self._heard_at = gateway.clock.now()
        self._names: dict[str, str] = {}

    @property
    def overdue(self) -> bool:
        """By the wall clock: on a machine that has slept, the heartbeat's timer is yet to notice a dead socket."""
        return self._gateway.clock.now() - self._heard_at > self._platform.silence_seconds

    async def run(self, caught_up: Callable[[], object]) -> None:
        """Until the connection fails."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._listen())
            tasks.create_task(self._watch_heartbeat())
            tasks.create_task(self._work_through_urgent())
            await self.ready.wait()
            await self._catch_up()
            caught_up()
            tasks.create_task(self._mark_progress())
            await self._work_through_messages()

    async def _listen(self) -> None:
        try:
            await self._platform.listen(self._hear)
        except asyncio.QueueFull:
            raise Unreachable("messages came faster than they could be stored") from None
        raise Unreachable("the socket closed")

    def _hear(self, signal: Signal) -> None:
        self._heard.set()
        self._heard_at = self._gateway.clock.now()
        match signal:
            case Ready():
                self.ready.set()
            case Delivery(item=Incoming() as message):
                self._messages.put_nowait(signal)
                self._pending.append(message)
                self._hurry_if_stop(len(self._pending) - 1)
            case Delivery():
                self._urgent.put_nowait(signal)
            case Heartbeat():
                pass
            case _:
                assert_never(signal)

    def _hurry_if_stop(self, position: int) -> None:
        """A `!stop` passes a download, but not a command that may give its thread another chat."""
        message = self._pending[position]
        if commands.name_in(message.text) == "stop":
            before = self._pending[:position]
            relinked = any(m.thread == message.thread and commands.name_in(m.text) in commands.LINKING for m in before)
            if any(each.files for each in before) and not relinked:
                self._urgent.put_nowait(Delivery(message))

    async def _watch_heartbeat(self) -> None:
        while True:
            self._heard.clear()
            await self._gateway.clock.wait(self._heard, self._platform.silence_seconds)
            if not self._heard.is_set():
                raise Unreachable("the socket went silent")

    async def _mark_progress(self) -> None:
        """A time counts only once the socket has outlived it by longer than a dead one goes unnoticed."""
        while True:
            then = self._gateway.clock.now()
            await self._gateway.clock.sleep(MARK_SECONDS)
            await self._messages.put(then - CLOCK_SKEW_SECONDS)

    async def _catch_up(self) -> None:
        gateway, now = self._gateway, self._gateway.clock.now()
        since = max(inbox.heard_until(gateway.db, self._name) or now, now - inbox.LOOK_BACK_SECONDS)
        users = settings_of(gateway.settings, self._name).allowed_users
        missed = await self._platform.missed(since, threads.linked(gateway.db, self._name), users)
        missed = sorted((m for m in missed if not inbox.is_seen(gateway.db, m)), key=lambda m: (m.at, m.id))
        self._pending[:0] = missed
        for position in range(len(self._pending)):
            self._hurry_if_stop(position)
        await self._take(missed)
        await gateway.store.insist(inbox.advance, self._name, now - CLOCK_SKEW_SECONDS)

    async def _work_through_urgent(self) -> None:
        while True:
            delivery = await self._urgent.get()
            item, insist = delivery.item, self._gateway.store.insist
            if isinstance(item, Press):
                await insist(inbox.press, self._name, item, await self._name_of(item.user))
                await delivery.acknowledge()
            else:
                await insist(inbox.stop_ahead, inbox.Fetched(item, await self._name_of(item.user)))

    async def _work_through_messages(self) -> None:
        while True:
            delivery = await self._messages.get()
            if isinstance(delivery, Delivery):
                assert isinstance(delivery.item, Incoming)
                await self._take([delivery.item])
                await delivery.acknowledge()
            else:
                await self._gateway.store.insist(inbox.advance, self._name, delivery)

    async def _take(self, messages: list[Incoming]) -> None:
        """They take effect together, so that a request that a `!stop` followed is stopped before an agent has it."""
        db = self._gateway.db
        fetched: list[inbox.Fetched] = []
        for message in messages:
            await asyncio.sleep(0)
            if inbox.is_seen(db, message):
                continue
            if pairing.is_right(db, message):
                await self._pair(message)
            elif self._is_allowed(message.user):
                # An earlier one of these may be about to link this one's thread.
                wanted = inbox.is_for_us(db, message) or any(each.message.thread == message.thread for each in fetched)
                fetched.append(await self._fetch(message) if wanted else inbox.Fetched(message))
            elif inbox.is_for_us(db, message):
                fetched.append(inbox.Fetched(message))
        await asyncio.gather(*map(self._apply, fetched))
        del self._pending[: len(messages)]
        for position, later in enumerate(self._pending):  # One of these may have given a `!stop` its chat.
            if any(later.thread == each.message.thread for each in fetched) and self._is_allowed(later.user):
                self._hurry_if_stop(position)

    async def _apply(self, fetched: inbox.Fetched) -> None:
        try:
            await self._gateway.store.insist(inbox.receive, fetched)
        except ApiError as refusal:
            await self._gateway.store.insist(inbox.refuse, fetched.message, refusal)
        except Exception:  # noqa: BLE001 - left unseen, it would fail every catch-up and keep out all that follows
            log().exception("channel_message_failed", platform=self._name)
            await self._gateway.store.insist(inbox.refuse, fetched.message, ApiError(Code.INTERNAL_ERROR))

    async def _pair(self, message: Incoming) -> None:
        """The setting first: after a crash between the two, the message comes again and the code still works."""
        channel = settings_of(self._gateway.settings, self._name)
        changes = {
            f"channels.{self._name}.allowed_users": list(dict.fromkeys([*channel.allowed_users, message.user])),
            f"channels.{self._name}.notify_user": channel.notify_user if channel.allowed_users else message.user,
        }
        try:
            await self._gateway.config.change(changes)
        except ApiError as refusal:
            await self._gateway.store.insist(inbox.refuse, message, refusal)
        else:
            await self._gateway.store.insist(inbox.paired, message)

    async def _fetch(self, message: Incoming) -> inbox.Fetched:
        files = []
        problems = [f"A message takes {MAX_PER_MESSAGE} files ({f.name})." for f in message.files[MAX_PER_MESSAGE:]]
        for file in message.files[:MAX_PER_MESSAGE]:
            try:
                files.append((file.name, await self._download(file)))
            except (Refused, Unreachable) as error:
                problems.append(f"It could not be fetched ({file.name}: {error}).")
        return inbox.Fetched(message, await self._name_of(message.user), files, problems)

    async def _download(self, file: File) -> bytes:
        for _ in range(DOWNLOAD_TRIES - 1):
            with contextlib.suppress(Unreachable):
                return await self._platform.download(file)
            await self._gateway.clock.sleep(1)
        return await self._platform.download(file)

    async def _name_of(self, user: str) -> str:
        """Their id stands in if need be: a `!stop` must not fail for want of a name."""
        if user not in self._names and self._is_allowed(user):
            with contextlib.suppress(Refused, Unreachable, TimeoutError):
                async with self._gateway.clock.timeout(2):
                    self._names[user] = await self._platform.name_of(user)
        return self._names.get(user, user)

    def _is_allowed(self, user: str) -> bool:
        return inbox.is_allowed(self._gateway.settings, self._name, user)
