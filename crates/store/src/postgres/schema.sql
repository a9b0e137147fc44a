-- Format 2. The tables are those of SQLite's schema.sql, which explains them.
-- Encrypted values do not compress, so their storage is set not to try.

CREATE TABLE records (
    place      bigint PRIMARY KEY,
    id         text COLLATE "C" NOT NULL UNIQUE,
    link       text COLLATE "C",
    session    bigint,
    time       bigint NOT NULL,
    keep_until bigint,
    terms      bytea NOT NULL,
    header     text NOT NULL,
    who        bytea,
    detail     bytea
) WITH (toast_tuple_target = 8160);
ALTER TABLE records ALTER who SET STORAGE EXTERNAL, ALTER detail SET STORAGE EXTERNAL;
CREATE INDEX records_by_link ON records (link) WHERE link IS NOT NULL;
CREATE INDEX records_by_expiry ON records (keep_until) WHERE keep_until IS NOT NULL;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'the log is append-only'; END $$;
CREATE TRIGGER records_are_append_only
BEFORE UPDATE OF place, id, link, session, time, header OR DELETE OR TRUNCATE ON records
FOR EACH STATEMENT EXECUTE FUNCTION refuse();

CREATE TABLE chains (
    chain      bigint PRIMARY KEY,
    checkpoint text NOT NULL,
    subtrees   bytea NOT NULL,
    signed_at  bigint NOT NULL
) WITH (fillfactor = 10);

CREATE TABLE blocks (
    first_place bigint PRIMARY KEY,
    earliest    bigint NOT NULL,
    latest      bigint NOT NULL,
    terms       bytea NOT NULL,
    members     bytea NOT NULL
);
ALTER TABLE blocks ALTER terms SET STORAGE MAIN;
CREATE FUNCTION instr(whole bytea, part bytea) RETURNS integer LANGUAGE sql IMMUTABLE
AS 'SELECT position(part IN whole)';

CREATE TABLE counts (
    minute       bigint NOT NULL,
    chain        bigint NOT NULL,
    decision     text COLLATE "C" NOT NULL,
    reason       text COLLATE "C" NOT NULL,
    rule         text COLLATE "C" NOT NULL,
    review_class bigint NOT NULL,
    count        bigint NOT NULL,
    milliseconds bigint NOT NULL,
    PRIMARY KEY (minute, chain, decision, reason, rule, review_class)
) WITH (fillfactor = 70);

-- A session's row changes with each of its events, so its page keeps room for the next version.
CREATE TABLE sessions (
    id          bytea PRIMARY KEY,
    first_place bigint,
    ends_by     bigint NOT NULL,
    recent      bytea
) WITH (fillfactor = 30, toast_tuple_target = 8160);
ALTER TABLE sessions ALTER recent SET STORAGE EXTERNAL;
CREATE INDEX sessions_by_end ON sessions (ends_by);

CREATE TABLE state (
    address     bytea PRIMARY KEY,
    is_personal bigint NOT NULL,
    value       bytea
) WITH (fillfactor = 90);
ALTER TABLE state ALTER value SET STORAGE EXTERNAL;

CREATE TABLE tickets (
    number     bigint PRIMARY KEY,
    id         text COLLATE "C" NOT NULL UNIQUE,
    record     text COLLATE "C" NOT NULL,
    open_until bigint,
    ticket     bytea NOT NULL
);
ALTER TABLE tickets ALTER ticket SET STORAGE EXTERNAL;
CREATE INDEX tickets_by_record ON tickets (record);
CREATE INDEX tickets_pending ON tickets (open_until) WHERE open_until IS NOT NULL;

CREATE TABLE bindings (
    binding bytea PRIMARY KEY,
    ticket  text COLLATE "C" NOT NULL
);

CREATE TABLE documents (
    id         bytea PRIMARY KEY,
    session    bytea,
    expires_at bigint,
    value      bytea NOT NULL
);
ALTER TABLE documents ALTER value SET STORAGE EXTERNAL;
CREATE INDEX documents_by_session ON documents (session) WHERE session IS NOT NULL;
CREATE INDEX documents_by_expiry ON documents (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE meta (
    name  text PRIMARY KEY,
    value bigint NOT NULL
);
INSERT INTO meta VALUES ('format', 2), ('scattered_counters', 0);
