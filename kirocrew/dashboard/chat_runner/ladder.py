"""The retry ladder: which failures are tried again inside a turn, after how long, and how each ends it."""

from collections import Counter
from typing import NamedTuple

from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.chat.endings import Ending

MAX_BACKOFF_SECONDS = 30


class Rung(NamedTuple):
    ending: Ending
    retries: int = 0
    patience: float = 0
    """Seconds of failing, the agent's own retries included, after which there is no further try."""


RUNGS = {
    FailureKind.SERVER: Rung(Ending.TRANSIENT_GIVE_UP, retries=3, patience=60),
    FailureKind.THROTTLED: Rung(Ending.TRANSIENT_GIVE_UP, retries=3, patience=120),
    FailureKind.CONNECTION: Rung(Ending.TRANSIENT_GIVE_UP, retries=100, patience=300),
    FailureKind.STALLED: Rung(Ending.RETRY_INVITED, retries=1, patience=float("inf")),
    FailureKind.BUSY: Rung(Ending.RETRY_INVITED),
    FailureKind.SESSION_LOST: Rung(Ending.RETRY_INVITED, retries=1, patience=float("inf")),
    FailureKind.EXITED: Rung(Ending.RETRY_INVITED),
    FailureKind.START: Rung(Ending.SESSION_START_FAILED),
    FailureKind.AUTH: Rung(Ending.AUTH),
    FailureKind.ENTITLEMENT: Rung(Ending.ENTITLEMENT),
    FailureKind.USAGE_LIMIT: Rung(Ending.USAGE_LIMIT),
    FailureKind.CONTEXT_OVERFLOW: Rung(Ending.CONTEXT_OVERFLOW),
    FailureKind.REFUSAL: Rung(Ending.REFUSAL),
    FailureKind.UNKNOWN: Rung(Ending.TURN_FAILED),
}


class Ladder:
    """One run of failures. A turn that gets real work done in between starts a new one."""

    def __init__(self) -> None:
        self._tries: Counter[FailureKind] = Counter()
        self._seconds = 0.0

    def wait_after(self, failure: Failure, failing_for: float) -> float | None:
        """How long to wait before the next try, or None to give up. The agent had been failing for `failing_for`."""
        rung = RUNGS[failure.kind]
        tries = self._tries[failure.kind]
        wait = max(min(1 << tries, MAX_BACKOFF_SECONDS), failure.retry_after or 0)
        self._seconds += failing_for + wait
        if tries >= rung.retries or self._seconds > rung.patience:
            return None
        self._tries[failure.kind] += 1
        return wait
