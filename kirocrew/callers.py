"""Who asks."""

import enum

from msgspec import Struct

from kirocrew.ids import SlotId, TokenId


class CallerKind(enum.StrEnum):
    PERSON = "person"
    APP = "app"
    NOTE_TOKEN = "note_token"
    AGENT = "agent"
    CRON = "cron"
    GATEWAY = "gateway"


class Caller(Struct, frozen=True):
    """A caller with neither `app` nor `slot_id` reaches every slot; any other only those that they name."""

    kind: CallerKind
    name: str = ""
    app: str | None = None
    slot_id: SlotId | None = None
    token_id: TokenId | None = None

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind

    @property
    def is_person(self) -> bool:
        return self.kind is CallerKind.PERSON

    @property
    def account(self) -> str:
        """What limits and idempotency keys are counted by: an app through all its tokens, else the one token."""
        return str(self) if self.app or self.token_id is None else f"token:{self.token_id}"

    def reaches(self, slot_id: SlotId, app: str | None, session: str | None) -> bool:
        """The rule of ownership, given a slot's id, the app that made it and the session it is linked to."""
        if self.app is None and self.slot_id is None:
            return True
        return slot_id == self.slot_id or (self.app is not None and app == self.app and session is None)


GATEWAY = Caller(CallerKind.GATEWAY)
