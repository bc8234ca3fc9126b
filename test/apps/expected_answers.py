"""What every route answers to each kind of caller. A new route gets one line, under the gate that it should have.

The chat in a path is the app `board`'s, as is the app name; any other id names nothing. Both apps are granted every
path and switch, the note token is for that chat, and no body is sent. A caller who is let IN gets the line's status.
"""

IN = None
AUTH, SECRET = (403, "auth_required"), (403, "invalid_app_secret")
OWNERS, UNDECLARED, HIDDEN = (403, "owner_only"), (403, "app_permission_not_declared"), (404, "slot_not_found")

# fmt: off
CALLERS =      "nobody", "owner",    "owning app", "another app", "note token", "agent"
GATES = {
    "open":    (IN,      IN,         IN,           IN,            IN,           IN),
    "secret":  (SECRET,  SECRET,     SECRET,       SECRET,        SECRET,       SECRET),
    "owner":   (AUTH,    IN,         OWNERS,       OWNERS,        OWNERS,       OWNERS),
    "apps":    (AUTH,    IN,         IN,           IN,            UNDECLARED,   UNDECLARED),
    "own app": (AUTH,    IN,         IN,           OWNERS,        UNDECLARED,   UNDECLARED),
    "slot":    (AUTH,    IN,         IN,           HIDDEN,        UNDECLARED,   UNDECLARED),
    "note":    (AUTH,    IN,         IN,           HIDDEN,        IN,           UNDECLARED),
    "agent":   (AUTH,    UNDECLARED, UNDECLARED,   UNDECLARED,    UNDECLARED,   IN),
}
# fmt: on

ROUTES = {
    "open": """
        200 GET /api/health
        200 GET /api/ready
        403 GET /login
    """,
    "secret": """
        403 POST /api/apps/{name}/token
    """,
    "agent": """
        400 POST /api/mcp
    """,
    "own app": """
        200 GET /api/apps/{name}/config
        400 PUT /api/apps/{name}/config
    """,
    "note": """
        400 POST /api/chat/slots/{slot}/note
    """,
    "slot": """
    """,
    "apps": """
    """,
    "owner": """
    """,
}

EXPECTED = {
    (method, path): {caller: answer or int(status) for caller, answer in zip(CALLERS, GATES[gate], strict=True)}
    for gate, lines in ROUTES.items()
    for status, method, path in map(str.split, lines.strip().splitlines())
}
