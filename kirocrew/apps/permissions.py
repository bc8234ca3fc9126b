"""What an app may do: path scopes, event types and three switches."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Switch = Literal["cron", "spawn", "sessionApproval"]
Scope = Annotated[str, Meta(max_length=256, pattern=r"^(=/[^\s*]*|/[^\s*]*\*?|\*)$")]
EventType = Annotated[str, Meta(min_length=1, max_length=64)]

SWITCHES: tuple[Switch, ...] = "cron", "spawn", "sessionApproval"


class Permissions(Struct, frozen=True, rename="camel"):
    """In `api`, `/x` and `/x/*` cover `/x` and all below it, `/x*` is a raw prefix, and `=/x` is exact.

    `events` narrows the WebSocket to the frame types that it lists; `false` leaves only the list of chats.
    """

    api: Annotated[list[Scope], Meta(max_length=200)] = []
    events: Annotated[list[EventType], Meta(max_length=200)] | bool = True
    cron: bool = False
    spawn: bool = False
    session_approval: bool = False

    @property
    def event_types(self) -> list[str]:
        """Each is a frame type, or a prefix and `*`."""
        if self.events is False:
            return []
        return self.events if isinstance(self.events, list) and self.events else ["*"]

    def has(self, switch: Switch) -> bool:
        return {"cron": self.cron, "spawn": self.spawn, "sessionApproval": self.session_approval}[switch]

    def covers(self, path: str) -> bool:
        return any(_matches(pattern, path) for scope in self.api for pattern in _patterns(scope))

    def hears(self, frame_type: str) -> bool:
        return any(_matches(pattern, frame_type) for pattern in self.event_types)

    def beyond(self, granted: "Permissions") -> list[str]:
        """What these allow and those do not, in the words of app.json."""
        # A pattern that ends in `*`, read as a path, is matched only by one that covers all that it does.
        return [
            *(f"api {scope}" for scope in self.api if not all(map(granted.covers, _patterns(scope)))),
            *(f"events {each}" for each in self.event_types if not granted.hears(each)),
            *(switch for switch in SWITCHES if self.has(switch) and not granted.has(switch)),
        ]


def _patterns(scope: str) -> tuple[str, ...]:
    if scope.startswith("="):
        return (scope[1:],)
    if scope.endswith("*") and not scope.endswith("/*"):
        return (scope,)
    root = scope.removesuffix("*").rstrip("/")
    return root, f"{root}/*"


def _matches(pattern: str, text: str) -> bool:
    return text.startswith(pattern[:-1]) if pattern.endswith("*") else text == pattern
