"""How much one app or note-only token may ask: requests, bytes and open sockets."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator

from kirocrew.callers import Caller, CallerKind
from kirocrew.clock import Clock
from kirocrew.config import Config
from kirocrew.errors import ApiError, Code

LIMITED = frozenset({CallerKind.APP, CallerKind.NOTE_TOKEN})
BURST_SECONDS = 10
MAX_SOCKETS = 32
REFUSAL_SECONDS = 0.1  # A client that retries at once would otherwise keep the event loop busy refusing it.


class Rates:
    """Each limit is a token bucket, kept as the time at which it will be full again."""

    def __init__(self, config: Config, clock: Clock) -> None:
        self._config, self._clock = config, clock
        self._full_at: dict[tuple[str, str], float] = {}
        self._sockets: Counter[str] = Counter()

    async def admit_request(self, caller: Caller) -> None:
        rate = self._config.settings.apps.requests_per_second
        await self._take(caller, "apps.requests_per_second", 1 / rate, BURST_SECONDS)

    async def admit_bytes(self, caller: Caller, count: int) -> None:
        rate = self._config.settings.apps.megabytes_per_minute * 1e6 / 60
        await self._take(caller, "apps.megabytes_per_minute", count / rate, 60)

    @contextlib.contextmanager
    def socket(self, caller: Caller) -> Iterator[None]:
        if caller.kind in LIMITED and self._sockets[caller.account] >= MAX_SOCKETS:
            raise _refusal(f"at most {MAX_SOCKETS} open WebSockets", BURST_SECONDS)
        self._sockets[caller.account] += 1
        try:
            yield
        finally:
            self._sockets[caller.account] -= 1

    async def _take(self, caller: Caller, setting: str, seconds: float, capacity: float) -> None:
        """A full bucket admits anything once, so no setting makes a request impossible."""
        now, bucket = self._clock.monotonic(), (caller.account, setting)
        owed = max(self._full_at.get(bucket, now) - now, 0)
        if owed and (wait := owed + min(seconds, capacity) - capacity) > 0:
            await self._clock.sleep(REFUSAL_SECONDS)
            raise _refusal(setting, wait)
        self._full_at[bucket] = now + owed + seconds


def _refusal(limit: str, wait: float) -> ApiError:
    return ApiError(Code.RATE_LIMITED, limit, headers={"Retry-After": str(math.ceil(wait))})
