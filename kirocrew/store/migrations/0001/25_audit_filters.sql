-- One index for each filter of the audit log.

CREATE INDEX audit_events ON audit (event);
CREATE INDEX audit_callers ON audit (caller);
CREATE INDEX audit_slots ON audit (slot);
