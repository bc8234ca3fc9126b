-- What belongs to the gateway as a whole.

CREATE TABLE tokens (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    hash       BLOB NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    label      TEXT NOT NULL,
    app        TEXT,
    slot_id    INTEGER REFERENCES slots ON DELETE CASCADE,
    created_at REAL NOT NULL,
    expires_at REAL,
    used_at    REAL
) STRICT;

CREATE TABLE notifications (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    ts      TEXT NOT NULL UNIQUE,
    kind    TEXT NOT NULL,
    source  TEXT NOT NULL,
    title   TEXT NOT NULL,
    body    TEXT NOT NULL,
    slot_id INTEGER REFERENCES slots ON DELETE CASCADE,
    app     TEXT,                                 -- the app that may see it, besides the owner
    url     TEXT,
    acked   INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX slot_notifications ON notifications (slot_id) WHERE slot_id IS NOT NULL;
CREATE INDEX unread_notifications ON notifications (app) WHERE NOT acked;

CREATE TABLE audit (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    at     REAL NOT NULL,
    event  TEXT NOT NULL,
    caller TEXT NOT NULL,
    slot   TEXT NOT NULL,
    detail TEXT NOT NULL
) STRICT;
-- One index for each filter of the audit log.
CREATE INDEX audit_events ON audit (event);
CREATE INDEX audit_callers ON audit (caller);
CREATE INDEX audit_slots ON audit (slot);
