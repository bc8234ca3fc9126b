"""Tokens that can only leave notes in one chat."""

import shlex
from typing import Annotated

from msgspec import Meta, Struct

from kirocrew import tokens
from kirocrew.callers import Caller
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.store import Tx


class NoteTokenRequest(validators.Request):
    """`label` is the token's name in Settings. It defaults to the chat's name."""

    label: Annotated[str, Meta(max_length=64)] = ""


class NoteToken(Struct):
    """`token` is shown only here. `curl` is a shell command that leaves a note with it."""

    id: str
    token: str
    url: str
    curl: str


@route("POST", "/api/chat/slots/{slot}/note-token", OWNER)
async def create_note_token(call: Call, body: NoteTokenRequest) -> NoteToken:
    """Makes a token that can leave notes in this chat and do nothing else, until it is revoked."""

    def mint(tx: Tx, caller: Caller) -> tokens.Minted:
        slot = ownership.by_id(tx, caller, call.slot.id)
        return tokens.mint(tx, caller, tokens.TokenKind.NOTE, body.label or slot.name, slot_id=slot.id)

    token = await call.run(mint)
    url = f"{call.gateway.url}/api/chat/slots/{call.slot.name}/note"
    headers = "-H", f"Authorization: Bearer {token.secret}", "-H", "Content-Type: application/json"
    note = '{"content": "The build passed.", "source": "ci"}'
    curl = shlex.join(["curl", "-sS", "--fail-with-body", url, *headers, "-d", note])
    return NoteToken(str(token.id), token.secret, url, curl)
