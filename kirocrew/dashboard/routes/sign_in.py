"""Signing in by a one-time link, and the owner's tokens."""

from typing import Annotated, Literal

from aiohttp import hdrs, web
from msgspec import Meta, Struct

from kirocrew import tokens
from kirocrew.dashboard.chat_api.validators import Request
from kirocrew.dashboard.serving.access import cookie_name
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import ANYONE, OWNER, Ok, route
from kirocrew.errors import Code
from kirocrew.gateway import Gateway
from kirocrew.tokens import TokenKind


class Link(Struct):
    token: str = ""


class TokenRequest(Request):
    kind: Literal["api", "link"] = "api"
    label: Annotated[str, Meta(max_length=64)] = "api"


class NewToken(Struct):
    """`token` is shown only here. A sign-in link also has a `url`."""

    id: str
    token: str
    url: str | None


class TokenView(Struct):
    """Times are in epoch seconds. `current` marks the token that asks."""

    id: str
    kind: TokenKind
    label: str
    created_at: float
    expires_at: float | None
    used_at: float | None
    current: bool


def link_url(gateway: Gateway, secret: str) -> str:
    return f"{gateway.url}/login?token={secret}"


@route("GET", "/login", ANYONE)
async def sign_in(call: Call, query: Link) -> web.Response:
    """Uses up a sign-in link, and gives the browser its cookie."""
    gateway, headers = call.gateway, call.request.headers
    browser = headers.get(hdrs.USER_AGENT, "").encode("ascii", "replace").decode()[:200]
    token = await gateway.run(tokens.sign_in, query.token, browser)
    response = web.Response(status=303, headers={hdrs.LOCATION: "/"})
    response.set_cookie(
        cookie_name(gateway, call.request),
        token.secret,
        max_age=tokens.LIFETIMES[TokenKind.BROWSER],
        httponly=True,
        samesite="Lax",
        secure=gateway.url.startswith("https:"),
    )
    return response


@route("POST", "/api/tokens", OWNER)
async def create_token(call: Call, body: TokenRequest) -> NewToken:
    """Makes an owner's token for scripts, or a sign-in link that works once, for 15 minutes."""
    token = await call.run(tokens.mint, TokenKind(body.kind), body.label)
    return NewToken(str(token.id), token.secret, link_url(call.gateway, token.secret) if body.kind == "link" else None)


@route("GET", "/api/tokens", OWNER)
async def list_tokens(call: Call) -> list[TokenView]:
    """The signed-in browsers, API tokens and note-only tokens."""
    kinds = TokenKind.BROWSER, TokenKind.API, TokenKind.NOTE
    return [
        TokenView(str(t.id), t.kind, t.label, t.created_at, t.expires_at, t.used_at, t.id == call.caller.token_id)
        for t in await call.gateway.store.read(tokens.live, call.gateway.clock.now(), *kinds)
    ]


@route("DELETE", "/api/tokens/{id}", OWNER)
async def revoke_token(call: Call) -> Ok:
    """Revokes a token at once, on its open streams too."""
    await call.run(tokens.revoke, call.number("id", Code.TOKEN_NOT_FOUND))
    return Ok()
