-- The context entries that wait and can run out of time. One that a turn carries no longer does.

CREATE INDEX expiring_notes ON notes (expires_at)
WHERE expires_at IS NOT NULL AND (context = 'held' OR (context = 'queued' AND turn_id IS NULL));
