"""The ways in which an agent fails, whatever words it uses for them."""

import enum

from msgspec import Struct

MAX_MESSAGE = 8000


class FailureKind(enum.StrEnum):
    SERVER = "server"
    THROTTLED = "throttled"
    CONNECTION = "connection"
    STALLED = "stalled"
    BUSY = "busy"
    SESSION_LOST = "session_lost"
    EXITED = "exited"
    START = "start"
    AUTH = "auth"
    ENTITLEMENT = "entitlement"
    USAGE_LIMIT = "usage_limit"
    CONTEXT_OVERFLOW = "context_overflow"
    REFUSAL = "refusal"
    UNKNOWN = "unknown"


STATUSES = {
    401: FailureKind.AUTH,
    402: FailureKind.USAGE_LIMIT,
    403: FailureKind.ENTITLEMENT,
    404: FailureKind.ENTITLEMENT,
    408: FailureKind.CONNECTION,
    413: FailureKind.CONTEXT_OVERFLOW,
    429: FailureKind.THROTTLED,
} | dict.fromkeys(range(500, 600), FailureKind.SERVER)
"""What an HTTP status means when no words say more."""


class StatedFailure(Struct, rename="camel", omit_defaults=True):
    """The `data` of a JSON-RPC error from an agent that knows its failure exactly, as the built-in one does."""

    failure_kind: FailureKind
    retry_after: float | None = None


class Failure(Exception):
    """`retry_after` is in seconds: the provider's Retry-After, or the time until a usage limit resets."""

    def __init__(self, kind: FailureKind, message: str, retry_after: float | None = None) -> None:
        super().__init__(message[:MAX_MESSAGE])
        self.kind = kind
        self.retry_after = retry_after
