-- dashboard.resume_interrupted_turns as the gateway last had it. A start reads here how it stood at the cut.
CREATE TABLE resume_switch (
    is_on INTEGER NOT NULL
) STRICT;
INSERT INTO resume_switch VALUES (0);
