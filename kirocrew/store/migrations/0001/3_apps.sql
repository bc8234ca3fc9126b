-- Apps, and the answers that repeated requests get.

CREATE TABLE apps (
    name        TEXT PRIMARY KEY,
    manifest    TEXT NOT NULL,                    -- as the owner consented to it
    secret_hash BLOB NOT NULL,
    enabled     INTEGER NOT NULL DEFAULT 1,
    added_at    REAL NOT NULL,
    used_at     REAL,
    config      TEXT NOT NULL DEFAULT '{}'
) STRICT;
CREATE INDEX app_tokens ON tokens (app) WHERE app IS NOT NULL;

CREATE TABLE first_answers (
    id          INTEGER PRIMARY KEY,
    caller      TEXT NOT NULL,
    key         TEXT NOT NULL,
    fingerprint BLOB NOT NULL,                    -- of the method, the path and the body
    at          REAL NOT NULL,
    slot_id     INTEGER,                          -- the chat whose text the answer may quote
    answer      BLOB,                             -- null until it is known, and once that chat is erased
    UNIQUE (caller, key)
) STRICT;
CREATE INDEX quoting_answers ON first_answers (slot_id) WHERE slot_id IS NOT NULL;
