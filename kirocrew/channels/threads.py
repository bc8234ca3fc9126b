"""Where a conversation takes place, and which chat is linked to it."""

from msgspec import Struct

from kirocrew.channels.catalog import PLATFORMS
from kirocrew.chat import slots
from kirocrew.chat.model import Slot
from kirocrew.ids import SlotId
from kirocrew.store import Db


class Thread(Struct, frozen=True):
    """An address is `@user` for the direct messages with that user, and `channel/root` for a thread."""

    platform: str
    address: str

    @classmethod
    def direct(cls, platform: str, user: str) -> "Thread":
        return cls(platform, f"@{user}")

    @classmethod
    def under(cls, platform: str, channel: object, root: object) -> "Thread":
        return cls(platform, f"{channel}/{root}")

    @classmethod
    def of_session(cls, session: str | None) -> "Thread | None":
        platform, _, address = (session or "").partition(":")
        return cls(platform, address) if platform in PLATFORMS else None

    @property
    def session(self) -> str:
        return f"{self.platform}:{self.address}"

    @property
    def user(self) -> str | None:
        return self.address[1:] if self.address.startswith("@") else None

    @property
    def channel(self) -> str:
        return self.address.partition("/")[0]

    @property
    def root(self) -> str:
        return self.address.partition("/")[2]


def of_slot(db: Db, slot_id: SlotId) -> Thread | None:
    """Read afresh: the slot in an event may be from before a link."""
    return Thread.of_session(db.value("SELECT session FROM slots WHERE id = ?", slot_id))


def linked(db: Db, platform: str) -> dict[Thread, Slot]:
    where = "session > ? AND session < ? AND closed_at IS NULL"
    found = db.all(Slot, f"{slots.SELECT} WHERE {where}", f"{platform}:", f"{platform};")
    return {thread: slot for slot in found if (thread := Thread.of_session(slot.session))}
