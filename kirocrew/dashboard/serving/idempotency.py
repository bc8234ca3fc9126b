"""`Idempotency-Key`: a repeated request gets the first answer and writes nothing."""

import hashlib

import msgspec
from aiohttp import web
from msgspec import Struct

from kirocrew.apps import AppRemoved
from kirocrew.callers import Caller
from kirocrew.chat import views
from kirocrew.chat.events import SlotErased
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.store import Db, Tx

HEADER = "Idempotency-Key"
MAX_LENGTH = 255
KEPT_SECONDS = 24 * 3600
_FORGOTTEN_AT_ONCE = 4  # More than each request adds, and never enough to hold it up.


class Repeated(Exception):
    """Ends a request that was carried out before."""

    def __init__(self, answer: bytes) -> None:
        self.answer = answer

    def response(self) -> web.Response:
        return web.Response(body=self.answer, content_type="application/json", headers={"Idempotent-Replayed": "true"})


class Key(Struct):
    caller: str
    text: str
    fingerprint: bytes = b""
    claimed: bool = False
    answered: bool = False

    @classmethod
    def of(cls, caller: Caller, text: str) -> "Key":
        if not (len(text) <= MAX_LENGTH and text.isascii() and text.isprintable()):
            raise ApiError(Code.INVALID_IDEMPOTENCY_KEY)
        return cls(caller.account, text)

    def bind(self, request: web.Request, body: bytes) -> None:
        self.fingerprint = hashlib.sha256(f"{request.method} {request.path!a}\n".encode() + body).digest()

    def first(self, db: Db, now: float) -> tuple[bytes, bytes | None] | None:
        """The fingerprint and the answer of the request that used this key."""
        sql = "SELECT fingerprint, answer FROM first_answers WHERE caller = ? AND key = ? AND at > ?"
        found = db.run(sql, self.caller, self.text, now - KEPT_SECONDS).fetchall()
        return found[0] if found else None

    def refuse_repeat(self, db: Db, now: float) -> None:
        if first := self.first(db, now):
            fingerprint, answer = first
            if fingerprint != self.fingerprint:
                raise ApiError(Code.IDEMPOTENCY_CONFLICT)
            raise ApiError(Code.IDEMPOTENCY_ANSWER_UNKNOWN) if answer is None else Repeated(answer)

    def record(self, tx: Tx, answer: object) -> None:
        """With None, it records only that the request was carried out."""
        tx.run(
            "DELETE FROM first_answers WHERE at <= ? AND id IN (SELECT id FROM first_answers ORDER BY id LIMIT ?)",
            *(tx.now - KEPT_SECONDS, _FORGOTTEN_AT_ONCE),
        )
        tx.run(
            "REPLACE INTO first_answers (caller, key, fingerprint, at, slot_id, answer) VALUES (?, ?, ?, ?, ?, ?)",
            *(self.caller, self.text, self.fingerprint, tx.now),
            int(answer.id) if isinstance(answer, views.Summary) else None,
            None if answer is None else msgspec.json.encode(answer),
        )
        self.answered = answer is not None


def attach(gateway: Gateway) -> None:
    react = gateway.events.react
    react(AppRemoved, lambda tx, app: tx.run("DELETE FROM first_answers WHERE caller = ?", f"app:{app.name}"))
    react(SlotErased, lambda tx, e: tx.run("UPDATE first_answers SET answer = NULL WHERE slot_id = ?", e.slot.id))
