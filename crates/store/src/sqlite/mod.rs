//! SQLite: one file, and one writer at a time.

mod format;

use std::cell::Cell;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Statement};

use crate::Error;
use crate::db::PATIENCE;
use crate::db::sql::{self, Access, Lock, RECORDS, Row, Sql, Table, Value, Visit};
use crate::files::{self, Files};
use crate::watch::Changes;

/// How often a process that waits for changes looks for those of others.
const WATCH_INTERVAL: Duration = Duration::from_millis(25);

/// A connection that writes this many records at once gets a larger cache, and a longer journal, from which a
/// page that changes often is copied less often. For others, a journal that still grows makes commits slower.
const BUSY_RECORDS: usize = 16;

pub(crate) struct Sqlite {
    connection: Connection,
    /// The write-ahead file. SQLite does not sync it at a commit: we do, once the write lock is free for the
    /// next writer, and with `fdatasync`, which spares the file system's journal.
    journal: Option<Arc<File>>,
    /// The counts of changes to tickets and to documents, as last seen.
    seen: Cell<Option<[u64; 2]>>,
    is_busy: Cell<bool>,
}

pub(crate) fn open(path: &Path, files: &Files, may_create: bool) -> Result<Sqlite, Error> {
    // Closing any handle on the database drops this process's locks on it, so none may be held meanwhile.
    static CREATION: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let creation = CREATION.lock();
    if !path.exists() {
        if !may_create {
            return Err(Error::NoStore(path.to_owned()));
        }
        files::create_private(path)?;
    }
    drop(creation);
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(wait_for_writer))?;
    connection.set_prepared_statement_cache_capacity(96);
    let mut sqlite = Sqlite { connection, journal: None, seen: Cell::new(None), is_busy: Cell::new(false) };
    format::bring_up_to_date(&sqlite, path, files)?;
    let connection = &sqlite.connection;
    let is_ahead =
        connection.query_row("PRAGMA journal_mode", [], |row| Ok(row.get_ref(0)? == "wal".into()))?;
    let journal = connection.path().filter(|_| is_ahead).map(|path| format!("{path}-wal"));
    sqlite.journal = journal.and_then(|path| File::options().write(true).open(path).ok()).map(Arc::new);
    let syncs = if sqlite.journal.is_some() { "NORMAL" } else { "FULL" };
    sqlite.connection.execute_batch(&format!(
        "PRAGMA synchronous = {syncs}; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"
    ))?;
    Ok(sqlite)
}

impl Sql for Sqlite {
    fn is_server(&self) -> bool {
        false
    }

