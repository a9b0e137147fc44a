-- Format 1. Every BLOB that could hold a personal value is encrypted, or is a keyed hash.

-- The headers, which are the leaves of the Merkle tree. `session` is the `seq` of its first record.
CREATE TABLE records (
    seq     INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    link    TEXT,
    session INTEGER,
    header  TEXT NOT NULL
) STRICT;
CREATE INDEX records_by_link ON records (link) WHERE link IS NOT NULL;
CREATE TRIGGER records_are_not_changed BEFORE UPDATE ON records
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER records_are_not_removed BEFORE DELETE ON records
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;

-- The parts of each record that can be erased.
CREATE TABLE payloads (
    seq        INTEGER PRIMARY KEY,
    keep_until INTEGER,
    who        BLOB,
    detail     BLOB
) STRICT;
CREATE INDEX payloads_by_expiry ON payloads (keep_until) WHERE keep_until IS NOT NULL;

-- One row: the signed checkpoint over all records, and the subtree roots that the next append needs.
CREATE TABLE tree (
    checkpoint TEXT NOT NULL,
    subtrees   BLOB NOT NULL
) STRICT;

CREATE TABLE sessions (
    id        BLOB PRIMARY KEY,
    first_seq INTEGER NOT NULL,
    last_seen INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The engine's rows. Shared ones have an empty `session`; an erased one has no value.
CREATE TABLE state (
    session     BLOB NOT NULL,
    key         BLOB NOT NULL,
    is_personal INTEGER NOT NULL,
    value       BLOB,
    PRIMARY KEY (session, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE tickets (
    id         TEXT PRIMARY KEY,
    record     TEXT NOT NULL,
    -- While it is pending: when that ends.
    open_until INTEGER,
    ticket     BLOB NOT NULL
) STRICT;
CREATE INDEX tickets_by_record ON tickets (record);
CREATE INDEX tickets_pending ON tickets (open_until) WHERE open_until IS NOT NULL;

CREATE TABLE bindings (
    binding BLOB PRIMARY KEY,
    ticket  TEXT NOT NULL
) STRICT, WITHOUT ROWID;
