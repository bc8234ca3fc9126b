"""What the client raises. Each error has the gateway's `code`, and the common ones a class of their own."""


class KiroCrewError(Exception):
    """`status` is the HTTP status, where there was one."""

    codes: tuple[str, ...] = ()

    def __init__(self, message: str, code: str, status: int | None = None) -> None:
        super().__init__(message, code, status)
        self.message, self.code, self.status = message, code, status

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"


class AuthFailed(KiroCrewError):
    """The token or the secret is not accepted."""

    codes = "auth_required", "invalid_app_secret", "app_disabled"


class NotPermitted(KiroCrewError):
    """app.json does not grant it."""

    codes = "app_permission_not_declared", "owner_only", "session_approval_not_granted"


class SlotNotFound(KiroCrewError):
    """The chat is closed, or is not this caller's."""

    codes = ("slot_not_found",)


class Full(KiroCrewError):
    """A cap was reached and nothing was written. It can be tried again later."""

    codes = "capacity_reached", "context_not_queued", "deferred_notes_full", "queue_full", "rate_limited"


class Unreachable(KiroCrewError):
    """No answer came in time, so the request may or may not have been carried out."""


class NotStreamed(KiroCrewError):
    """The message was accepted, but its reply is not on this connection: find it by `read` or `events`."""


class TurnFailed(KiroCrewError):
    """The turn did not complete. `code` is its ending."""


def by_code(message: str, code: str, status: int) -> KiroCrewError:
    kind = next((kind for kind in (AuthFailed, NotPermitted, SlotNotFound, Full) if code in kind.codes), KiroCrewError)
    return kind(message, code, status)
