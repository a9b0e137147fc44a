-- From format 1, first step: free the names that format 2 uses.
DROP TRIGGER IF EXISTS records_are_not_changed;
DROP TRIGGER IF EXISTS records_are_not_removed;
DROP INDEX records_by_link;
DROP INDEX tickets_by_record;
DROP INDEX tickets_pending;
ALTER TABLE records RENAME TO old_records;
ALTER TABLE sessions RENAME TO old_sessions;
ALTER TABLE state RENAME TO old_state;
ALTER TABLE tickets RENAME TO old_tickets;
ALTER TABLE bindings RENAME TO old_bindings;
