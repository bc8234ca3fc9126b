-- An import looks for each of its chats by name, among the closed ones too.

CREATE INDEX slot_names ON slots (name);
