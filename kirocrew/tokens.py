"""Tokens: made once, shown once, and stored only as hashes."""

import enum
import hashlib
import secrets

from msgspec import Struct

from kirocrew import audit
from kirocrew.callers import Caller, CallerKind
from kirocrew.errors import ApiError, Code
from kirocrew.events import Event
from kirocrew.ids import SlotId, TokenId
from kirocrew.store import Db, Record, Tx, columns


class TokenKind(enum.StrEnum):
    LINK = "link"
    BROWSER = "browser"
    API = "api"
    APP = "app"
    NOTE = "note"


LIFETIMES = {TokenKind.LINK: 15 * 60, TokenKind.BROWSER: 90 * 86_400, TokenKind.APP: 3600}
"""In seconds. The other kinds last until they are revoked."""

_CALLERS = {
    TokenKind.BROWSER: CallerKind.PERSON,
    TokenKind.API: CallerKind.PERSON,
    TokenKind.APP: CallerKind.APP,
    TokenKind.NOTE: CallerKind.NOTE_TOKEN,
}


class Token(Record, frozen=True):
    id: TokenId
    kind: TokenKind
    label: str
    app: str | None
    slot_id: SlotId | None
    created_at: float
    expires_at: float | None
    used_at: float | None

    def caller(self) -> Caller | None:
        """None for a sign-in link, which opens nothing but `sign_in`."""
        kind = _CALLERS.get(self.kind)
        name = self.app or (self.kind if self.kind is TokenKind.BROWSER else self.label)
        return Caller(kind, name, self.app, self.slot_id, self.id) if kind else None


class Minted(Struct, frozen=True):
    id: TokenId
    secret: str


class TokenRevoked(Event, frozen=True):
    token: Token


_SELECT = f"SELECT {columns(Token)} FROM tokens WHERE coalesce(expires_at > ?, 1)"


def new_secret() -> str:
    """With a prefix by which redaction knows it."""
    return f"kc_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def mint(
    tx: Tx, caller: Caller, kind: TokenKind, label: str, app: str | None = None, slot_id: SlotId | None = None
) -> Minted:
    secret, lifetime = new_secret(), LIFETIMES.get(kind)
    token_id = tx.insert(
        "tokens",
        hash=digest(secret),
        kind=kind,
        label=label,
        app=app,
        slot_id=slot_id,
        created_at=tx.now,
        expires_at=lifetime and tx.now + lifetime,
    )
    if kind not in (TokenKind.LINK, TokenKind.APP):
        audit.record(tx, "token_created", caller, kind=kind, label=label, id=token_id)
    return Minted(TokenId(token_id), secret)


def find(db: Db, secret: str, now: float) -> Token | None:
    return db.one(Token, f"{_SELECT} AND hash = ?", now, digest(secret))


def live(db: Db, now: float, *kinds: TokenKind) -> list[Token]:
    return db.all(Token, f"{_SELECT} AND kind IN ({', '.join('?' * len(kinds))}) ORDER BY id DESC", now, *kinds)


def sign_in(tx: Tx, link: str, browser: str) -> Minted:
    """Trades a one-time link for a browser's token."""
    token = find(tx, link, tx.now)
    if token is None or token.kind is not TokenKind.LINK:
        raise ApiError(Code.AUTH_REQUIRED, "this link has been used or has expired")
    tx.run("DELETE FROM tokens WHERE id = ?", token.id)
    return mint(tx, Caller(CallerKind.PERSON, "link"), TokenKind.BROWSER, browser)


def check_unrevoked(db: Db, caller: Caller) -> None:
    if caller.token_id is not None and not db.value("SELECT 1 FROM tokens WHERE id = ?", caller.token_id):
        raise ApiError(Code.AUTH_REQUIRED)


def note_use(tx: Tx, token_id: TokenId) -> None:
    tx.run("UPDATE tokens SET used_at = ? WHERE id = ?", tx.now, token_id)


def revoke(tx: Tx, caller: Caller, token_id: int) -> None:
    token = tx.one(Token, f"DELETE FROM tokens WHERE id = ? RETURNING {columns(Token)}", token_id)
    if token is None:
        raise ApiError(Code.TOKEN_NOT_FOUND)
    audit.record(tx, "token_revoked", caller, kind=token.kind, label=token.label, id=token.id)
    tx.emit(TokenRevoked(token))
