-- Cron jobs and their history. A slot is named by its id with no foreign key: a job must notice that its chat is gone.

CREATE TABLE cron_jobs (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    name         TEXT NOT NULL,
    message      TEXT NOT NULL DEFAULT '',
    command      TEXT NOT NULL DEFAULT '',        -- a job has a message or a command
    cron         TEXT,
    every        INTEGER,
    at           REAL,                            -- and exactly one of cron, every and at
    timezone     TEXT NOT NULL,
    agent        TEXT NOT NULL DEFAULT '',        -- of its own chat
    folder       TEXT NOT NULL DEFAULT '',        -- of its own chat, or of its command
    mode         TEXT,                            -- null: normal or, in a mate's chat, the mate's
    time_limit   INTEGER,
    slot_id      INTEGER,                         -- the chat that it sends to; null: its own
    own_slot_id  INTEGER,                         -- made by the first run that needs it
    deliver_to   INTEGER,                         -- the chat that gets its result as a note
    app          TEXT,
    in_manifest  INTEGER NOT NULL DEFAULT 0,
    proposed_in  INTEGER,                         -- the chat whose agent asked for it
    approved     INTEGER NOT NULL DEFAULT 1,
    enabled      INTEGER NOT NULL DEFAULT 1,
    owner_paused INTEGER NOT NULL DEFAULT 0,      -- then its app cannot start it again
    next_run_at  REAL,                            -- null while it is paused, unapproved or over
    stale_before REAL,                            -- a clock that reads earlier was set back since next_run_at was set
    failures     INTEGER NOT NULL DEFAULT 0,      -- in a row
    retry_at     REAL NOT NULL DEFAULT 0,         -- it backs off until then
    last_run_at  REAL,
    last_status  TEXT,
    CHECK (approved OR next_run_at IS NULL)
) STRICT;
CREATE INDEX due_jobs ON cron_jobs (next_run_at) WHERE next_run_at IS NOT NULL;
CREATE INDEX stale_jobs ON cron_jobs (stale_before) WHERE stale_before IS NOT NULL;
CREATE INDEX app_jobs ON cron_jobs (app) WHERE app IS NOT NULL;
CREATE INDEX proposed_jobs ON cron_jobs (proposed_in) WHERE proposed_in IS NOT NULL;
CREATE INDEX job_chats ON cron_jobs (own_slot_id) WHERE own_slot_id IS NOT NULL;

CREATE TABLE cron_runs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id     INTEGER NOT NULL REFERENCES cron_jobs ON DELETE CASCADE,
    cause      TEXT NOT NULL,                     -- schedule, catch_up, manual
    status     TEXT NOT NULL,                     -- queued, running, ok, error, stopped, skipped
    reason     TEXT NOT NULL DEFAULT '',          -- why it is not ok: a Reason, or its turn's ending
    detail     TEXT NOT NULL DEFAULT '',
    times      INTEGER NOT NULL DEFAULT 1,        -- equal skips in a row share one entry
    due_at     REAL NOT NULL,
    started_at REAL NOT NULL,
    ended_at   REAL,
    slot_id    INTEGER,                           -- where its turn is; null for a command
    queue_id   INTEGER,
    deliver_to INTEGER,
    delivery   TEXT,                              -- waiting, delivered, undelivered
    output     TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX job_runs ON cron_runs (job_id);
CREATE INDEX live_runs ON cron_runs (job_id) WHERE ended_at IS NULL;
CREATE INDEX slot_runs ON cron_runs (slot_id) WHERE slot_id IS NOT NULL;
CREATE INDEX waiting_results ON cron_runs (deliver_to) WHERE delivery = 'waiting';
