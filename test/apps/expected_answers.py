"""What every route answers to each kind of caller. A new route gets one line, under the gate that it should have.

The chat in a path is the app `board`'s, as is the app name; any other id names nothing. Both apps are granted every
path and switch, the note token is for that chat, and the body is not JSON, so no route acts on one. A caller who is let
IN gets the line's status.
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
        200 DELETE /api/chat/slots/{slot}
        200 GET /api/chat/slots/{slot}
        400 PATCH /api/chat/slots/{slot}
        400 POST /api/chat/slots/{slot}/approve
        200 POST /api/chat/slots/{slot}/attachments
        404 GET /api/chat/slots/{slot}/attachments/{id}
        409 POST /api/chat/slots/{slot}/compress
        400 POST /api/chat/slots/{slot}/context
        409 POST /api/chat/slots/{slot}/continue
        404 GET /api/chat/slots/{slot}/notes/{id}
        200 GET /api/chat/slots/{slot}/plan
        400 POST /api/chat/slots/{slot}/plan
        400 POST /api/chat/slots/{slot}/plan/cancel
        400 POST /api/chat/slots/{slot}/plan/pause
        400 POST /api/chat/slots/{slot}/plan/resume
        404 DELETE /api/chat/slots/{slot}/queue/{id}
        400 PATCH /api/chat/slots/{slot}/queue/{id}
        200 DELETE /api/chat/slots/{slot}/resume
        200 GET /api/chat/slots/{slot}/spend
        200 POST /api/chat/slots/{slot}/stop
    """,
    "apps": """
        400 POST /api/chat
        400 POST /api/chat/mode
        200 GET /api/chat/search
        200 GET /api/chat/slots
        400 POST /api/chat/slots
        400 POST /api/chat/slots/cleanup
        200 GET /api/crons
        400 POST /api/crons
        400 POST /api/crons/preview
        404 DELETE /api/crons/{id}
        404 GET /api/crons/{id}
        400 PATCH /api/crons/{id}
        400 POST /api/crons/{id}/enable
        404 GET /api/crons/{id}/history
        404 POST /api/crons/{id}/run
        404 POST /api/crons/{id}/stop
        200 GET /api/notifications
        400 POST /api/notifications/ack
        200 POST /api/notifications/ack-all
        200 GET /api/openapi.json
        400 POST /api/send-message
        200 GET /api/spawn
        400 POST /api/spawn
        404 DELETE /api/spawn/{id}
        404 GET /api/spawn/{id}
        404 GET /api/spawn/{id}/transcript
        200 GET /api/status
        400 GET /api/ws
        400 POST /v1/chat/completions
        200 GET /v1/models
    """,
    "owner": """
        200 GET /
        200 GET /api/agents
        200 GET /api/apps
        400 POST /api/apps
        200 DELETE /api/apps/{name}
        200 POST /api/apps/{name}/disable
        200 POST /api/apps/{name}/enable
        200 POST /api/apps/{name}/rotate
        200 GET /api/audit
        200 GET /api/channels
        200 DELETE /api/channels/links/{slot}
        400 PUT /api/channels/links/{slot}
        404 DELETE /api/channels/{platform}
        400 PUT /api/channels/{platform}
        404 POST /api/channels/{platform}/pairing
        404 GET /api/channels/{platform}/places
        200 GET /api/chat/closed
        404 DELETE /api/chat/closed/{id}
        404 GET /api/chat/closed/{id}
        404 POST /api/chat/closed/{id}/reopen
        400 POST /api/chat/slots/{slot}/note-token
        404 DELETE /api/chat/slots/{slot}/notes/{id}
        400 POST /api/chat/slots/{slot}/plan/start
        200 POST /api/chat/slots/{slot}/read
        200 GET /api/config
        400 PATCH /api/config
        404 POST /api/crons/{id}/approve
        200 GET /api/dashboard/config
        400 PUT /api/dashboard/config
        200 GET /api/export
        400 POST /api/import
        200 GET /api/mates
        400 POST /api/mates
        404 DELETE /api/mates/{name}
        404 GET /api/mates/{name}
        400 PATCH /api/mates/{name}
        200 POST /api/restart
        200 GET /api/setup
        400 POST /api/setup
        400 POST /api/setup/models
        200 GET /api/spend
        200 GET /api/tokens
        400 POST /api/tokens
        404 DELETE /api/tokens/{id}
        404 GET /chat/{name}
        200 GET /chat/{slot}/sub-agents
        200 GET /chats
        200 GET /chats/cleanup
        404 GET /closed/{id}
        200 GET /cron
        200 GET /cron/new
        404 GET /cron/{id}
        404 GET /cron/{id}/edit
        404 GET /fragments/chats/{id}/attachments/{file}
        404 GET /fragments/chats/{id}/calls/{mid}
        404 GET /fragments/chats/{id}/rows
        400 GET /fragments/erased-chats
        200 GET /fragments/meanwhile
        400 GET /fragments/notification
        200 GET /fragments/plan/{slot}
        200 GET /fragments/sidebar
        200 GET /fragments/sub-agents/{slot}
        200 GET /fragments/thread/{slot}
        400 GET /live
        200 GET /mates
        404 GET /mates/{name}
        200 GET /notifications
        200 GET /search
        200 GET /settings
        200 GET /settings/access
        200 GET /settings/agents
        200 GET /settings/apps
        200 GET /settings/audit
        200 GET /settings/channels
        200 GET /settings/data
        200 GET /settings/spend
        200 GET /setup
        404 GET /static/{version}/{file:.+}
        404 GET /sub-agents/{id}
    """,
}

EXPECTED = {
    (method, path): {caller: answer or int(status) for caller, answer in zip(CALLERS, GATES[gate], strict=True)}
    for gate, lines in ROUTES.items()
    for status, method, path in map(str.split, lines.strip().splitlines())
}
