-- Chats and all that belongs to one. Times are seconds since the epoch.

CREATE TABLE slots (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    name          TEXT NOT NULL,
    title         TEXT NOT NULL DEFAULT '',
    agent         TEXT NOT NULL DEFAULT '',       -- empty: the default, until an agent has started for it
    folder        TEXT NOT NULL DEFAULT '',       -- empty: one of its own in the workspace
    memory_mode   TEXT NOT NULL DEFAULT 'persistent',
    app           TEXT,                           -- the app that made it
    sealed        INTEGER NOT NULL DEFAULT 0,     -- it has been linked, so apps' notes in it are never recalled
    session       TEXT,                           -- what it is linked to; null: its own session
    parent_id     INTEGER REFERENCES slots ON DELETE SET NULL,  -- set on a sub-agent's hidden slot
    mode          TEXT NOT NULL DEFAULT 'normal', -- approval mode; every boot takes it back
    standing_mode TEXT,                           -- a mate's mode, applied before every turn
    instructions  TEXT NOT NULL DEFAULT '',       -- a mate's, given to each new agent session
    agent_session TEXT,
    known_row     INTEGER NOT NULL DEFAULT 0,     -- the agent session has seen the conversation up to this row
    session_cost  REAL NOT NULL DEFAULT 0,        -- the agent session's running total, as last reported
    stopped       INTEGER NOT NULL DEFAULT 0,
    paused        INTEGER NOT NULL DEFAULT 0,     -- the notice that the resume budget is spent has been given
    pinned        INTEGER NOT NULL DEFAULT 0,
    last_turn     INTEGER,
    row_count     INTEGER NOT NULL DEFAULT 0,
    last_row      INTEGER NOT NULL DEFAULT 0,
    read_row      INTEGER NOT NULL DEFAULT 0,
    last_message  TEXT NOT NULL DEFAULT '',
    created_at    REAL NOT NULL,
    active_at     REAL NOT NULL,
    closed_at     REAL,
    erased        INTEGER NOT NULL DEFAULT 0      -- out of sight, and being deleted a piece at a time
) STRICT;
CREATE UNIQUE INDEX open_slot_names ON slots (name) WHERE closed_at IS NULL;
CREATE INDEX slot_names ON slots (name);  -- An import looks among the closed ones too.
CREATE UNIQUE INDEX linked_slots ON slots (session) WHERE session IS NOT NULL AND closed_at IS NULL;
CREATE INDEX child_slots ON slots (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX working_children ON slots (parent_id) WHERE parent_id IS NOT NULL AND closed_at IS NULL;
CREATE INDEX trusting_slots ON slots (id) WHERE mode != 'normal';
CREATE INDEX temporary_slots ON slots (id) WHERE memory_mode = 'temporary';
CREATE INDEX erased_slots ON slots (id) WHERE erased;

CREATE TABLE transcript (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    slot_id    INTEGER NOT NULL REFERENCES slots ON DELETE CASCADE,
    turn_id    INTEGER,
    role       TEXT NOT NULL,
    kind       TEXT NOT NULL DEFAULT '',
    at         REAL NOT NULL,
    unfinished INTEGER NOT NULL DEFAULT 0,        -- streaming text, a running tool, a retry that waits
    meta       TEXT NOT NULL DEFAULT '{}',
    content    TEXT NOT NULL
) STRICT;
CREATE INDEX slot_rows ON transcript (slot_id);
CREATE INDEX conversation_rows ON transcript (slot_id) WHERE role IN ('user', 'assistant');
CREATE INDEX summary_rows ON transcript (slot_id) WHERE kind = 'summary';
CREATE INDEX unfinished_rows ON transcript (turn_id) WHERE unfinished;

CREATE TABLE turns (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    slot_id       INTEGER NOT NULL REFERENCES slots ON DELETE CASCADE,
    origin        TEXT NOT NULL,
    unattended    INTEGER NOT NULL,
    opening_row   INTEGER NOT NULL DEFAULT 0,
    request_row   INTEGER NOT NULL DEFAULT 0,     -- the opening row of the first turn in a chain of resumes
    job           TEXT NOT NULL DEFAULT '',
    mode          TEXT,
    time_limit    REAL,
    waiting       INTEGER NOT NULL DEFAULT 0,     -- for one of agent.max_running
    stopping      INTEGER NOT NULL DEFAULT 0,
    input_tokens  INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost          REAL NOT NULL DEFAULT 0,
    opened_at     REAL NOT NULL,
    ended_at      REAL,
    ending        TEXT,
    error_row     INTEGER
) STRICT;
CREATE UNIQUE INDEX one_open_turn ON turns (slot_id) WHERE ending IS NULL;
CREATE INDEX slot_turns ON turns (slot_id);

CREATE TABLE queue (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    slot_id INTEGER NOT NULL REFERENCES slots ON DELETE CASCADE,
    message TEXT NOT NULL
) STRICT;
CREATE INDEX slot_queue ON queue (slot_id);

-- A note or a context entry. Each half has its own state, and `content` is emptied once neither needs it.
CREATE TABLE notes (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    slot_id    INTEGER NOT NULL REFERENCES slots ON DELETE CASCADE,
    source     TEXT NOT NULL,
    app        TEXT,
    visible    TEXT NOT NULL,                     -- held, shown, dropped, none
    context    TEXT NOT NULL,                     -- held, queued, delivered, expired, skipped, dropped
    turn_id    INTEGER,                           -- the turn that it is held for, or that has claimed it
    row_id     INTEGER,
    at         REAL NOT NULL,
    expires_at REAL,
    content    TEXT NOT NULL
) STRICT;
CREATE INDEX slot_notes ON notes (slot_id);
CREATE INDEX live_notes ON notes (slot_id) WHERE context IN ('held', 'queued');
CREATE INDEX held_notes ON notes (slot_id) WHERE visible = 'held';
-- The context entries that wait and can run out of time. One that a turn carries no longer does.
CREATE INDEX expiring_notes ON notes (expires_at)
WHERE expires_at IS NOT NULL AND (context = 'held' OR (context = 'queued' AND turn_id IS NULL));

-- Notes that got a row but no context entry, until a completed turn has told the agent of them.
CREATE TABLE skipped_notes (
    slot_id INTEGER NOT NULL REFERENCES slots ON DELETE CASCADE,
    source  TEXT NOT NULL,
    count   INTEGER NOT NULL,
    claimed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (slot_id, source)
) STRICT, WITHOUT ROWID;

-- While a slot has one of these, from a plan or a synthesis, its notes stay held between turns.
CREATE TABLE note_holds (
    slot_id INTEGER NOT NULL REFERENCES slots ON DELETE CASCADE,
    holder  TEXT NOT NULL,
    PRIMARY KEY (slot_id, holder)
) STRICT, WITHOUT ROWID;

-- Only those that wait for an answer. The answer is kept on the row.
CREATE TABLE approvals (
    id      TEXT PRIMARY KEY,
    slot_id INTEGER NOT NULL REFERENCES slots ON DELETE CASCADE,
    turn_id INTEGER NOT NULL,
    row_id  INTEGER NOT NULL
) STRICT;
CREATE INDEX slot_approvals ON approvals (slot_id);

CREATE TABLE armed_resumes (
    slot_id INTEGER PRIMARY KEY REFERENCES slots ON DELETE CASCADE,
    turn_id INTEGER NOT NULL,
    ending  TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    due_at  REAL NOT NULL
) STRICT;

CREATE TABLE resume_stamps (
    slot_id INTEGER NOT NULL REFERENCES slots ON DELETE CASCADE,
    at      ANY
) STRICT;
CREATE INDEX slot_stamps ON resume_stamps (slot_id);

CREATE TABLE attachments (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    slot_id INTEGER NOT NULL REFERENCES slots ON DELETE CASCADE,
    name    TEXT NOT NULL,
    mime    TEXT NOT NULL,
    data    BLOB NOT NULL
) STRICT;
CREATE INDEX slot_attachments ON attachments (slot_id);

-- Apart from the turns, so that erasing a chat gives no spend back.
CREATE TABLE unattended_spend (
    minute INTEGER PRIMARY KEY,
    turns  INTEGER NOT NULL,
    cost   REAL NOT NULL
) STRICT;

-- The chats that an import has filled, so that another import never brings back what a person has since removed.
CREATE TABLE imports (
    slot_id  INTEGER PRIMARY KEY REFERENCES slots ON DELETE CASCADE,
    restored TEXT NOT NULL DEFAULT '[]'           -- a digest of each queued message and waiting note that it was given
) STRICT;