    fn begin(&self, access: Access) -> Result<(), Error> {
        self.execute(if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" }, &[])
    }

    fn commit(&self, changes: Changes) -> Result<Option<Arc<File>>, Error> {
        for change in changes.each() {
            self.execute("UPDATE meta SET value = value + 1 WHERE name = ?1", &[change.name().into()])?;
        }
        self.execute("COMMIT", &[])?;
        Ok(self.journal.clone())
    }

    fn rollback(&self) -> Result<(), Error> {
        if self.connection.is_autocommit() { Ok(()) } else { self.execute("ROLLBACK", &[]) }
    }

    fn lock(&self, _: &[Lock]) -> Result<(), Error> {
        Ok(())
    }

    fn claim_chain(&self) -> Result<u64, Error> {
        Ok(0)
    }

    fn query(&self, statement: &str, values: &[Value<'_>], visit: Visit<'_>) -> Result<(), Error> {
        run(&mut *self.connection.prepare_cached(dialect(statement))?, values, visit)
    }

    fn query_for(&self, statement: &str, any: &[Value<'_>], visit: Visit<'_>) -> Result<(), Error> {
        if any.is_empty() {
            return Ok(());
        }
        let mut statement = self.connection.prepare_cached(&dialect(statement).replace("{any}", "= ?1"))?;
        any.chunks(1).try_for_each(|value| run(&mut statement, value, visit))
    }

    fn execute(&self, statement: &str, values: &[Value<'_>]) -> Result<(), Error> {
        self.query(statement, values, &mut |_| Ok(()))
    }

    fn execute_for(&self, statement: &str, any: &[Value<'_>]) -> Result<(), Error> {
        self.query_for(statement, any, &mut |_| Ok(()))
    }

    fn insert(
        &self,
        Table { name, columns }: &Table,
        on_conflict: &str,
        values: &[Value<'_>],
    ) -> Result<(), Error> {
        if values.is_empty() {
            return Ok(());
        }
        let is_batch = *name == RECORDS.name && values.len() >= BUSY_RECORDS * columns.len();
        if is_batch && !self.is_busy.replace(true) {
            self.connection.execute_batch("PRAGMA wal_autocheckpoint = 6000; PRAGMA cache_size = -16384")?;
        }
        let (marks, clause) =
            (", ?".repeat(columns.len() - 1), if on_conflict.is_empty() { "" } else { "ON CONFLICT" });
        // A failed statement ends the transaction, so SQLite need not keep a journal to undo it alone.
        let insert = format!("INSERT OR FAIL INTO {name} VALUES (?{marks}) {clause} {on_conflict}");
        let mut statement = self.connection.prepare_cached(&insert)?;
        values.chunks(columns.len()).try_for_each(|row| run(&mut statement, row, &mut |_| Ok(())))
    }

    fn await_changes(&self, at_most: Duration) -> Result<Changes, Error> {
        let started = Instant::now();
        loop {
            let select = "SELECT value FROM meta WHERE name IN ('tickets', 'documents') ORDER BY name DESC";
            let counts = <dyn Sql>::rows(self, select, &[], |row| row.int(0))?;
            let now @ [tickets, documents] = counts.try_into().map_err(|_| sql::wrong_type())?;
            let changes =
                self.seen.replace(Some(now)).map_or(Changes::ALL, |[old_tickets, old_documents]| Changes {
                    tickets: tickets != old_tickets,
                    documents: documents != old_documents,
                });
            if changes != Changes::default() || started.elapsed() >= at_most {
                return Ok(changes);
            }
            std::thread::sleep(WATCH_INTERVAL);
        }
    }

    /// Empties the write-ahead file, which still holds the pages of what was erased.
    fn scrub(&self) -> Result<(), Error> {
        let is_busy: bool =
            self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if is_busy {
            return Err(Error::BadRequest(
                "erased, but a reader keeps old pages in the journal; run the command again".into(),
            ));
        }
        Ok(())
    }
}

impl Row for rusqlite::Row<'_> {
    fn value(&self, column: usize) -> Result<Value<'_>, Error> {
        match self.get_ref(column)? {
            ValueRef::Null => Ok(Value::Null),
            ValueRef::Integer(number) => Ok(Value::Int(number)),
            ValueRef::Text(text) => str::from_utf8(text).map(Value::Text).map_err(|_| sql::wrong_type()),
            ValueRef::Blob(bytes) => Ok(Value::Bytes(bytes)),
            ValueRef::Real(_) => Err(sql::wrong_type()),
        }
    }
}

fn dialect(statement: &str) -> &str {
    statement.strip_suffix(" FOR UPDATE").unwrap_or(statement)
}

fn run(statement: &mut Statement<'_>, values: &[Value<'_>], visit: Visit<'_>) -> Result<(), Error> {
    for (number, value) in (1_usize..).zip(values) {
        let value = match *value {
            Value::Null => ValueRef::Null,
            Value::Int(number) => ValueRef::Integer(number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        statement.raw_bind_parameter(number, value)?;
    }
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        visit(row)?;
    }
    Ok(())
}

/// SQLite's own handler soon sleeps for 100 ms at a time, and would seldom find a busy server's lock free.
fn wait_for_writer(attempts: i32) -> bool {
    thread_local!(static STARTED: Cell<Instant> = Cell::new(Instant::now()));
    if attempts == 0 {
        STARTED.set(Instant::now());
    }
    std::thread::sleep(Duration::from_micros(50 * (1 + u64::from(attempts.unsigned_abs()).min(40))));
    STARTED.get().elapsed() < PATIENCE
}
