"""Keeps one platform connected, and knows what state it is in."""

import asyncio
import enum

from kirocrew.channels import catalog, inbox
from kirocrew.channels.courier import Courier
from kirocrew.channels.failures import Misconfigured, Refused, Unreachable
from kirocrew.channels.platform import Bot, Platform
from kirocrew.channels.receiver import Receiver
from kirocrew.chat import notifications
from kirocrew.errors import Code
from kirocrew.gateway import Gateway
from kirocrew.log import log
from kirocrew.store import Tx

HOLD_SECONDS = 60
CHANGED = "channels_changed"  # The frame that tells pages to look again.
LONGEST_WAIT_SECONDS = 120  # Discord takes a token away after 1,000 sign-ins in a day.


class State(enum.StrEnum):
    OFF = "off"
    CONNECTING = "connecting"
    CONNECTED = "connected"
    RECONNECTING = "reconnecting"
    FAILED = "failed"


class Connection:
    def __init__(self, gateway: Gateway, name: str) -> None:
        self.state, self.problem = State.CONNECTING, ""
        self.bot: Bot | None = None
        self.platform: Platform | None = None
        """While it is signed in."""
        self.api_url = catalog.settings_of(gateway.settings, name).api_url
        self._gateway, self._name = gateway, name
        self._receiver: Receiver | None = None
        self._courier: Courier | None = None
        self._deaf_since = gateway.clock.monotonic()

    @property
    def may_have_missed_a_stop(self) -> bool:
        """True until it has caught up, except that an outage counts only for its first minute."""
        if self.state in (State.CONNECTED, State.FAILED):
            return self._receiver is not None and self._receiver.overdue
        catching_up = self._receiver is not None and self._receiver.ready.is_set()
        return catching_up or self._gateway.clock.monotonic() - self._deaf_since < HOLD_SECONDS

    @property
    def sending_problem(self) -> str:
        return next(iter(self._courier.failing.values()), "") if self._courier else ""

    async def run(self) -> None:
        """Until it is cancelled, or only the owner can help."""
        gateway, wait = self._gateway, 0.25
        await gateway.store.insist(inbox.begin_progress, self._name)
        while True:
            began = gateway.clock.monotonic()
            try:
                await self._attempt()
            except* Misconfigured as failure:
                self._lost(State.FAILED, _first(failure))
            except* (Unreachable, Refused) as failure:
                self._lost(State.RECONNECTING, _first(failure))
            except* Exception as failure:  # noqa: BLE001 - a library's surprise must not end the channel for good
                log().exception("channel_crashed", platform=self._name)
                self._lost(State.RECONNECTING, _first(failure))
            if self.state is State.FAILED:
                await gateway.store.insist(self._report_failure)
                return
            wait = 0.25 if gateway.clock.monotonic() - began > LONGEST_WAIT_SECONDS else wait
            await gateway.clock.sleep(wait)
            wait = min(wait * 2, LONGEST_WAIT_SECONDS)

    async def _attempt(self) -> None:
        """In a task of its own, because a TaskGroup that is failing swallows a cancellation."""
        attempt = asyncio.create_task(self._connect())
        try:
            await asyncio.wait([attempt])
        finally:
            attempt.cancel()
            await asyncio.gather(attempt, return_exceptions=True)
        attempt.result()

    async def _connect(self) -> None:
        gateway, name = self._gateway, self._name
        tokens = {token: gateway.home.secret(secret) or "" for token, secret in catalog.secret_names(name).items()}
        if not all(tokens.values()):
            raise Misconfigured(f"A token is missing. Run `kirocrew channel add {name}`.")
        platform = (await catalog.load(name))(tokens, self.api_url, gateway.clock)
        async with platform.signed_in() as self.bot, asyncio.TaskGroup() as tasks:
            self.platform = platform
            self._receiver, self._courier = Receiver(gateway, name, platform), Courier(gateway, name, platform)
            tasks.create_task(self._courier.run())
            await self._receiver.run(self._caught_up)

    def _caught_up(self) -> None:
        self.state, self.problem = State.CONNECTED, ""
        self._gateway.feed.add(CHANGED, {})
        log().info("channel_connected", platform=self._name)

    def _lost(self, state: State, error: BaseException) -> None:
        if self.state is State.CONNECTED:
            self._deaf_since = self._gateway.clock.monotonic()
        problem = str(error) or type(error).__name__
        if self.state is not State.FAILED and (state, problem) != (self.state, self.problem):
            self.state, self.problem = state, problem
            self._gateway.feed.add(CHANGED, {})
            log().warning("channel_down", platform=self._name, problem=self.problem)
        self.platform = self._receiver = self._courier = None

    def _report_failure(self, tx: Tx) -> None:
        kind, title = "channel_failed", catalog.PLATFORMS[self._name].title
        body = f"{Code.CHANNEL_NOT_CONNECTED.message}\n{self.problem}"
        if not notifications.any_unread(tx, kind=kind, source=self._name):
            notifications.notify(tx, kind, title, body, self._name)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
