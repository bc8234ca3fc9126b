-- A mate's agent, folder, instructions and approval mode are those of its standing chat, so the two cannot disagree.

CREATE TABLE mates (
    name           TEXT PRIMARY KEY COLLATE NOCASE,
    slot_id        INTEGER NOT NULL UNIQUE REFERENCES slots,
    description    TEXT NOT NULL,
    accepts_agents INTEGER NOT NULL                -- other chats' agents may send it messages
) STRICT;
