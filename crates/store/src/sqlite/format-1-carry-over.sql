-- From format 1, last step: move all but the records, which have been moved and indexed.
INSERT INTO chains
SELECT 0, checkpoint, subtrees, coalesce((SELECT time / 1000000 FROM records ORDER BY place DESC LIMIT 1), 0) FROM tree;
INSERT INTO sessions SELECT id, first_seq, last_seen + 86401, NULL FROM old_sessions;
INSERT INTO state
SELECT unhex(hex(iif(session = x'', zeroblob(16), session)) || hex(zeroblob(8)) || hex(key)), is_personal, value
FROM old_state;
UPDATE meta SET value = EXISTS (SELECT 1 FROM old_state WHERE session = x'') WHERE name = 'scattered_counters';
INSERT INTO tickets SELECT rowid, id, record, open_until, ticket FROM old_tickets;
INSERT INTO bindings SELECT binding, ticket FROM old_bindings;
DROP TABLE old_records;
DROP TABLE payloads;
DROP TABLE tree;
DROP TABLE old_sessions;
DROP TABLE old_state;
DROP TABLE old_tickets;
DROP TABLE old_bindings;
