-- Slack and Discord. A chat's link to a thread is its `session`, "<platform>:<thread>".

CREATE TABLE channel_progress (
    platform    TEXT PRIMARY KEY,
    heard_until REAL NOT NULL                     -- every message from before this time has been taken in
) STRICT, WITHOUT ROWID;

CREATE TABLE channel_pairings (
    platform   TEXT PRIMARY KEY,
    code       TEXT NOT NULL,
    expires_at REAL NOT NULL
) STRICT, WITHOUT ROWID;

-- Incoming messages that have been dealt with.
CREATE TABLE channel_seen (
    id      INTEGER PRIMARY KEY,
    message TEXT NOT NULL UNIQUE,                 -- "<platform>:<the platform's id>"
    at      REAL NOT NULL
) STRICT;

-- The last Stop of a linked chat that did not come in the order of its thread.
CREATE TABLE channel_stops (
    slot_id INTEGER PRIMARY KEY REFERENCES slots ON DELETE CASCADE,
    at      REAL NOT NULL
) STRICT;

-- What a thread should show. Once it does, the text is emptied, so `slot_id` may outlive its slot.
CREATE TABLE channel_outbox (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    platform      TEXT NOT NULL,
    thread        TEXT NOT NULL,
    slot_id       INTEGER,
    row_id        INTEGER,                        -- the transcript row that it mirrors
    approval_id   TEXT,                           -- it has buttons, for as long as this is set
    streaming     INTEGER NOT NULL DEFAULT 0,     -- its text is its row's, which still grows
    revision      INTEGER NOT NULL DEFAULT 0,
    waiting_since REAL,                           -- null: the thread shows this revision
    at            REAL NOT NULL,
    text          TEXT NOT NULL
) STRICT;
CREATE INDEX waiting_posts ON channel_outbox (platform, thread) WHERE waiting_since IS NOT NULL;
CREATE INDEX mirrored_rows ON channel_outbox (row_id) WHERE row_id IS NOT NULL;

-- The messages that an outbox row was split into.
CREATE TABLE channel_parts (
    outbox_id  INTEGER NOT NULL REFERENCES channel_outbox ON DELETE CASCADE,
    number     INTEGER NOT NULL,
    key        TEXT NOT NULL,                     -- goes with the send, so that the message can be found again
    digest     TEXT NOT NULL,                     -- of the text that it was last given
    buttons    INTEGER NOT NULL,
    sent_at    REAL NOT NULL,
    message_id TEXT,                              -- null: no answer came, so it may or may not be there
    PRIMARY KEY (outbox_id, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX posted_messages ON channel_parts (message_id);
