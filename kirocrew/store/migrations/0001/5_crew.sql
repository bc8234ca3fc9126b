-- A chat's latest plan. A new one takes its place; what its stages did stays in the transcript.
CREATE TABLE plans (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    slot_id       INTEGER NOT NULL UNIQUE REFERENCES slots ON DELETE CASCADE,
    title         TEXT NOT NULL,
    state         TEXT NOT NULL,
    reason        TEXT NOT NULL DEFAULT '',       -- why it halted: 'asked', or a turn's ending
    cut_request   INTEGER,                        -- the request whose failure halted it, and whose resume wakes it
    total         INTEGER NOT NULL,
    begun         INTEGER NOT NULL DEFAULT 0,     -- how many stages have had a turn
    finished      INTEGER NOT NULL DEFAULT 0,     -- how many have had one that completed
    stage_minutes REAL,
    stages        TEXT NOT NULL                   -- a JSON array of strings
) STRICT;

CREATE TABLE subagents (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    slot_id     INTEGER NOT NULL UNIQUE REFERENCES slots ON DELETE CASCADE,  -- its own hidden slot
    chat_id     INTEGER NOT NULL REFERENCES slots ON DELETE CASCADE,         -- the visible chat at the top
    parent      INTEGER,                          -- the sub-agent that started it
    depth       INTEGER NOT NULL,
    standalone  INTEGER NOT NULL,                 -- started with no chat named, so its result is only fetched
    owed_to     INTEGER,                          -- the slot that is still to get its result
    synthesis   INTEGER,                          -- the opening row of the synthesis that carries it there
    runs        TEXT NOT NULL,                    -- the tags of the cron runs that wait for that, between spaces
    mode        TEXT,                             -- the terms of the turn that started it
    time_limit  REAL,
    state       TEXT NOT NULL DEFAULT 'running',
    started_at  REAL NOT NULL,
    ended_at    REAL,
    error       TEXT NOT NULL DEFAULT '',
    task        TEXT NOT NULL,
    result      TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX chat_subagents ON subagents (chat_id);
CREATE INDEX owed_results ON subagents (owed_to) WHERE owed_to IS NOT NULL;
CREATE INDEX running_subagents ON subagents (chat_id) WHERE state = 'running';

-- A mate's agent, folder, instructions and approval mode are those of its standing chat, so the two cannot disagree.

CREATE TABLE mates (
    name           TEXT PRIMARY KEY COLLATE NOCASE,
    slot_id        INTEGER NOT NULL UNIQUE REFERENCES slots,
    description    TEXT NOT NULL,
    accepts_agents INTEGER NOT NULL                -- other chats' agents may send it messages
) STRICT;
