-- Format 2. Every BLOB that could hold a personal value is encrypted, or is a keyed hash.
-- Times are in seconds since 1970, but those of records and blocks, which are in microseconds.

-- `header` is the leaf of the Merkle tree; `who` and `detail` can be erased. `place` is the record's chain
-- times 2^40 plus its `seq`, and `session` is the place of its session's first record.
CREATE TABLE records (
    place      INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    link       TEXT,
    session    INTEGER,
    time       INTEGER NOT NULL,
    keep_until INTEGER,
    terms      BLOB NOT NULL,
    header     TEXT NOT NULL,
    who        BLOB,
    detail     BLOB
) STRICT;
CREATE INDEX records_by_link ON records (link) WHERE link IS NOT NULL;
CREATE INDEX records_by_expiry ON records (keep_until) WHERE keep_until IS NOT NULL;
CREATE TRIGGER records_are_not_changed BEFORE UPDATE OF place, id, link, session, time, header ON records
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER records_are_not_removed BEFORE DELETE ON records
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;

-- The signed checkpoint of each chain, and the subtree roots that its next append needs.
CREATE TABLE chains (
    chain      INTEGER PRIMARY KEY,
    checkpoint TEXT NOT NULL,
    subtrees   BLOB NOT NULL,
    signed_at  INTEGER NOT NULL
) STRICT;

-- The search index: a summary of every 1,024 records.
CREATE TABLE blocks (
    first_place INTEGER PRIMARY KEY,
    earliest    INTEGER NOT NULL,
    latest      INTEGER NOT NULL,
    terms       BLOB NOT NULL,
    members     BLOB NOT NULL
) STRICT;

-- Decisions and reviews by the minute. A review has no `reason`.
CREATE TABLE counts (
    minute       INTEGER NOT NULL,
    chain        INTEGER NOT NULL,
    decision     TEXT NOT NULL,
    reason       TEXT NOT NULL,
    rule         TEXT NOT NULL,
    review_class INTEGER NOT NULL,
    count        INTEGER NOT NULL,
    milliseconds INTEGER NOT NULL,
    PRIMARY KEY (minute, chain, decision, reason, rule, review_class)
) STRICT, WITHOUT ROWID;

-- `recent` holds the rows that a session wrote last, which stand before any in `state`.
CREATE TABLE sessions (
    id          BLOB NOT NULL UNIQUE,
    first_place INTEGER,
    ends_by     INTEGER NOT NULL,
    recent      BLOB
) STRICT;
CREATE INDEX sessions_by_end ON sessions (ends_by);

-- The engine's other rows. An erased one has no value.
CREATE TABLE state (
    address     BLOB PRIMARY KEY,
    is_personal INTEGER NOT NULL,
    value       BLOB
) STRICT, WITHOUT ROWID;

CREATE TABLE tickets (
    number     INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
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

CREATE TABLE documents (
    id         BLOB NOT NULL UNIQUE,
    session    BLOB,
    expires_at INTEGER,
    value      BLOB NOT NULL
) STRICT;
CREATE INDEX documents_by_session ON documents (session) WHERE session IS NOT NULL;
CREATE INDEX documents_by_expiry ON documents (expires_at) WHERE expires_at IS NOT NULL;

-- `tickets` and `documents` rise with each change, for processes that wait for one.
CREATE TABLE meta (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO meta VALUES ('tickets', 0), ('documents', 0), ('scattered_counters', 0);
